import { openEngine } from '../../src/engines/open-engine.js'

/** Makes a call while another writer keeps the journal's lock. */
export async function whileLocked(target, call) {
  const engine = await openEngine(target, { lockWaitMs: 5000, create: true })
  return engine.write((transaction) => transaction.head().then(call)).finally(() => engine.close())
}
