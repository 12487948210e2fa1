import { deepStrictEqual } from 'node:assert/strict'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { interleave, timed } from '../interleave.js'
import { scratch } from '../scratch.js'
import { journal } from '../stores/journal.js'
import { appending } from '../workloads.js'

const MESSAGES = 1000
/** One load is so short that a single garbage collection would decide the round. */
const LOADS_PER_ROUND = 10

export async function* measure(transcripts) {
  const messages = transcripts.messages(MESSAGES)
  const folder = scratch()
  const file = join(folder, 'messages.jsonl')
  writeFileSync(file, messages.map((message) => JSON.stringify(message)).join('\n'))
  await appending(messages, 1)(journal, folder)

  const contenders = {
    file: () =>
      timed(() =>
        readFileSync(file, 'utf8')
          .split('\n')
          .map((line) => JSON.parse(line)),
      ),
    // Opened anew each time, so that no cache of an earlier load can answer.
    async journal() {
      const store = await journal(folder)
      const load = await timed(() => store.messages('session-0'))
      await store.close()
      return load
    },
  }
  const { ms, timeRatio } = await interleave(contenders, async (load) => {
    let totalMs = 0
    for (let loads = 0; loads < LOADS_PER_ROUND; loads++) {
      const { ms, result } = await load()
      deepStrictEqual(result, messages)
      totalMs += ms
    }
    return totalMs / LOADS_PER_ROUND
  })

  yield {
    name: 'loading 1,000 appended messages, time against parsing their JSONL file',
    value: timeRatio('journal', 'file'),
    atMost: 1.6,
    detail: `${ms('journal').toFixed(1)} against ${ms('file').toFixed(1)} ms`,
  }
}
