import { once } from 'node:events'
import { closeSync, existsSync, openSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { Writable } from 'node:stream'
import { setImmediate } from 'node:timers/promises'
import { expect, onTestFinished, test, vi } from 'vitest'
import { Output, PacedWriter } from '../../src/cli/output/output.js'
import { JournalError } from '../../src/model/journal-error.js'
import { SESSION, turn, turns } from '../support/claude-code.js'
import { outcomeOf, startCli, synced } from '../support/cli.js'
import { jsonl, write } from '../support/scratch.js'

const HOSTILE = 'a\u001b]0;title\u0007\u009b2J\r\b\u007f\u202eb\u2066c'
const CONTROL = /[^\P{Cc}\n\t]|\p{Bidi_Control}/u

test('no text, title, path or id sends a control sequence to the terminal', async () => {
  const content = [
    { type: 'thinking', thinking: HOSTILE },
    { type: 'tool_use', id: 't1', name: HOSTILE, input: { [HOSTILE]: HOSTILE } },
    { type: 'tool_result', tool_use_id: 't1', content: [{ type: 'text', text: HOSTILE }] },
    { type: 'image', source: { media_type: HOSTILE } },
    { type: HOSTILE },
  ]
  const message = { id: 'msg_1', role: 'assistant', model: HOSTILE, content, usage: { output_tokens: 1 } }
  const records = [turn(1, HOSTILE), turn(2, '', { message })].map((record) => ({ ...record, cwd: HOSTILE }))
  const { cli, root } = await synced({ [SESSION]: records })
  write(join(root, HOSTILE, 'chat\u202e.jsonl'), `{"cut\n${jsonl([{ role: 'user', content: HOSTILE }])}`)

  const outcomes = [await cli('sync', root)]
  rmSync(root, { recursive: true })
  outcomes.push(await cli('restore', '--all'))
  for (const args of [
    ['list'],
    ['show', SESSION],
    ['search', 'title'],
    ['archive', HOSTILE],
    ['events'],
    ['usage', '--by', 'model'],
    ['show', HOSTILE],
    [HOSTILE],
  ]) {
    outcomes.push(await cli(...args), await cli.json(...args))
  }

  for (const { stdout, stderr } of outcomes) {
    expect(stdout + stderr).not.toMatch(CONTROL)
    expect(stdout + stderr).toContain('\\u202e')
  }
  expect((await cli.json('show', SESSION)).body.messages[0].text).toBe(HOSTILE)
})

test.each(['show', 'show --json', 'export --format html'])('%s ends quietly when its reader leaves', async (line) => {
  const { journal } = await synced({
    [SESSION]: turns(1, 200).map((_, index) => turn(index + 1, 'word '.repeat(4000))),
  })
  const child = startCli([...line.split(' '), SESSION, '--journal', journal])
  await once(child.stdout, 'data')
  child.stdout.destroy()
  expect(await outcomeOf(child)).toMatchObject({ status: 0, stderr: '' })
})

test.runIf(existsSync('/dev/full'))('output that cannot be written is a failure', async () => {
  const { journal } = await synced({ [SESSION]: turns(1, 2) })
  const full = openSync('/dev/full', 'w')
  onTestFinished(() => closeSync(full))
  const child = startCli(['show', SESSION, '--journal', journal, '--json'], { stdio: ['ignore', full, 'pipe'] })
  expect(await outcomeOf(child)).toMatchObject({ status: 1, stderr: expect.stringContaining('disk is full') })
})

test('a writer waits for a slow reader', async () => {
  const waiting = []
  const writer = new PacedWriter(new Writable({ write: (_chunk, _encoding, done) => waiting.push(done) }))
  const written = vi.fn()
  writer.write('x'.repeat(100_000)).then(written)

  await setImmediate()
  expect(written).not.toHaveBeenCalled()
  waiting[0]()
  await setImmediate()
  expect(written).toHaveBeenCalled()
})

test.each([
  ['streamDocument', ['a', '"b']],
  ['streamTextDocument', 'a"b'],
])('a %s that fails half-way is still valid JSON, and holds the error', async (method, soFar) => {
  let stdout = ''
  const spy = vi.spyOn(process.stdout, 'write').mockImplementation((text, done) => {
    stdout += text
    done()
  })
  onTestFinished(() => spy.mockRestore())
  async function* items() {
    yield* ['a', '"b']
    throw new JournalError('journal_corrupt', 'Damaged.')
  }

  const output = new Output(true)
  await output[method]({}, 'items', items()).catch((error) => output.fail(error))
  expect(JSON.parse(stdout)).toEqual({ items: soFar, error: { code: 'journal_corrupt', message: 'Damaged.' } })
})
