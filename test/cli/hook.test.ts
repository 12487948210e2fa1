import { appendFileSync, copyFileSync, existsSync, mkdtempSync, readdirSync, rmSync } from 'node:fs'
import { dirname, join, relative } from 'node:path'
import Sqlite from 'better-sqlite3'
import { describe, expect, inject, onTestFinished, test } from 'vitest'
import { FILES_PER_QUERY } from '../../src/sources/scan/scan.js'
import { SESSION, transcriptPath, turn, turns, uuid } from '../support/claude-code.js'
import { outcomeOf, startCli, startNode } from '../support/cli.js'
import { engines, open } from '../support/engines.js'
import { jsonl, scratch, tree, write } from '../support/scratch.js'
import { soakTest } from '../support/soak.js'

const SOON = { timeout: 20_000 }
const QUIET = { status: 0, stdout: '', stderr: '' }
const newJournal = () => join(scratch(), 'journal.db')
const inputFor = (path, more?) =>
  JSON.stringify({ session_id: SESSION, transcript_path: path, hook_event_name: 'Stop', ...more })

function fire(args, input, { keepOpen = false, env = {} } = {}) {
  const child = startCli(args, { stdio: 'pipe', env })
  child.stdin.on('error', () => {})[keepOpen ? 'write' : 'end'](input)
  return outcomeOf(child)
}

async function setUp(target = newJournal()) {
  const home = scratch()
  const path = write(transcriptPath(home), jsonl(turns(1, 2)))
  const journal = await open(target, { reconcile: false })
  const hook = (input = inputFor(path), options?) => fire(['hook', '--journal', target], input, options)
  const count = async (id = SESSION) => (await journal.session(id).info())?.messageCount
  return { home, path, target, journal, hook, count }
}

describe.each(engines)('on $name', ({ target }) => {
  test('journals the turn before it ends, and late lines after that', async () => {
    const { path, hook, count } = await setUp(target())
    expect(await hook()).toEqual(QUIET)
    expect(await count()).toBe(2)
    appendFileSync(path, jsonl(turns(3, 4)))
    await expect.poll(count, SOON).toBe(4)
  })

  soakTest('takes a change in any of more files than one query names', async () => {
    const { home, path, hook, journal } = await setUp(target())
    const output = (index) => join(dirname(path), SESSION, 'tool-results', `${1000 + index}.txt`)
    for (let index = 0; index <= FILES_PER_QUERY; index++) write(output(index), 'output')
    expect(await hook()).toEqual(QUIET)
    for (const index of [0, FILES_PER_QUERY]) appendFileSync(output(index), ' and more')

    expect(await hook()).toEqual(QUIET)
    const to = scratch()
    await journal.restore({ all: true, to })
    expect(tree(to)).toEqual(tree(join(home, 'projects')))
  })

  test("takes the session's own files, each where a sync of the projects folder puts it", async () => {
    const { home, path, hook, journal } = await setUp(target())
    const project = dirname(path)
    write(join(project, SESSION, 'subagents', 'agent-a1.jsonl'), jsonl([turn(1, 'new', { isSidechain: true })]))
    write(join(project, SESSION, 'tool-results', 'out.txt'), 'output')
    write(join(project, 'agent-b2.jsonl'), jsonl([turn(1, 'old', { isSidechain: true })]))
    const own = tree(join(home, 'projects'))
    write(join(project, 'agent-c3.jsonl'), jsonl([turn(1, 'not ours', { sessionId: uuid(9) })]))
    write(transcriptPath(home, uuid(9)), jsonl(turns(1, 2)))

    expect(await hook()).toEqual(QUIET)
    const to = scratch()
    await journal.restore({ all: true, to })
    expect(tree(to)).toEqual(own)
  })
})

test("takes the session's share of what lies beside the projects", async () => {
  const home = scratch()
  const [target, path] = [
    newJournal(),
    write(transcriptPath(home), jsonl([turn(1, 'plan it', { slug: 'calm-otter' })])),
  ]
  const memory = relative(home, join(dirname(path), 'memory', 'MEMORY.md'))
  const own = [memory, `file-history/${SESSION}/0a@v1`, `tasks/${SESSION}/1.json`, 'plans/calm-otter.md']
  write(transcriptPath(home, uuid(9)), jsonl(turns(1, 2)))
  for (const name of [...own, `file-history/${uuid(9)}/0b@v1`, '.credentials.json'])
    write(join(home, name), `<${name}>`)

  const env = { CLAUDE_CONFIG_DIR: home }
  expect(await fire(['hook', '--journal', target], inputFor(path), { env })).toEqual(QUIET)
  const to = scratch()
  await (await open(target, { reconcile: false })).restore({ all: true, to })
  const sideFiles = Object.values(tree(to)).filter((text) => text.startsWith('<'))
  expect(sideFiles.toSorted()).toEqual(own.map((name) => `<${name}>`).toSorted())
})

test('makes the journal, and what it stores is found by a search', async () => {
  const [target, path] = [newJournal(), write(transcriptPath(scratch()), jsonl([turn(1, 'marmalade')]))]
  expect(await fire(['--journal', target, 'hook'], inputFor(path))).toEqual(QUIET)
  expect((await (await open(target, { readOnly: true })).search('marmalade')).items).toHaveLength(1)
})

test.each([
  ['in another project', (home) => join(home, 'projects', '-elsewhere', `${SESSION}.jsonl`)],
  ["another session's", (home) => write(transcriptPath(home, uuid(9)), '')],
  ['a folder', (home) => home],
  ['not a path', () => 'a\0b'],
  ['absent', () => undefined],
])('finds the session when the path is %s', async (_name, wrongPath) => {
  const { home, hook, count } = await setUp()
  expect(await hook(inputFor(wrongPath(home)), { env: { CLAUDE_CONFIG_DIR: home } })).toEqual(QUIET)
  expect(await count()).toBe(2)
})

test('catches a transcript that is first written after it fired', async () => {
  const { path, hook, count } = await setUp()
  rmSync(path)
  expect(await hook()).toEqual(QUIET)
  write(path, jsonl(turns(1, 2)))
  await expect.poll(count, SOON).toBe(2)
})

test('leaves a locked journal to its follower', async () => {
  const { target, hook, count } = await setUp()
  const holder = new Sqlite(target).exec('begin immediate')
  onTestFinished(() => void holder.close())
  expect(await hook()).toEqual(QUIET)
  expect(await count()).toBeUndefined()
  holder.exec('rollback')
  await expect.poll(count, SOON).toBe(2)
})

test('reconciles the other sources only behind the start of a session', async () => {
  const { home, path, hook, journal, count } = await setUp()
  await journal.sync(home)
  write(transcriptPath(home, uuid(9)), jsonl(turns(1, 2)))
  await hook()
  expect(await count(uuid(9))).toBeUndefined()
  await hook(inputFor(path, { hook_event_name: 'SessionStart' }))
  await expect.poll(() => count(uuid(9)), SOON).toBe(2)
})

describe('never blocks the agent', () => {
  test('by waiting for stdin to close', async () => {
    const { hook, count } = await setUp()
    expect(await hook(undefined, { keepOpen: true })).toEqual(QUIET)
    expect(await count()).toBe(2)
  })

  test.each(['', '{"session_id":', '[]', 'null', '{"transcript_path":7}'])('over the input %j', async (input) => {
    const target = newJournal()
    const outcome = await fire(['hook', '--journal', target], input)
    expect(outcome).toEqual({ ...QUIET, stderr: expect.stringContaining('Nothing was synced') })
    expect(existsSync(target)).toBe(false)
  })

  test.each(['hook --colour', 'hook extra', '--json hook --version'])('over the arguments %s', async (line) => {
    const { path, target, count } = await setUp()
    const outcome = await fire(line.split(' '), inputFor(path), { env: { SESSION_JOURNAL: target } })
    expect(outcome).toEqual({ ...QUIET, stderr: expect.stringContaining('Ignoring') })
    expect(await count()).toBe(2)
  })

  test.each([
    ['with no value', () => ['hook', '--journal']],
    ['whose variable is not set', () => ['--journal', 'hook']],
    ['of an unknown kind', () => ['hook', '--json', '--journal=mysql://db']],
    ['that is another file', () => ['hook', '--journal', write(newJournal(), 'notes\n'.repeat(200))]],
  ])('over a journal %s', async (_name, args) => {
    const outcome = await fire(args(), inputFor(write(transcriptPath(scratch()), jsonl(turns(1, 2)))))
    expect(outcome).toEqual({ status: 1, stdout: '', stderr: expect.stringMatching(/^error: /) })
  })
})

test('keeps its compiled code only from a run that stored something', async () => {
  const { path, target } = await setUp()
  // Below the build, where the driver can be found.
  const copy = mkdtempSync(join(inject('dist'), 'copy-'))
  onTestFinished(() => rmSync(copy, { recursive: true }))
  for (const name of ['cli.cjs', 'hook.js']) copyFileSync(join(inject('dist'), name), join(copy, name))
  async function cachesAfter(input) {
    const child = startNode([join(copy, 'cli.cjs'), 'hook', '--journal', target], { stdio: 'pipe' })
    child.stdin.end(input)
    expect((await outcomeOf(child)).status).toBe(0)
    return readdirSync(copy).filter((name) => name.endsWith('.cache'))
  }

  expect(await cachesAfter('{}')).toEqual([])
  expect(await cachesAfter(inputFor(path))).toHaveLength(1)
})
