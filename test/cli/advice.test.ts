import { execFileSync } from 'node:child_process'
import { existsSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { expect, inject, onTestFinished, test, vi } from 'vitest'
import { createApp } from '../../src/server/index.js'
import { SESSION, transcriptPath, turn, turns } from '../support/claude-code.js'
import { cliFor, runCli, synced } from '../support/cli.js'
import { inNewSchema, open, postgresUrl } from '../support/engines.js'
import { jsonl, scratch, write } from '../support/scratch.js'

async function withLostFile(target) {
  const [root, journal] = [scratch(), await open(target)]
  const path = write(transcriptPath(root), jsonl(turns(1, 2)))
  await journal.sync(root)
  rmSync(path)
  return { journal, path }
}

test('advice names the journal everywhere, and works as it is shown', async () => {
  const folder = scratch()
  const target = join(folder, "Ann's $& journal.db")
  const flag = `--journal '${folder}/Ann'\\''s $& journal.db'`
  const { journal, path } = await withLostFile(target)
  const [cli, app] = [cliFor(target), createApp(journal)]
  const get = async (route) => (await app.request(`http://localhost${route}`)).json()

  const restore = `session-journal restore ${SESSION} --missing ${flag}`
  for (const { items } of [await journal.audit(), (await cli.json('audit')).body, await get('/v1/audit')])
    expect(items[0].recommendation.split('Run: ')[1]).toBe(restore)
  expect((await cli('sync')).stdout).toContain(`restore --missing ${flag}\n`)
  const list = `list --status all ${flag}`
  await expect(journal.resolve('none')).rejects.toThrow(list)
  await expect(journal.session('none').archive()).rejects.toThrow(list)
  expect((await cli('show', 'none')).stderr).toContain(`${list}\n`)
  expect((await cliFor(join(folder, 'new.db'))('list')).stderr).toContain(`setup --journal ${folder}/new.db\n`)
  expect((await get('/health')).storage.flag).toBe(flag)

  const command = `'${process.execPath}' '${join(inject('dist'), 'cli.cjs')}'`
  execFileSync('sh', ['-c', restore.replace('session-journal', command)])
  expect(existsSync(path)).toBe(true)
})

test('advice leaves the default journal out, unless the environment names another', async () => {
  const data = scratch()
  vi.stubEnv('XDG_DATA_HOME', data)
  onTestFinished(() => void vi.unstubAllEnvs())
  const target = join(data, 'session-journal/journal.db')
  await withLostFile(target)
  expect((await runCli(['audit'])).stdout).toContain('--missing\n')
  const env = { SESSION_JOURNAL: join(data, 'other.db') }
  expect((await runCli(['audit', '--journal', target], { env })).stdout).toContain(`--missing --journal ${target}\n`)
})

test.runIf(postgresUrl)('advice has no password, and the schema that was opened', async () => {
  const url = new URL(inNewSchema(postgresUrl))
  url.password ||= 'made-up-word'
  const journal = await open(url.href, { schema: `${url.searchParams.get('schema')}x` })
  const { message } = await journal.resolve('none').catch((error) => error)
  expect(message).toContain(`?schema=${url.searchParams.get('schema')}x'`)
  expect(message).not.toContain(`:${url.password}@`)
})

test('a dry run of a sink shows a message as it would be sent, also one that reads like advice', async () => {
  const { cli } = await synced({ [SESSION]: [turn(1, 'Run: session-journal sync')] })
  await cli('outbox', 'add', 'hook', '--webhook', 'https://memory.example')
  expect((await cli('outbox', 'drain', '--dry-run')).stdout).toContain('\nuser: Run: session-journal sync\n')
})
