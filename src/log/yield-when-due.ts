import { setImmediate as yieldToEventLoop } from 'node:timers/promises'

/** How long work may keep the event loop from turning. */
const LONGEST_MS = 5

let lastYieldAt = 0

/** Lets the host's event loop turn, unless it just has. Long work calls it between its small steps. */
export async function yieldWhenDue(): Promise<void> {
  if (performance.now() - lastYieldAt < LONGEST_MS) return
  await yieldToEventLoop()
  lastYieldAt = performance.now()
}
