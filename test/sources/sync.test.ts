import fs, { appendFileSync, mkdirSync, renameSync, rmSync, symlinkSync, utimesSync } from 'node:fs'
import { syncBuiltinESMExports } from 'node:module'
import { hostname } from 'node:os'
import { dirname, join } from 'node:path'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { SESSION, transcriptPath, turn, turns, uuid } from '../support/claude-code.js'
import { engines, open } from '../support/engines.js'
import { code, states, texts } from '../support/messages.js'
import { jsonl, scratch, tree, write } from '../support/scratch.js'
import { syncedFolder } from '../support/synced.js'

const flat = jsonl([1, 2].map(() => ({ role: 'user', content: 'same' })))
const ids = async (journal, filters?) => (await journal.sessions(filters)).items.map(({ id }) => id).sort()

function spyOnOpen() {
  const spy = vi.spyOn(fs, 'openSync')
  syncBuiltinESMExports()
  onTestFinished(() => {
    spy.mockRestore()
    syncBuiltinESMExports()
  })
  return (path) => spy.mock.calls.filter(([opened]) => opened === path).length
}

describe.each(engines)('sync on $name', ({ target }) => {
  test("takes Claude Code's whole layout, and leaves other files out", async () => {
    const { root, path, journal, session, save } = await syncedFolder(target())
    const own = join(dirname(path), SESSION)
    write(join(dirname(path), 'agent-old.jsonl'), jsonl([turn(11)]))
    write(join(own, 'subagents/deep/agent-new.jsonl'), jsonl([turn(13)]))
    write(join(own, 'subagents/deep/agent-new.meta.json'), '{}')
    write(join(own, 'subagents/workflows/w/journal.jsonl'), flat)
    write(join(own, 'tool-results/a.bin'), Buffer.from([0, 255, 10, 128]))
    write(transcriptPath(root, uuid(7)), '')
    const titles = [
      { type: 'custom-title', customTitle: 'Mine' },
      { type: 'ai-title', aiTitle: 'Theirs' },
    ]
    await save(jsonl([turn(1), ...titles]))
    const before = tree(root)
    write(join(root, 'history.jsonl'), jsonl([{ display: 'x', sessionId: SESSION }]))
    write(join(root, 'settings.json'), '{}')
    expect(await journal.sync()).toMatchObject({ sources: 7, changed: 0, events: 0, warnings: [] })

    expect(await ids(journal)).toEqual([uuid(7), SESSION])
    expect(await ids(journal, { parent: SESSION })).toEqual([`${SESSION}:agent-new`, `${SESSION}:agent-old`])
    expect(await session.info()).toMatchObject({
      title: 'Mine',
      cwd: '/srv/shop',
      format: 'claude-code',
      messageCount: 1,
    })
    expect((await journal.resolve('1111')).id).toBe(SESSION)
    const to = scratch()
    await journal.restore({ all: true, to })
    expect(tree(to)).toEqual(before)
  })

  test('a subagent file that is first seen empty joins its parent once it names it', async () => {
    const { path, journal, save } = await syncedFolder(target())
    const agent = write(join(dirname(path), 'agent-a.jsonl'), '')
    await save('')
    write(agent, jsonl([turn(1)]))
    await journal.sync()
    expect(await ids(journal, { includeSubagents: true })).toEqual([SESSION, `${SESSION}:agent-a`])
  })

  test('counts an API call once: over its lines, and over the sessions that copy it', async () => {
    const { root, journal, session, save } = await syncedFolder(target())
    const line = (n, id, input_tokens, output_tokens, requestId?) =>
      turn(n, '', {
        requestId,
        message: { id, role: 'assistant', content: [], usage: { input_tokens, output_tokens } },
      })
    const split = [line(2, 'a', 5, 1, 'r'), line(4, 'a', 5, 100, 'r')]
    write(transcriptPath(root, uuid(7)), jsonl([...split, line(10, 'gateway', 5, 1000)]))
    await save(jsonl([...split, line(6, 'gateway', 5, 10), line(8, 'gateway', 6, 1)]))
    expect((await session.info()).usage.outputTokens).toBe(111)
    expect((await journal.usage({ by: 'session' })).total.outputTokens).toBe(1111)
  })

  test('two flat files of one name stay apart, and equal lines stay two', async () => {
    const journal = await open(target())
    const paths = [scratch(), scratch()].map((folder) => write(join(folder, 'chat.jsonl'), flat))
    await journal.sync(paths)
    write(paths[0], flat.replaceAll('\n', '\r\n'))
    await journal.sync([{ path: write(join(scratch(), 'x.txt'), flat), sessionId: 'named' }, paths[0]])
    expect(await ids(journal)).toEqual([expect.stringMatching(/^chat-/), expect.stringMatching(/^chat-/), 'named'])
    for (const id of await ids(journal))
      expect(await states(journal.session(id))).toEqual(['same:active', 'same:active'])
  })

  test('follows files that move, and keeps those that vanish', async () => {
    const { root, path, journal, session, save } = await syncedFolder(target())
    const loose = write(join(root, 'a.jsonl'), flat)
    await save(jsonl(turns(1, 2)))
    const moved = join(root, 'projects/-srv-new', `${SESSION}.jsonl`)
    renameSync(dirname(path), dirname(moved))
    renameSync(loose, join(root, 'b.jsonl'))
    appendFileSync(moved, jsonl([turn(3)]))
    expect(await journal.sync()).toMatchObject({ events: 3, missing: 0 })
    expect(await ids(journal)).toHaveLength(2)

    rmSync(moved)
    expect(await journal.sync()).toMatchObject({ events: 0, missing: 1 })
    expect((await session.info()).sources).toEqual([{ path: moved, machine: hostname(), missing: true }])
    expect(await ids(journal, { missing: true })).toEqual([SESSION])
    expect(await states(session)).toEqual(['turn 1:active', 'turn 2:active', 'turn 3:active'])
  })

  test('reads a touched file once, and an unchanged one never', async () => {
    const place = target()
    const { path, journal, save } = await syncedFolder(place)
    await save(jsonl(turns(1, 2)))
    utimesSync(path, 1, 1)
    const opened = spyOnOpen()
    expect(await journal.sync()).toMatchObject({ changed: 0, events: 0 })
    await journal.sync()
    await open(place)
    expect(opened(path)).toBe(1)
  })

  test('names what it cannot read, and goes on', async () => {
    const { root, journal, session, save } = await syncedFolder(target())
    mkdirSync(dirname(transcriptPath(root)), { recursive: true })
    symlinkSync('nowhere', transcriptPath(root, uuid(1)))
    expect((await save(jsonl([turn(1)]))).warnings).toMatchObject([
      { kind: 'unreadable', path: transcriptPath(root, uuid(1)) },
    ])
    expect(await texts(session)).toEqual(['turn 1'])
    expect((await journal.sync(write(join(root, 'notes.txt'), 'prose\n'))).warnings).toMatchObject([
      { kind: 'unrecognised' },
    ])
    expect(await code(journal.sync(join(root, 'typo')))).toBe('invalid_input')
  })

  test('names the files of a folder that it cannot tell, but not those that are plainly something else', async () => {
    const [journal, root] = [await open(target()), scratch()]
    const puzzles = [
      write(join(root, 'garbage.jsonl'), 'garbage\n'.repeat(250) + flat),
      write(join(root, 'latin.jsonl'), Buffer.from('{"a":"é"}\n', 'latin1')),
      write(join(root, 'torn.jsonl'), flat.slice(0, 20)),
      write(join(root, 'wide.jsonl'), Buffer.from('\uFEFFprose\n', 'utf16le')),
    ]
    const plain = { history: '{"display":"x"}\n{"cut', rows: '[1,2]\n', blank: '\n \n', empty: '' }
    for (const [name, content] of Object.entries(plain)) write(join(root, `${name}.jsonl`), content)
    expect((await journal.sync(root)).warnings).toMatchObject(puzzles.map((path) => ({ kind: 'unrecognised', path })))
  })

  test.runIf(process.platform === 'linux')('names a file or folder whose name is not UTF-8', async () => {
    const [journal, root] = [await open(target()), scratch()]
    const inLatin = (name) => Buffer.concat([Buffer.from(`${root}/`), Buffer.from(name, 'latin1')])
    for (const name of ['café.jsonl', 'café.png']) fs.writeFileSync(inLatin(name), flat)
    mkdirSync(inLatin('é'))
    write(join(root, 'valid\uFFFD.jsonl'), flat)
    const { sources, warnings } = await journal.sync(root)
    expect(sources).toBe(1)
    expect(warnings.map(({ kind, path }) => `${kind} ${path}`).sort()).toEqual(
      ['caf\uFFFD.jsonl', '\uFFFD'].map((name) => `unreadable ${join(root, name)}`),
    )
  })

  test('an empty list syncs nothing', async () => {
    const { path, journal, save } = await syncedFolder(target())
    await save(jsonl([turn(1)]))
    appendFileSync(path, jsonl([turn(2)]))
    expect(await journal.sync([])).toMatchObject({ sources: 0, events: 0 })
  })

  test('boot replays a tail with no human turn, and finds new files', async () => {
    const place = target()
    const { root, path, journal, save } = await syncedFolder(place)
    await save(jsonl([turn(1)]))
    await journal.close()
    appendFileSync(path, jsonl([turn(2)]))
    write(transcriptPath(root, uuid(7)), jsonl([turn(3)]))
    expect(await texts((await open(place, { reconcile: false })).session(SESSION))).toEqual(['turn 1'])
    const booted = await open(place)
    expect(booted.boot).toMatchObject({ changed: 2, pending: 0 })
    expect(await texts(booted.session(SESSION))).toEqual(['turn 1', 'turn 2'])
  })

  test('what a boot has no time for goes on in the background, newest first', async () => {
    const place = target()
    const { root, journal, save } = await syncedFolder(place)
    await save('')
    await journal.close()
    for (const n of [1, 2, 3]) utimesSync(write(transcriptPath(root, uuid(n)), jsonl([turn(1)])), n, n)
    const booted = await open(place, { reconcile: { budgetMs: 0 } })
    expect(booted.boot.pending).toBe(3)
    await vi.waitUntil(() => booted.boot.pending === 0, { timeout: 20_000 })
    const { items } = await booted.events({ type: 'messages.appended' })
    expect(items.map(({ sessionId }) => sessionId)).toEqual([3, 2, 1].map(uuid))
  })
})
