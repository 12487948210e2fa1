import { deepStrictEqual } from 'node:assert/strict'
import { rmSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { openJournal } from '../../dist/index.js'
import { runCommand } from '../run-command.js'
import { inScratch } from '../scratch.js'
import { timeAtTenfold } from '../tenfold.js'

const USUAL_MESSAGES = 2000
const SESSIONS = 50

async function measureAt(transcripts, times) {
  return inScratch(async (folder) => {
    const at = (name) => join(folder, name)
    const messages = transcripts.messages(USUAL_MESSAGES)
    const journal = await openJournal(at('journal.db'))
    for (let round = 0; round < times; round++) {
      await Promise.all(
        messages.map((message, index) => journal.session(`${round}.${index % SESSIONS}`).append(message)),
      )
    }
    await journal.close()

    const results = { megabytes: statSync(at('journal.db')).size / 1e6 }
    results.start = await runCommand(['--version'])
    for (const args of [
      ['backup', at('backup'), '--journal', at('journal.db')],
      ['replay', at('backup'), '--to', at('new.db')],
      ['salvage', at('journal.db'), '--to', at('new.db')],
    ]) {
      const result = await runCommand([...args, '--json'])
      const { events, lost = [] } = JSON.parse(result.output)
      deepStrictEqual([events, lost], [times * USUAL_MESSAGES, []])
      rmSync(at('new.db'), { force: true })
      results[args[0]] = result
    }
    return results
  })
}

export async function* measure(transcripts) {
  const [usual, large] = [await measureAt(transcripts, 1), await measureAt(transcripts, 10)]
  for (const command of ['backup', 'replay', 'salvage']) {
    const [one, ten] = [usual[command], large[command]]
    yield timeAtTenfold(command, usual, large)
    yield {
      name: `peak memory of \`${command}\` there`,
      value: ten.peakBytes / 1e6,
      unit: ' MB',
      atMost: 300,
      detail: `${(one.peakBytes / 1e6).toFixed(0)} MB at the usual size`,
    }
  }
}
