import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { appendFileSync, existsSync, mkdirSync, readFileSync, realpathSync, rmSync, utimesSync } from 'node:fs'
import { join } from 'node:path'
import { generateX25519Identity } from 'age-encryption'
import { expect, inject, onTestFinished, test, vi } from 'vitest'
import { enterScratchHome } from '../../scripts/scratch-home.js'
import { AGENTS } from '../../src/agents/agents.js'
import { launcherPath } from '../../src/service/launcher.js'
import { installedLaunch, installService } from '../../src/service/service.js'
import { SESSION, transcriptPath, turns } from '../support/claude-code.js'
import { runCli } from '../support/cli.js'
import { engines, open } from '../support/engines.js'
import { asks, chatPath } from '../support/qwen-code.js'
import { describeS3 } from '../support/s3.js'
import { jsonl, scratch, tree, write } from '../support/scratch.js'
import { standInManagers } from '../support/service.js'

const SOON = { timeout: 20_000 }

/** A home in which Claude Code has one session. */
function machine({ managed = true, target = join(scratch(), 'journal.db') } = {}) {
  const [home, managers] = [scratch(), standInManagers()]
  enterScratchHome(home)
  vi.stubEnv('PATH', managed ? managers.bin : scratch())
  onTestFinished(() => void vi.unstubAllEnvs())
  const file = write(transcriptPath(process.env.CLAUDE_CONFIG_DIR), jsonl(turns(1, 2)))
  const cli = (...args) => runCli([...args, '--journal', target])
  const json = async (...args) => {
    const { status, stdout } = await cli(...args, '--json')
    return { status, ...JSON.parse(stdout) }
  }
  return { home, managers, file, target, cli, json }
}

const longAgo = (path) => utimesSync(path, 1e9, 1e9)

test('setup does nothing in a dry run, then everything, then nothing again', async () => {
  const { home, managers, target, json } = machine()
  const before = tree(home)
  const all = (changed) => ({ status: 0, changed, hooks: [{ agent: 'claude-code', changed }], service: { changed } })
  expect(await json('setup', '--dry-run')).toMatchObject(all(true))
  expect([tree(home), existsSync(target), managers.is('enabled')]).toEqual([before, false, false])

  expect(await json('setup')).toMatchObject({ ...all(true), sync: { changed: 1 } })
  const after = tree(home)
  expect(await json('setup')).toMatchObject({ ...all(false), sync: { events: 0 } })
  expect(await json('setup', '--dry-run')).toMatchObject(all(false))
  expect([tree(home), managers.calls().match(/restart/g).length]).toEqual([after, 1])
  expect(await json('status')).toMatchObject({
    status: 0,
    agents: [{ agent: 'claude-code', sessions: 1, asOf: expect.any(String), protectedBy: ['hook', 'service'] }],
    hooks: [{ installed: true }],
    service: { installed: true, running: true },
    remote: null,
  })
  managers.lose('running')
  expect(await json('status')).toMatchObject({ status: 3, service: { error: expect.stringContaining('not running') } })
})

test("the library's setup and service install the command, and not the program that calls them", async () => {
  const { managers, target, json } = machine()
  const library = await import(join(inject('dist'), 'index.js'))
  await expect(library.setup(':memory:')).rejects.toMatchObject({ code: 'invalid_input' })
  expect(await library.installService(target, { dryRun: true })).toMatchObject({ changed: true, managed: true })
  expect([existsSync(target), managers.is('enabled')]).toEqual([false, false])
  expect(await library.setup(target)).toMatchObject({ sync: { changed: 1 }, hooks: [{ changed: true }] })
  expect(installedLaunch().script).toBe(realpathSync(join(inject('dist'), 'cli.cjs')))
  expect(await json('status')).toMatchObject({ status: 0, agents: [{ protectedBy: ['hook', 'service'] }] })
  expect(await library.uninstallService()).toMatchObject({ changed: true })
  expect([installedLaunch(), managers.is('running')]).toEqual([undefined, false])
})

test('with no service manager, setup does the rest and says what to run', async () => {
  const { cli, json } = machine({ managed: false })
  expect(await cli('setup')).toMatchObject({
    status: 0,
    stdout: expect.stringContaining('run: session-journal watch --discover --journal'),
  })
  expect(await json('status')).toMatchObject({ status: 0, service: { installed: false, managed: false } })
  mkdirSync(process.env.HERMES_HOME)
  expect(await json('setup')).toMatchObject({ status: 3 })
  await cli('hook', 'uninstall')
  expect(await cli('status')).toMatchObject({ status: 3, stdout: expect.stringContaining('No hook or service') })
  expect(await json('service', 'install')).toMatchObject({ status: 3, changed: true, managed: false })
  expect((await json('status')).service.error).toContain('no service manager')
})

test('a part of setup that fails does not keep the others from being done', async () => {
  const { managers, json } = machine()
  write(join(process.env.CLAUDE_CONFIG_DIR, 'settings.json'), '{')
  mkdirSync(process.env.QWEN_HOME)
  managers.refuse('enable')
  expect(await json('setup')).toMatchObject({
    status: 3,
    sync: { changed: 1 },
    hooks: [{ error: expect.stringContaining('Fix it') }, { changed: true }],
    service: { error: expect.stringContaining('Access denied') },
  })
})

test.each(engines)('status names each fault, on $name', async (engine) => {
  const { managers, file, target, cli } = machine({ target: engine.target() })
  await cli('setup')
  const journal = await open(target, { reconcile: false })
  expect(await journal.status()).toMatchObject({ ok: true })

  longAgo(file)
  expect(await journal.status()).toMatchObject({ ok: true, agents: [{ behind: 0 }] })
  appendFileSync(file, jsonl(turns(3, 4)))
  longAgo(file)
  longAgo(write(chatPath(process.env.QWEN_HOME), jsonl([asks(1, 'Hi')])))
  expect(await journal.status()).toMatchObject({
    ok: false,
    agents: [
      { behind: 1, error: expect.stringContaining(file) },
      { agent: 'qwen-code', sessions: 0, asOf: null, behind: 1 },
    ],
  })
  await journal.sync(undefined, { discover: true })
  expect(await journal.status()).toMatchObject({ ok: true })

  const why = async () => (await journal.status()).service.error
  vi.stubEnv('COPILOT_HOME', scratch())
  expect(await why()).toContain("this shell's COPILOT_HOME")
  managers.lose('enabled')
  expect(await why()).toContain('does not start at login')
  const { environment: _, ...program } = installedLaunch()
  await installService({ program: { ...program, node: '/gone/node' }, target, connections: { tokens: [] } })
  expect(await why()).toContain('/gone/node is gone')
  rmSync(launcherPath())
  expect(await why()).toContain('is gone or damaged')

  const settings = AGENTS[0].hook.settings()
  write(settings, readFileSync(settings, 'utf8').replaceAll(program.script, '/gone/cli.cjs'))
  const { hooks, agents } = await journal.status()
  expect([hooks[0].error, agents[0].protectedBy]).toEqual([expect.stringContaining('is gone'), ['service']])
})

test("another journal's hook and service do not count", async () => {
  await machine().cli('setup')
  expect(await (await open(':memory:')).status()).toMatchObject({
    ok: false,
    agents: [{ protectedBy: [] }],
    hooks: [{ installed: false }],
    service: { installed: false, running: false },
  })
})

test('the service journals with no variable of its own, and ends when it is replaced', async () => {
  const { file, target, cli } = machine()
  await cli('service', 'install')
  const child = spawn('/bin/sh', [launcherPath(), 'watch', '--discover', '--journal', target], {
    env: { HOME: scratch() },
    stdio: 'ignore',
  })
  onTestFinished(() => void child.kill('SIGKILL'))
  const journal = await open(target, { reconcile: false })
  await expect.poll(async () => (await journal.session(SESSION).info())?.messageCount, SOON).toBe(2)
  appendFileSync(file, jsonl(turns(3, 4)))
  expect(await journal.status()).toMatchObject({ ok: true, agents: [{ behind: 0 }] })

  expect(child.exitCode).toBe(null)
  const ended = once(child, 'exit')
  appendFileSync(launcherPath(), '\n')
  expect(await ended).toEqual([0, null])
})

test('status tells of a remote that is behind or fails', async () => {
  const { managers, target, cli } = machine()
  vi.stubEnv('SESSION_JOURNAL_KEY', await generateX25519Identity())
  await cli('setup')
  const [journal, place] = [await open(target, { reconcile: false }), scratch()]
  await journal.remote.add(place)
  const remote = async () => (await journal.status()).remote
  expect((await journal.status()).service.error).toContain("this shell's SESSION_JOURNAL_KEY")
  expect(await remote()).toEqual({ place, machines: expect.any(Array), behind: expect.toSatisfy((count) => count > 0) })

  const now = vi.spyOn(Date, 'now').mockReturnValue(Date.now() + 120_000)
  expect((await remote().finally(() => now.mockRestore())).error).toContain('The remote lacks')
  managers.lose('running')
  expect((await remote()).error).toContain('The remote lacks')
  await journal.remote.sync()
  expect(await remote()).toEqual({ place, machines: [expect.any(Object)], behind: 0 })
  rmSync(place, { recursive: true })
  expect((await remote()).error).toMatch(/^The remote (fails|lacks)/)
})

describeS3(
  (server) => {
    test('a service gets the credentials of a later remote or sink, sends with them, and gives them up', async () => {
      const place = await server.place()
      const login = Object.entries(process.env).filter(([name]) => /^AWS_|^SESSION_JOURNAL_KEY$/.test(name))
      const { target, cli, json } = machine()
      for (const [name, value] of [...login, ['SINK', 'of the sink']]) vi.stubEnv(name, value)
      const kept = () => readFileSync(launcherPath(), 'utf8')
      await cli('setup')
      expect(kept()).not.toContain('AWS_')
      await cli('remote', 'add', place)
      for (const [name] of login) vi.stubEnv(name, undefined)
      await cli('outbox', 'add', 'a', '--webhook', Object.fromEntries(login).AWS_ENDPOINT_URL, '--token-env', 'SINK')
      expect(kept()).toContain('of the sink')
      await cli('outbox', 'remove', 'a')
      expect(kept()).not.toContain('of the sink')

      const child = spawn('/bin/sh', [launcherPath(), 'watch', '--journal', target], { env: {}, stdio: 'ignore' })
      onTestFinished(() => void child.kill('SIGKILL'))
      await expect.poll(() => json('status'), SOON).toMatchObject({ status: 0, remote: { place, behind: 0 } })
      await cli('remote', 'remove')
      expect(kept()).not.toMatch(/AWS_|SESSION_JOURNAL_KEY/)
    })
  },
  ['rclone'],
)
