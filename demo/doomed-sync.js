import { join } from 'node:path'
import { pathToFileURL } from 'node:url'

// A sync that gets SIGKILL half-way, so nothing is flushed or closed. It sends the signal itself,
// because one from outside could arrive after the end on a fast machine.
const [dist, target] = process.argv.slice(2)
const { openJournal } = await import(pathToFileURL(join(dist, 'index.js')))

const journal = await openJournal(target, { reconcile: false })
await journal.sync(undefined, {
  onProgress({ done, total }) {
    if (done > total / 2) process.kill(process.pid, 'SIGKILL')
  },
})
