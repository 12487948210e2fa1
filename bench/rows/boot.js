import { deepStrictEqual, equal } from 'node:assert/strict'
import { readdirSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { openJournal } from '../../dist/index.js'
import { writeSessions } from '../input/repeated-transcripts.js'
import { interleave, timed } from '../interleave.js'
import { scratch } from '../scratch.js'

const SOURCES = 10_000

function statAll(folder) {
  return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    const path = join(folder, entry.name)
    return entry.isDirectory() ? statAll(path) : statSync(path)
  })
}

export async function* measure(transcripts) {
  const root = scratch()
  const file = join(scratch(), 'journal.db')
  writeSessions(root, transcripts.shortRecords, { sessions: SOURCES, messagesEach: 2 })
  const first = await openJournal(file)
  await first.sync([root])
  await first.close()

  const contenders = {
    async stat() {
      const { ms, result } = await timed(() => statAll(root))
      equal(result.length, SOURCES)
      return ms
    },
    async boot() {
      const { ms, result: journal } = await timed(() => openJournal(file))
      const { sources, changed, pending, missing } = journal.boot
      deepStrictEqual({ sources, changed, pending, missing }, { sources: SOURCES, changed: 0, pending: 0, missing: 0 })
      await journal.close()
      return ms
    },
  }
  const { ms, timeRatio } = await interleave(contenders, (run) => run())

  yield {
    name: 'boot with 10,000 unchanged sources, time against listing them and one `stat` of each',
    value: timeRatio('boot', 'stat'),
    atMost: 3,
    detail: `${ms('boot').toFixed(0)} against ${ms('stat').toFixed(0)} ms`,
  }
}
