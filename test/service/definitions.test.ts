import { execFileSync, spawnSync } from 'node:child_process'
import { chmodSync, existsSync, readFileSync, rmSync, statSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { findProgram } from '../../scripts/postgres-cluster.js'
import { launcherPath } from '../../src/service/launcher.js'
import { installedLaunch, installService, uninstallService } from '../../src/service/service.js'
import { scratch, tree, write } from '../support/scratch.js'
import { standInManagers, writeProgram } from '../support/service.js'

const AWKWARD = `a  b 'c' "d" %h %PATH% $HOME \${x} \\n \n\t<&>;#\`é’ \\`
const [analyze, python] = ['systemd-analyze', 'python3'].map((name) => {
  const path = findProgram(name)
  if (!path && process.env.REQUIRE_SERVERS) throw new Error(`${name} is missing.`)
  return path
})
const { PATH } = process.env

function machine(platform = 'linux') {
  const [home, managers, real] = [join(scratch(), AWKWARD), standInManagers(), process.platform]
  Object.defineProperty(process, 'platform', { value: platform })
  for (const [name, value] of Object.entries({ HOME: home, XDG_DATA_HOME: home, XDG_CONFIG_HOME: home }))
    vi.stubEnv(name, value)
  vi.stubEnv('PATH', managers.bin)
  onTestFinished(() => {
    Object.defineProperty(process, 'platform', { value: real })
    vi.unstubAllEnvs()
  })
  const script = write(join(home, 'cli.cjs'), 'console.log(JSON.stringify([process.argv.slice(1), process.env]))')
  const program = { node: process.execPath, script, journal: join(home, 'journal.db') }
  const install = (more?) => installService({ program, target: program.journal, connections: { tokens: [] }, ...more })
  const words = ['/bin/sh', launcherPath(), 'watch', '--discover', '--journal', program.journal]
  const launch = (env = {}) => JSON.parse(execFileSync(words[0], words.slice(1), { env, encoding: 'utf8' }))
  return { home, managers, program, install, words, launch }
}

const parse = (code, path) =>
  JSON.parse(execFileSync(python, ['-c', `import json, sys\n${code}`, path], { env: { PATH }, encoding: 'utf8' }))

describe('every path stays a path', () => {
  test.runIf(analyze)('in the unit, as systemd reads it', async () => {
    const { install, words } = machine()
    const unit = write(join(scratch(), 'session-journal.service'), readFileSync((await install()).path))
    const verify = (env) =>
      spawnSync(analyze, ['verify', '--user', '--man=no', unit], {
        env: { HOME: scratch(), XDG_RUNTIME_DIR: scratch(), ...env },
        encoding: 'utf8',
      })
    const { status, stderr } = verify({})
    expect([status, stderr.split('\n').filter((line) => line.includes('session-journal'))]).toEqual([0, []])

    // It prints the words as it parsed them, in quotes of its own. It halves `$$` only when it runs them.
    const line = /Command Line: (.*)/.exec(verify({ SYSTEMD_LOG_LEVEL: 'debug' }).stdout)[1]
    const parsed = line.match(/"(?:[^"\\]|\\.)*"|\S+/g).map((word) => word.replace(/^"|"$/g, ''))
    const plain = parsed.map((word) => word.replace(/\\(.)/g, (_, next) => ({ n: '\n', t: '\t' })[next] ?? next))
    expect(plain).toEqual(words.map((word) => word.split('$').join('$$')))
  })

  test.runIf(python)('in the plist', async () => {
    const { install, words } = machine('darwin')
    const { path } = await install()
    const plist = parse('import plistlib\nprint(json.dumps(plistlib.load(open(sys.argv[1], "rb"))))', path)
    expect(plist).toMatchObject({ ProgramArguments: words, RunAtLoad: true, KeepAlive: true })
  })

  test.runIf(python)('in the task', async () => {
    const { install, words } = machine('win32')
    const code = `import xml.etree.ElementTree as E
print(json.dumps({e.tag.split('}')[1]: e.text for e in E.parse(sys.argv[1]).iter()}))`
    const { Arguments, ExecutionTimeLimit } = parse(code, (await install()).path)
    expect(ExecutionTimeLimit).toBe('PT0S')
    const command = /-Command "& \((.*)\)"$/.exec(Arguments)[1]
    expect(command).not.toMatch(/["%]| {2}/)
    const term = /'((?:[^'’]|''|’’)*)'|\[char\](\d+)|\+/g
    const textOf = (_, text = '', code) => (code ? String.fromCharCode(code) : text.replace(/(['’])\1/g, '$1'))
    expect(command.split(') (').map((word) => word.replace(term, textOf))).toEqual(words.slice(1))
  })

  test('in the launcher, which gives the variables of the shell that installed it', async () => {
    const { home, install, program, words, launch } = machine()
    vi.stubEnv('CLAUDE_CONFIG_DIR', join(home, 'claude'))
    vi.stubEnv('COPILOT_HOME', 'relative')
    vi.stubEnv('CODEX_HOME', undefined)
    vi.stubEnv('UNRELATED_TOKEN', 'secret')
    await install()
    const [args, env] = launch({ CODEX_HOME: '/of/the/manager' })
    expect(args).toEqual([program.script, ...words.slice(2)])
    expect(env).toMatchObject({ HOME: home, XDG_DATA_HOME: home, CLAUDE_CONFIG_DIR: join(home, 'claude') })
    expect(env.COPILOT_HOME).toBe(join(process.cwd(), 'relative'))
    expect([env.CODEX_HOME, env.UNRELATED_TOKEN]).toEqual([undefined, undefined])
  })

  test('or is refused before anything is written, where XML cannot hold it', async () => {
    const { install, program } = machine('darwin')
    await expect(install({ program: { ...program, journal: '/a\u0001' } })).rejects.toThrow('cannot hold')
    expect(existsSync(launcherPath())).toBe(false)
  })
})

test.each(['linux', 'darwin', 'win32'])('on %s it is installed once, started again, and removed', async (platform) => {
  const { home, managers, install } = machine(platform)
  const before = tree(home)
  expect(await install({ dryRun: true })).toMatchObject({ changed: true })
  expect([tree(home), managers.is('enabled')]).toEqual([before, false])
  expect(await install()).toMatchObject({ changed: true, managed: true })
  expect(managers.is('running')).toBe(true)
  vi.stubEnv('PATH', `${managers.bin}:${scratch()}`)
  expect(await install()).toMatchObject({ changed: false })
  managers.lose('running')
  expect(await install()).toMatchObject({ changed: true })
  expect(await uninstallService({ dryRun: true })).toMatchObject({ changed: true })
  expect(managers.is('running')).toBe(true)
  expect(await uninstallService({})).toMatchObject({ changed: true })
  expect([tree(home), managers.is('enabled'), managers.is('running')]).toEqual([before, false, false])
  expect(await uninstallService({})).toMatchObject({ changed: false })
})

test("a unit of the user's own is neither replaced, stopped nor removed", async () => {
  const { install, managers } = machine()
  const path = write((await install({ dryRun: true })).path, '[Service]\n')
  await expect(install()).rejects.toThrow('is another service')
  expect(await uninstallService({})).toMatchObject({ changed: false })
  expect([readFileSync(path, 'utf8'), managers.calls().includes('disable')]).toEqual(['[Service]\n', false])
})

test('only the private launcher has credentials, only those in use, and a shell without them leaves them', async () => {
  const { install, program, launch } = machine()
  const secrets = { AWS_ACCESS_KEY_ID: 'secret-1', AWS_SESSION_TOKEN: 'secret-2', SESSION_JOURNAL_KEY: 'secret-3' }
  for (const [name, value] of Object.entries({ ...secrets, SINK: 'secret-4' })) vi.stubEnv(name, value)
  await install()
  expect(readFileSync(launcherPath(), 'utf8')).not.toContain('secret-')

  const [journal, target] = ['postgres://me@db/j', 'postgres://me:secret-5@db/j']
  const options = { program: { ...program, journal }, connections: { remote: 's3://b/p', tokens: ['SINK'] } }
  const { path } = await install({ ...options, target })
  expect(readFileSync(path, 'utf8')).not.toContain('secret-')
  expect(launch()[1]).toMatchObject({ ...secrets, SINK: 'secret-4', SESSION_JOURNAL: target })
  for (const name of Object.keys(secrets)) vi.stubEnv(name, undefined)
  expect(await install({ ...options, target: journal })).toMatchObject({ changed: false })

  chmodSync(launcherPath(), 0o644)
  expect(await install({ ...options, target })).toMatchObject({ changed: true })
  expect(statSync(launcherPath()).mode & 0o777).toBe(0o600)
  vi.stubEnv('AWS_ACCESS_KEY_ID', 'lasting')
  await install({ ...options, target })
  expect(installedLaunch().environment).toMatchObject({ AWS_ACCESS_KEY_ID: 'lasting', AWS_SESSION_TOKEN: null })
})

test("after an upgrade it runs the Node, or the command, that the user's shell has now", async () => {
  const { install, program, launch } = machine()
  const [newer, node] = [scratch(), join(scratch(), 'node')]
  symlinkSync(process.execPath, join(newer, 'node'))
  writeProgram(join(newer, 'session-journal'), `echo '["the new command", "'$1'"]'`)
  vi.stubEnv('SHELL', writeProgram(join(scratch(), 'shell'), `printf Welcome; PATH=${newer} /bin/sh -c "$2"`))
  await install({ program: { ...program, node } })
  expect(launch()[0]).toContain(program.script)
  rmSync(program.script)
  expect(launch()).toEqual(['the new command', 'watch'])
})
