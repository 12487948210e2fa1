import { equal } from 'node:assert/strict'
import { setTimeout as sleep } from 'node:timers/promises'
import { openJournal } from '../../dist/index.js'

// Appends until its input ends, then prints the longest time that one append took.
const PAUSE_MS = 10

const journal = await openJournal(process.argv[2])
const session = journal.session()
let appended = 0
const append = () => session.append({ role: 'user', content: `Message ${appended++}` })

await append()
console.log('ready')
process.stdin.resume()

let longestMs = 0
while (!process.stdin.readableEnded) {
  // Timed from when it was due, or this process could be held up unseen between two appends.
  const due = performance.now() + PAUSE_MS
  await sleep(PAUSE_MS)
  await append()
  longestMs = Math.max(longestMs, performance.now() - due)
}
equal((await session.info()).messageCount, appended)
await journal.close()
console.log(longestMs)
