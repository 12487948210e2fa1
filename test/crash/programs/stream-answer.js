import { openJournal, receiveJob, report } from './parent.js'

const { target, limits } = receiveJob()
const journal = await openJournal(target, { limits })
const lease = await journal.session('chat').acquireLease({ ttlMs: limits?.heartbeatMs })
const run = await lease.session.startRun({ id: 'run', input: { role: 'user', content: 'List the files' } })
await run.append({ role: 'assistant', content: [{ type: 'tool_use', id: 'call', name: 'ls', input: {} }] })
try {
  for (let n = 1; ; n++) {
    await run.write(`${n} `)
    report('written', { n })
    await new Promise((resolve) => setTimeout(resolve, 2))
  }
} catch (error) {
  const appending = await lease.session.append({ role: 'assistant', content: 'stale' }).catch(({ code }) => code)
  report('refused', { writing: error.code, appending })
  await journal.close()
}
