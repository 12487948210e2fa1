import { equal, ok } from 'node:assert/strict'
import { readFileSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { writeMixedSessions } from '../input/repeated-transcripts.js'
import { runCommand } from '../run-command.js'
import { inScratch } from '../scratch.js'
import { timeAtTenfold } from '../tenfold.js'

const USUAL_MESSAGES = 2000

/** The same records at both sizes, so that ten times the messages are ten times the bytes. */
const measureAt = (records, times) =>
  inScratch(async (folder) => {
    const [root, copy] = [join(folder, 'agent'), join(folder, 'copy')]
    const { long, all } = writeMixedSessions(root, records, USUAL_MESSAGES * times)
    const run = (...args) => runCommand([...args, '--journal', join(folder, 'journal.db')])

    const results = {
      megabytes: all.reduce((sum, { path }) => sum + statSync(join(root, path)).size, 0) / 1e6,
      start: await runCommand(['--version']),
      sync: await run('sync', root),
      rebuild: await run('rebuild'),
      export: await run('export', long.sessionId, '--format', 'json'),
      restore: await run('restore', '--all', '--to', copy),
    }
    equal(JSON.parse(results.export.output).messages.length, (USUAL_MESSAGES * times) / 2)
    for (const { path } of all)
      ok(readFileSync(join(copy, path)).equals(readFileSync(join(root, path))), `${path} came back changed`)
    return results
  })

export async function* measure(transcripts) {
  const records = transcripts.sample(USUAL_MESSAGES / 2)
  const [usual, large] = [await measureAt(records, 1), await measureAt(records, 10)]
  for (const command of ['sync', 'rebuild', 'export', 'restore']) {
    yield timeAtTenfold(command, usual, large)
    const [one, ten] = [usual, large].map((results) => results[command].peakBytes / 1e6)
    yield {
      name: `peak memory of \`${command}\` at ten times the size`,
      value: ten / one,
      atMost: 10,
      detail: `${ten.toFixed(0)} against ${one.toFixed(0)} MB`,
    }
  }
}
