import { execFileSync, spawn } from 'node:child_process'
import { appendFileSync, cpSync, mkdtempSync, readFileSync, realpathSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { createInterface } from 'node:readline'
import { setTimeout } from 'node:timers/promises'
import { pathToFileURL } from 'node:url'
import { buildSync } from 'esbuild'
import { afterAll, beforeAll, describe, expect, inject, test } from 'vitest'
import { openEngine } from '../../src/engines/open-engine.js'
import { replay } from '../../src/index.js'
import { answersOf, loadAdapters } from '../fixtures/answers.js'
import { canRecord } from '../power/record.js'
import { SESSION, transcriptPath, turns } from '../support/claude-code.js'
import { outcomeOf, startNode } from '../support/cli.js'
import { engines, open } from '../support/engines.js'
import { say, texts } from '../support/messages.js'
import { jsonl, scratch, tree, write } from '../support/scratch.js'
import { buildRelease, hasRelease } from './release.js'

const FIXTURE = 'test/fixtures/format-1'
const expected = JSON.parse(readFileSync(`${FIXTURE}/answers.json`, 'utf8'))
const adapters = await loadAdapters((name) => import(`../../src/adapters/${name}/index.ts`))
const PATIENTLY = { timeout: 30_000 }

const folder = realpathSync(mkdtempSync(join(tmpdir(), 'session-journal-release-')))
const library = join(inject('dist'), `upgrade-${process.pid}.js`)
let release: string

beforeAll(() => {
  const contents = `export { openJournal } from './src/index.ts'
    export { openEngine } from './src/engines/open-engine.ts'
    export { sql } from 'kysely'`
  const external = ['better-sqlite3', 'pg', 'chokidar', '@secretlint/*']
  const stdin = { contents, resolveDir: process.cwd() }
  buildSync({ stdin, outfile: library, bundle: true, format: 'esm', platform: 'node', external })
  if (hasRelease) release = buildRelease(folder)
})
afterAll(() => rmSync(folder, { recursive: true, force: true }))

const startRelease = (target, ...args) => startNode([join(release, 'cli.cjs'), '--journal', target, ...args])
const runRelease = (...args) => outcomeOf(startRelease(...args))

const upgrade = (target, fault = [], env = {}) =>
  outcomeOf(startNode(['test/upgrade/upgrade-until.js', pathToFileURL(library).href, target, ...fault], { env }))

/** The fixture as the release left it. On PostgreSQL, the release replays its backup. */
async function oldJournal({ name, target }) {
  process.env.SESSION_JOURNAL_HOST = 'laptop'
  const to = target()
  if (name === 'sqlite') cpSync(`${FIXTURE}/journal.db`, to)
  else await (await import(/* @vite-ignore */ join(release, 'index.js'))).replay([`${FIXTURE}/backup`], { to })
  return to
}

/** Starts held-open.js, and gives a function that makes one of its calls: `done`, or the error's code. */
async function holdOpen(target) {
  const args = ['test/upgrade/held-open.js', pathToFileURL(join(release, 'index.js')).href, target]
  const child = startNode(args, { stdio: ['pipe', 'pipe', 'inherit'] })
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]()
  expect((await lines.next()).value).toBe('ready')
  return async (call) => {
    child.stdin.write(`${call}\n`)
    return (await lines.next()).value
  }
}

function printed(child) {
  let text = ''
  for (const stream of [child.stdout, child.stderr])
    stream.on('data', (more) => {
      text += more
    })
  return () => text
}

async function inspect(target, read) {
  const engine = await openEngine(target, { readOnly: true, create: false, lockWaitMs: 30_000 })
  return read(engine.reader, engine).finally(() => engine.close())
}

async function expectSound(journal) {
  const { items } = await journal.audit({ deep: true })
  expect(items.filter(({ kind }) => /damaged|^projection|mismatch|failed/.test(kind))).toEqual([])
}

/** The next opening finishes the upgrade, leaves no table of it behind, and gives the release's answers. */
async function expectWhole(target) {
  const journal = await open(target)
  const leftovers = async () =>
    (await inspect(target, (db, engine) => engine.tableNames(db))).filter((name) => /^(next|retired)_/.test(name))
  await expect.poll(leftovers, PATIENTLY).toEqual([])
  expect(await answersOf(journal, expected.events.length, scratch(), adapters)).toMatchObject(expected)
  await expectSound(journal)
  await journal.close()
}

/** The numbers of an upgrade's transactions. Where one function makes many, as in dropping tables, its first and last. */
async function stepsOf(engine) {
  const { status, stdout, stderr } = await upgrade(await oldJournal(engine))
  expect({ status, stderr }).toEqual({ status: 0, stderr: '' })
  const callers = stdout.trim().split('\n')
  expect(callers[0]).toBe('migrate')
  expect(callers).toContain('dropRetired')
  const isEdge = (caller, index) => [callers.indexOf(caller), callers.lastIndexOf(caller)].includes(index)
  return callers.flatMap((caller, index) => (isEdge(caller, index) ? [String(index + 1)] : []))
}

describe.each(engines.filter(({ name }) => hasRelease || name === 'sqlite'))('an upgrade on $name', (engine) => {
  test('goes on after a kill at any step, and from its first commit the release cannot write', async () => {
    for (const [index, step] of (await stepsOf(engine)).entries()) {
      const target = await oldJournal(engine)
      // Later, no process is left, so that the next one finds the WAL as after a crash.
      const old = hasRelease && index < 4 ? await holdOpen(target) : undefined
      expect(await upgrade(target, ['kill', step]), `step ${step}`).toMatchObject({ status: null, stderr: '' })
      if (old) expect(await old('repeat'), `step ${step}`).toBe(index === 0 ? 'done' : 'journal_too_new')
      if (old && index > 0) expect([await old('purge'), await old('rebuild')]).toEqual(Array(2).fill('journal_too_new'))
      await expectWhole(target)
    }
  }, 300_000)

  test.runIf(engine.name === 'sqlite' && canRecord)('says that the disk is full, and goes on with room', async () => {
    const [preload, trace] = [join(scratch(), 'disk.so'), join(scratch(), 'trace')]
    execFileSync('cc', ['-shared', '-fPIC', '-pthread', '-o', preload, 'test/power/disk.c'])
    const onDisk = (target, DISK_FAULT) =>
      upgrade(target, [], { LD_PRELOAD: preload, DISK_ROOT: dirname(target), DISK_TRACE: trace, DISK_FAULT })
    await onDisk(await oldJournal(engine), '')
    const writes = readFileSync(trace, 'latin1').split('{"call":"write"').length - 1
    for (const share of [0, 0.1, 0.3, 0.5]) {
      const target = await oldJournal(engine)
      const fault = `full ${Math.floor(writes * share) + 1}`
      const { stderr } = await onDisk(target, fault)
      // Once the tables are swapped, the journal may open, and leave the rest for later.
      expect(share < 0.2 ? ['disk_full'] : ['disk_full', ''], fault).toContain(stderr)
      const reader = await open(target, { readOnly: true })
      expect(await texts(reader.session('chat'))).toContain('Three.')
      await reader.close()
      await expectWhole(target)
    }
  })

  test.runIf(engine.name === 'postgres')('says that the disk is full, and goes on with room', async () => {
    for (const step of ['1', '3', '5']) {
      const target = await oldJournal(engine)
      expect(await upgrade(target, ['full', step]), `step ${step}`).toMatchObject({ status: 1, stderr: 'disk_full' })
      await expectWhole(target)
    }
  })

  describe.runIf(hasRelease)('under the release', () => {
    test('keeps all that it acknowledged to a program that appends throughout, and refuses the rest', async () => {
      const target = await oldJournal(engine)
      const old = await holdOpen(target)
      expect([await old('start'), await old('write Half'), await old('append 0')]).toEqual(['done', 'done', 'done'])
      const upgrading = upgrade(target)
      const stored = ['0']
      let answer: string
      for (;;) {
        answer = await old(`append ${stored.length}`)
        if (answer !== 'done') break
        stored.push(String(stored.length))
        await setTimeout(20)
      }
      expect(answer).toBe('journal_too_new')
      expect(await upgrading).toMatchObject({ status: 0, stderr: '' })
      for (const call of ['append late', 'write late', 'finish', 'purge', 'rebuild'])
        expect(await old(call), call).toBe('journal_too_new')
      expect(await runRelease(target, 'list', '--json')).toMatchObject({
        status: 1,
        stdout: expect.stringContaining('journal_too_new'),
      })

      const journal = await open(target)
      expect(await texts(journal.session('old'), { limit: 1000 })).toEqual(stored)
      const { items } = await journal.events({ sessionId: 'running' })
      expect(items.filter(({ type }) => type === 'run.written').map(({ data }) => data.chunk)).toEqual(['Half'])
      await expectSound(journal)
    })

    test('lets no projection of its take in a new event, which it would misread', async () => {
      const target = await oldJournal(engine)
      const old = await holdOpen(target)
      expect([await old('project'), await old('search')]).toEqual(['done', 'done'])
      const journal = await open(target, { reconcile: false })
      await journal.forTenant('acme').session('new').append(say('n1', 'Pears for Acme'))
      const markOf = (db) =>
        db.selectFrom('watermarks').select('position').where('key', 'like', 'projection:%counts').execute()
      const before = await inspect(target, markOf)
      expect([await old('project'), await old('search')]).not.toContain('done')
      expect(before).toHaveLength(1)
      expect(await inspect(target, markOf)).toEqual(before)
      expect((await journal.forTenant('acme').search('pears')).items).toHaveLength(1)
    })

    test('stops its watch, server and backup from writing, and this version takes each over', async () => {
      const [target, root, backup] = [await oldJournal(engine), scratch(), scratch()]
      const file = write(transcriptPath(root), jsonl(turns(1, 2)))
      const watching = printed(startRelease(target, 'watch', root))
      const serving = printed(startRelease(target, 'serve', '--port', '0'))
      await expect.poll(watching, PATIENTLY).toContain('Watching')
      await expect.poll(serving, PATIENTLY).toContain('Serving')
      const [url] = /http:\S+?:\d+/.exec(serving())
      const post = (id) =>
        fetch(`${url}/v1/sessions/served/messages`, {
          method: 'POST',
          headers: { 'content-type': 'application/json' },
          body: JSON.stringify({ messages: [say(id)] }),
        })
      expect((await post('before')).ok).toBe(true)
      const following = startRelease(target, 'backup', backup, '--follow')
      await expect.poll(() => Object.keys(tree(backup)).join(), PATIENTLY).toMatch(/\.segment(,|$)/)

      const journal = await open(target, { reconcile: false })
      await journal.session('new').append(say('n1'))
      appendFileSync(file, jsonl(turns(3, 4)))
      expect(await (await post('after')).json()).toMatchObject({ error: { code: 'journal_too_new' } })
      await expect.poll(watching, PATIENTLY).toMatch(/Upgrade/)
      await expect.poll(() => following.exitCode, PATIENTLY).toBe(1)
      expect(Object.values(tree(backup)).join()).not.toContain('"version":2')
      expect([await texts(journal.session('served')), await texts(journal.session(SESSION))]).toEqual([
        ['before'],
        ['turn 1', 'turn 2'],
      ])

      await journal.sync(root)
      await journal.backup(backup)
      await expectSound(journal)
      const to = engine.target()
      expect(await replay([backup], { to })).toMatchObject({ lost: [] })
      expect(await texts((await open(to, { reconcile: false })).session(SESSION))).toHaveLength(4)
      const refused = await runRelease(target, 'replay', backup, '--to', engine.target(), '--json')
      expect(refused).toMatchObject({ status: 1, stdout: expect.stringContaining('journal_too_new') })
    })

    test('fails its hook without blocking the agent, until this version is installed in its place', async () => {
      const [target, dist] = [await oldJournal(engine), join(mkdtempSync(join(dirname(release), 'copy-')), 'dist')]
      const CLAUDE_CONFIG_DIR = scratch()
      cpSync(release, dist, { recursive: true })
      cpSync(join(release, '../package.json'), join(dist, '../package.json'))
      const install = startNode([join(dist, 'cli.cjs'), '--journal', target, 'hook', 'install'], {
        env: { CLAUDE_CONFIG_DIR },
      })
      expect(await outcomeOf(install)).toMatchObject({ status: 0 })
      const { hooks } = JSON.parse(readFileSync(join(CLAUDE_CONFIG_DIR, 'settings.json'), 'utf8'))
      const fire = (last) => {
        const transcript_path = write(transcriptPath(CLAUDE_CONFIG_DIR), jsonl(turns(1, last)))
        const shell = spawn('sh', ['-c', hooks.Stop[0].hooks[0].command], {
          env: { ...process.env, CLAUDE_CONFIG_DIR },
        })
        shell.stdin.end(JSON.stringify({ hook_event_name: 'Stop', session_id: SESSION, transcript_path }))
        return outcomeOf(shell)
      }
      const hookStatus = async () => {
        const status = startNode([join(inject('dist'), 'cli.cjs'), '--journal', target, 'status', '--json'], {
          env: { CLAUDE_CONFIG_DIR },
        })
        return JSON.parse((await outcomeOf(status)).stdout).hooks.find(({ agent }) => agent === 'claude-code')
      }
      expect(await fire(2)).toEqual({ status: 0, stdout: '', stderr: '' })
      expect(await hookStatus()).toEqual({ agent: 'claude-code', path: expect.any(String), installed: true })
      const journal = await open(target, { reconcile: false })
      expect(await fire(4)).toEqual({ status: 1, stdout: '', stderr: expect.stringContaining('Upgrade') })
      expect(await texts(journal.session(SESSION))).toHaveLength(2)
      expect((await hookStatus()).error).toMatch(/is version 0\.1\.0, which is too old for this journal.*hook install/)

      rmSync(dist, { recursive: true })
      cpSync(inject('dist'), dist, { recursive: true })
      expect(await fire(6)).toEqual({ status: 0, stdout: '', stderr: '' })
      await expect.poll(() => texts(journal.session(SESSION)), PATIENTLY).toHaveLength(6)
    })
  })
})
