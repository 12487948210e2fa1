import { text } from 'node:stream/consumers'
import { expect, test } from 'vitest'
import { SESSION, turn } from '../support/claude-code.js'
import { runCli, synced } from '../support/cli.js'
import { open } from '../support/engines.js'

/** A right-to-left mark, which an export keeps and a terminal is spared. */
const MARK = '\u200f'
const oneSession = () => synced({ [SESSION]: [turn(1, `שלום${MARK}\nDB_PASSWORD=hunter2`), turn(2, '"Quoted"')] })

test("a pipe gets exactly the library's export, and --json makes one document of it", async () => {
  const { cli, journal } = await oneSession()
  const session = (await open(journal, { readOnly: true })).session(SESSION)
  const exported = (format) => text(session.export({ format }))

  for (const format of ['jsonl', 'json', 'markdown', 'html']) {
    const stdout = await exported(format)
    expect(stdout).toContain(MARK)
    expect(await cli('export', '1111', '--format', format)).toEqual({ status: 0, stdout, stderr: '' })
  }
  expect((await cli.json('export', '1111', '--format', 'html')).body).toEqual({
    format: 'html',
    text: await exported('html'),
  })
  expect((await cli.json('export', '1111', '--format', 'json')).body).toEqual(JSON.parse(await exported('json')))
})

test('a terminal gets escapes', async () => {
  const { journal } = await oneSession()
  const asTerminal = 'Object.assign(process.stdout, { isTTY: true, hasColors: () => false })'
  const env = { NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(asTerminal)}` }
  const { stdout } = await runCli(['export', SESSION, '--format', 'markdown', '--journal', journal], { env })
  expect(stdout).toContain('שלום\\u200f\n')
  expect(stdout).not.toContain(MARK)
})

test('--redact masks secrets', async () => {
  const { cli } = await oneSession()
  const { stdout } = await cli('export', SESSION, '--format', 'jsonl', '--redact')
  expect(stdout).toContain('DB_PASSWORD=[REDACTED]')
  expect(stdout).not.toContain('hunter2')
})

test('a purged session is an error, and no part of an export', async () => {
  const { cli, journal } = await oneSession()
  await (await open(journal)).session(SESSION).purge()
  expect(await cli('export', SESSION, '--format', 'html')).toMatchObject({ status: 1, stdout: '' })
  expect((await cli.json('export', SESSION, '--format', 'html')).body).toEqual({
    error: { code: 'session_deleted', message: expect.stringContaining('purged') },
  })
})
