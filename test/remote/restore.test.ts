import {
  appendFileSync,
  closeSync,
  existsSync,
  mkdirSync,
  openSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
} from 'node:fs'
import { dirname, join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { enterScratchHome } from '../../scripts/scratch-home.js'
import { AGENTS } from '../../src/agents/agents.js'
import { opencodeStorage } from '../../src/agents/opencode/storage.js'
import { filePayload, NO_PAYLOAD } from '../../src/log/event-row.js'
import { replay } from '../../src/recover.js'
import { createApp } from '../../src/server/create-app.js'
import { syncPart } from '../../src/sources/stores/documents/write-part.js'
import { sample as cline } from '../agents/cline/sample.js'
import { addTurn, saveFiles } from '../agents/sample.js'
import { SESSION, transcriptPath, turn, turns, uuid } from '../support/claude-code.js'
import { runCli } from '../support/cli.js'
import * as codex from '../support/codex.js'
import { engines } from '../support/engines.js'
import { logOf, machine, pull, syncAll } from '../support/machines.js'
import * as pi from '../support/pi.js'
import { jsonl, scratch, tree, write } from '../support/scratch.js'

const read = (path) => readFileSync(path, 'utf8')
const textsOf = async (journal, id = SESSION) => (await journal.session(id).transcript()).items.map(({ text }) => text)
const partings = async (journal) => (await journal.audit()).items.filter(({ kind }) => kind === 'source_diverged')

describe.each(engines)('on $name', (engine) => {
  /** A journal with a home of its own, which each of these calls enters. */
  async function computer(name, options?, home = scratch()) {
    enterScratchHome(home)
    process.env.SESSION_JOURNAL_HOST = options?.host ?? name
    const journal = await machine(engine, name, options && { target: options.target ?? engine.target() })
    const at = (call) => (argument?) => {
      enterScratchHome(home)
      return call(argument)
    }
    const sync = at(() => journal.sync(undefined, { discover: true }))
    const path = transcriptPath(join(home, '.claude'))
    return { journal, home, path, sync, restore: at((options) => journal.restore({ ids: [SESSION], ...options })) }
  }

  /** The desk has two messages, and the laptop has pulled them. */
  async function pair() {
    const [desk, laptop] = [await computer('desk'), await computer('laptop')]
    write(desk.path, jsonl(turns(1, 2)))
    await desk.sync()
    await pull(laptop.journal, desk.journal)
    async function goOn(one, path, records) {
      appendFileSync(path, jsonl(records))
      await one.sync()
      await syncAll(desk.journal, laptop.journal)
    }
    return { desk, laptop, goOn }
  }

  test("another machine's file is named with its machine, and is never missed, read or offloaded here", async () => {
    const { desk, laptop } = await pair()
    const { journal } = laptop
    appendFileSync(desk.path, jsonl([turn(3)]))
    expect(await journal.sync()).toMatchObject({ sources: 0, events: 0 })
    expect(await journal.offload({ olderThan: 0, yes: true })).toMatchObject({ removed: [], kept: [] })
    rmSync(desk.path)
    expect((await journal.sync()).missing).toBe(0)
    expect((await journal.health()).watermarks.sources).toMatchObject({ known: 0, missing: 0 })
    expect((await journal.audit()).status).toBe('ok')
    expect((await laptop.restore({ missing: true })).restored).toEqual([])
    const found = async (filters) => (await journal.sessions(filters)).items.flatMap(({ sources }) => sources)
    expect(await found({ machine: 'desk' })).toEqual([{ path: desk.path, machine: 'desk', missing: false }])
    expect([await found({ machine: 'laptop' }), await found({ missing: true })]).toEqual([[], []])
    await laptop.restore()
    expect(await found({ machine: 'laptop' })).toMatchObject([{ machine: 'desk' }, { machine: 'laptop' }])
    write(desk.path, '')
    expect((await journal.session(SESSION).purge()).remaining.files).toEqual([laptop.path])
  })

  test('the command and the server filter by machine', async () => {
    const [desk, target] = [await computer('desk'), engine.target()]
    write(desk.path, jsonl(turns(1, 2)))
    await desk.sync()
    const { journal } = await computer('laptop', { target })
    await pull(journal, desk.journal)
    const app = createApp(journal)
    const get = async (path) => (await app.request(`http://localhost/v1/${path}`)).json()
    const run = async (...args) => JSON.parse((await runCli([...args, '--json', '--journal', target])).stdout)
    for (const [name, count] of Object.entries({ desk: 1, laptop: 0 })) {
      const pages = [await get(`sessions?machine=${name}`), await run('list', '--machine', name)]
      expect(pages.map(({ items }) => items.length)).toEqual([count, count])
      const sums = [await get(`usage?machine=${name}`), await run('usage', '--machine', name)]
      expect(sums.map(({ total }) => total.outputTokens)).toEqual([5 * count, 5 * count])
    }
  })

  test('a session goes back and forth, and each restore extends the file that is there', async () => {
    const { desk, laptop, goOn } = await pair()
    for (const [round, one] of [laptop, desk, laptop, desk].entries()) {
      expect(await one.restore()).toMatchObject({ restored: [one.path], conflicts: [], warnings: [] })
      expect(read(one.path)).toBe(jsonl(turns(1, 2 + 2 * round)))
      await goOn(one, one.path, turns(3 + 2 * round, 4 + 2 * round))
    }
    for (const { journal } of [desk, laptop]) {
      expect(await textsOf(journal)).toEqual(Array.from({ length: 10 }, (_, n) => `turn ${n + 1}`))
      expect((await journal.usage()).total.outputTokens).toBe(25)
      expect((await journal.audit({ deep: true })).items.filter(({ kind }) => !/^hook/.test(kind))).toEqual([])
    }
  })

  test('a file that is open, or has lines that no sync has seen, is not extended', async () => {
    const { desk, laptop, goOn } = await pair()
    await laptop.restore()
    await goOn(laptop, laptop.path, turns(3, 4))
    const descriptor = openSync(desk.path, 'a')
    expect((await desk.restore()).warnings).toMatchObject([{ message: expect.stringMatching(/has it open/) }])
    closeSync(descriptor)
    const onProgress = () => read(desk.path).includes('mine') || appendFileSync(desk.path, jsonl([turn(3, 'mine')]))
    expect((await desk.restore({ onProgress })).warnings).toMatchObject([
      { message: expect.stringMatching(/changed during/) },
    ])
    expect((await desk.restore()).conflicts).toEqual([desk.path])
    expect(read(desk.path)).toBe(jsonl([...turns(1, 2), turn(3, 'mine')]))
  })

  test('if both went on, nothing is overwritten, every machine says so, and a person picks', async () => {
    const { desk, laptop, goOn } = await pair()
    await laptop.restore()
    appendFileSync(desk.path, jsonl([turn(3, 'at the desk', { uuid: uuid(30) })]))
    await desk.sync()
    await goOn(laptop, laptop.path, [turn(3, 'on the train')])
    const third = await computer('third')
    await pull(third.journal, desk.journal)
    const versions = [read(desk.path), read(laptop.path)]
    for (const one of [desk, laptop, third]) {
      expect(await one.restore({ force: true })).toMatchObject({ conflicts: [one.path] })
      expect(await partings(one.journal)).toMatchObject([{ sessionId: SESSION }])
      const copies = []
      for (const source of [1, 2]) copies.push(read((await one.restore({ source, to: scratch() })).restored[0]))
      expect(copies).toEqual(versions)
    }
    expect([read(desk.path), read(laptop.path)]).toEqual(versions)
    expect(versions).toContain(read(third.path))

    expect((await partings(desk.journal))[0].recommendation).toContain(`restore ${SESSION} --source 2 --force`)
    expect((await desk.restore({ source: 2, force: true })).restored).toEqual([desk.path])
    await syncAll(desk.journal, laptop.journal)
    expect([read(desk.path), await partings(desk.journal), await partings(laptop.journal)]).toEqual([
      versions[1],
      [],
      [],
    ])
    expect(read((await desk.restore({ source: 1, generation: 1, to: scratch() })).restored[0])).toBe(versions[0])
  })

  test('under another user name it goes where the map says, and comes back to its own folder', async () => {
    const { desk, laptop, goOn } = await pair()
    const sideFile = (path, name) => join(dirname(path), SESSION, 'tool-results', name)
    write(sideFile(desk.path, 'a.txt'), 'first')
    write(join(desk.home, '.claude/todos', `${SESSION}-agent.json`), '[1]')
    await goOn(desk, desk.path, [])
    const moved = join(laptop.home, '.claude/projects/-home-bob-shop', `${SESSION}.jsonl`)
    const report = await laptop.restore({ ids: undefined, all: true, map: { '/srv': '/home/bob' } })
    expect(report).toMatchObject({ warnings: [], sessions: [{ cwd: '/home/bob/shop' }] })
    expect(report.restored).toContain(moved)
    write(sideFile(moved, 'b.txt'), 'second')
    write(join(laptop.home, '.claude/todos', `${SESSION}-agent.json`), '[]')
    await goOn(laptop, moved, turns(3, 4))

    expect((await desk.restore()).warnings).toEqual([])
    expect(tree(join(desk.home, '.claude'))).toEqual({
      [`projects/-srv-shop/${SESSION}.jsonl`]: jsonl(turns(1, 4)),
      [`projects/-srv-shop/${SESSION}/tool-results/a.txt`]: 'first',
      [`projects/-srv-shop/${SESSION}/tool-results/b.txt`]: 'second',
      [`todos/${SESSION}-agent.json`]: '[]',
    })
    await goOn(desk, desk.path, turns(5, 6))
    expect(await laptop.restore()).toMatchObject({ restored: [moved], warnings: [] })
    expect(await textsOf(laptop.journal)).toHaveLength(6)
  })

  test("Codex's records have no ids, and what a map adds to them is not taken for going on", async () => {
    const [desk, laptop] = [await computer('desk'), await computer('laptop')]
    const [there, here] = [desk, laptop].map(({ home }) => codex.rollout(join(home, '.codex'), SESSION))
    const lines = (n, word, cwd) => {
      const [context, ...rest] = codex.turn(n, word)
      return jsonl(codex.timed([{ ...context, payload: { ...context.payload, cwd } }, ...rest], n))
    }
    async function goOn(one, path, text) {
      appendFileSync(path, text)
      await one.sync()
      await syncAll(desk.journal, laptop.journal)
    }
    const [out, back] = [{ map: { '/srv': '/home/bob' } }, { map: { '/home/bob': '/srv' } }]
    write(there, jsonl(codex.timed([codex.header(SESSION)])))
    await goOn(desk, there, lines(1, 'go', '/srv/shop'))
    await laptop.restore(out)
    await pull(desk.journal, laptop.journal)
    expect(await desk.restore()).toMatchObject({ restored: [], unchanged: [there] })
    await goOn(desk, there, lines(2, 'go', '/srv/shop'))
    expect(await partings(desk.journal)).toEqual([])
    expect(await laptop.restore(out)).toMatchObject({ restored: [here], warnings: [] })
    await goOn(laptop, here, lines(3, 'go', '/home/bob/shop'))
    expect(await desk.restore(back)).toMatchObject({ restored: [there], warnings: [] })
    await goOn(desk, there, lines(4, 'go', '/srv/shop'))
    for (const { journal } of [desk, laptop]) {
      expect(await textsOf(journal)).toEqual(Array(4).fill(['go?', 'go!']).flat())
      expect([(await journal.usage()).total, await partings(journal)]).toEqual([codex.usageOf(4), []])
    }
  })

  test('a Codex session that comes back works in the folder that it had here, with no map', async () => {
    const [desk, laptop] = [await computer('desk'), await computer('laptop')]
    const [there, here] = [desk, laptop].map(({ home }) => codex.rollout(join(home, '.codex'), SESSION))
    const [atDesk, onLaptop] = [scratch(), scratch()]
    const lastCwd = (path) =>
      JSON.parse(
        read(path)
          .match(/.*"turn_context".*/g)
          .at(-1),
      ).payload.cwd
    async function goOn(one, path, n, cwd) {
      const [context, ...rest] = codex.turn(n, 'go')
      appendFileSync(path, jsonl(codex.timed([{ ...context, payload: { ...context.payload, cwd } }, ...rest], n)))
      await one.sync()
      await syncAll(desk.journal, laptop.journal)
    }
    async function restoreWithout(folder, one, path) {
      rmSync(folder, { recursive: true })
      expect(await one.restore()).toMatchObject({ restored: [path], warnings: [] })
      expect(await one.restore()).toMatchObject({ unchanged: [path], warnings: [] })
      mkdirSync(folder)
    }
    const header = codex.header(SESSION)
    write(there, jsonl(codex.timed([{ ...header, payload: { ...header.payload, cwd: atDesk } }])))
    await goOn(desk, there, 1, atDesk)
    await laptop.restore({ map: { [atDesk]: onLaptop } })
    await goOn(laptop, here, 2, onLaptop)
    await restoreWithout(onLaptop, desk, there)
    expect(lastCwd(there)).toBe(atDesk)
    await goOn(desk, there, 3, atDesk)
    await restoreWithout(atDesk, laptop, here)
    expect(lastCwd(here)).toBe(onLaptop)

    // A folder that both machines have is where the person went.
    await goOn(laptop, here, 4, laptop.home)
    await desk.restore()
    expect(read(there)).toBe(read(here))
    expect([await textsOf(desk.journal), await partings(desk.journal)]).toEqual([
      Array(4).fill(['go?', 'go!']).flat(),
      [],
    ])
  })

  test("a project's memory follows the other machine's, unless it has changed here too", async () => {
    const { desk, laptop, goOn } = await pair()
    const memory = ({ path }) => join(dirname(path), 'memory/MEMORY.md')
    async function note(one, text) {
      write(memory(one), text)
      await goOn(one, one.path, [])
    }
    await note(desk, 'first')
    await laptop.restore()
    await note(laptop, 'second')
    expect(await desk.restore()).toMatchObject({ restored: [memory(desk)], warnings: [] })
    expect(read(memory(desk))).toBe('second')
    await note(desk, 'third')
    write(memory(laptop), 'not synced')
    expect(await laptop.restore({ force: true })).toMatchObject({ restored: [], warnings: [{ kind: 'skipped' }] })
    await note(laptop, 'mine')
    for (const one of [desk, laptop]) expect((await one.restore({ force: true })).restored).toEqual([])
    expect([read(memory(desk)), read(memory(laptop))]).toEqual(['third', 'mine'])
  })

  test("a new machine gets the whole session in each machine's project folder", async () => {
    const { desk, laptop, goOn } = await pair()
    const [moved] = (await laptop.restore({ map: { '/srv': '/home/bob' } })).restored
    await goOn(laptop, moved, turns(3, 4))
    const third = await computer('third')
    await pull(third.journal, desk.journal)
    const { restored, warnings } = await third.restore()
    expect([restored.map(read), warnings]).toEqual([Array(2).fill(jsonl(turns(1, 4))), []])
    expect((await third.restore()).restored).toEqual([])
  })

  test('the note of a move that Qwen Code got on another machine stays there', async () => {
    const [desk, laptop] = [await computer('desk'), await computer('laptop')]
    const record = { uuid: uuid(1), parentUuid: null, sessionId: SESSION, type: 'user', cwd: '/srv/shop' }
    const message = { role: 'user', parts: [{ text: 'hello' }] }
    write(join(desk.home, `.qwen/projects/-srv-shop/chats/${SESSION}.jsonl`), jsonl([{ ...record, message }]))
    await desk.sync()
    await pull(laptop.journal, desk.journal)
    expect((await laptop.restore({ map: { '/srv': '/home/bob' } })).restored).toHaveLength(2)
    await pull(desk.journal, laptop.journal)
    expect(await desk.restore()).toMatchObject({ restored: [], warnings: [] })
  })

  test("pi's first line keeps each machine's cwd", async () => {
    const [desk, laptop] = [await computer('desk'), await computer('laptop')]
    const said = (n) => pi.entry(n, 'message', { message: { role: 'user', content: `turn ${n}` } })
    const there = write(pi.sessionPath(join(desk.home, '.pi/agent')), jsonl([pi.header(), said(1)]))
    await desk.sync()
    await pull(laptop.journal, desk.journal)
    const [here] = (await laptop.restore({ ids: [pi.SESSION], map: { '/home/someone': '/home/bob' } })).restored
    appendFileSync(here, jsonl([said(2)]))
    await laptop.sync()
    await pull(desk.journal, laptop.journal)
    expect(await desk.restore({ ids: [pi.SESSION] })).toMatchObject({ restored: [there], warnings: [] })
    expect(read(there)).toBe(jsonl([pi.header(), said(1), said(2)]))
    expect(read(here)).toBe(jsonl([pi.header({ cwd: '/home/bob/shop' }), said(1), said(2)]))
    expect(await textsOf(desk.journal, pi.SESSION)).toEqual(['turn 1', 'turn 2'])
  })

  test('a recovered journal goes on with its files and documents under another name', async () => {
    const { desk, laptop } = await pair()
    saveFiles(desk.home, cline.files)
    await desk.sync()
    await pull(laptop.journal, desk.journal)
    const [backup, target] = [scratch(), engine.target()]
    await desk.journal.backup(backup)
    await replay([backup], { to: target })
    const recovered = await computer('recovered', { target, host: 'desk' }, desk.home)
    appendFileSync(desk.path, jsonl(turns(3, 4)))
    addTurn(desk.home, cline.turn)
    await recovered.sync()
    await pull(laptop.journal, recovered.journal)

    expect((await laptop.restore({ ids: undefined, all: true })).warnings).toEqual([])
    expect(read(laptop.path)).toBe(jsonl(turns(1, 4)))
    for (const text of cline.turn.texts) expect(Object.values(tree(laptop.home)).join()).toContain(text)
    expect((await laptop.journal.audit({ deep: true })).status).toBe('ok')
  })

  test('files that were numbered alike on two machines, and one that moved, stay apart', async () => {
    const { desk, laptop } = await pair()
    await laptop.restore()
    await syncAll(desk.journal, laptop.journal)
    const sideFile = (path, name) => join(dirname(path), SESSION, 'tool-results', name)
    write(sideFile(desk.path, 'a.txt'), 'of the desk')
    write(sideFile(laptop.path, 'b.txt'), 'of the laptop')
    for (const one of [desk, laptop]) await one.sync()
    await syncAll(desk.journal, laptop.journal)
    const moved = desk.path.replace('-srv-shop', '-srv-store')
    renameSync(dirname(desk.path), dirname(moved))
    appendFileSync(moved, jsonl([turn(3)]))
    await desk.sync()
    await pull(laptop.journal, desk.journal)

    const { sources } = await laptop.journal.session(SESSION).info()
    expect(sources.filter(({ machine }) => machine === 'desk').map(({ path }) => path)).toEqual([
      moved,
      sideFile(moved, 'a.txt'),
    ])
    for (const [one, path] of [
      [desk, moved],
      [laptop, laptop.path],
    ]) {
      expect((await one.restore()).warnings).toEqual([])
      expect(Object.values(tree(dirname(path))).sort()).toEqual(['of the desk', 'of the laptop', jsonl(turns(1, 3))])
    }
  })

  test('an erased text does not look like a change, and does not come back from a copy', async () => {
    const { desk, laptop, goOn } = await pair()
    await laptop.restore()
    await desk.journal.erase({ text: 'turn 1', yes: true })
    await goOn(laptop, laptop.path, turns(3, 4))
    expect([await partings(desk.journal), await partings(laptop.journal)]).toEqual([[], []])
    expect(await desk.restore()).toMatchObject({ restored: [desk.path], warnings: [] })
    expect(read(desk.path)).toBe(jsonl(turns(1, 4)).replace('turn 1', '******'))
    await goOn(desk, desk.path, turns(5, 6))
    for (const { journal } of [desk, laptop])
      expect(await textsOf(journal)).toEqual(['******', ...[2, 3, 4, 5, 6].map((n) => `turn ${n}`)])
  })

  test('a file that was cut short is extended from its own journal too', async () => {
    const { desk } = await pair()
    write(desk.path, jsonl([turn(1)]))
    expect((await desk.restore()).restored).toEqual([desk.path])
    expect([read(desk.path), (await desk.sync()).events]).toEqual([jsonl(turns(1, 2)), 0])
  })

  test('a document that both went on with is left as it is, and audit says so', async () => {
    const [desk, laptop] = [await computer('desk'), await computer('laptop')]
    const path = ({ home }) => join(home, '.hermes/sessions/session_a.json')
    async function save(one, ...texts) {
      const messages = texts.map((content) => ({ role: 'user', content }))
      write(path(one), JSON.stringify({ session_id: 'a', session_start: '2026-01-01T00:00:00', messages }))
      await one.sync()
    }
    await save(desk, 'one')
    await pull(laptop.journal, desk.journal)
    await laptop.restore({ ids: ['a'] })
    await save(desk, 'one', 'at the desk')
    await save(laptop, 'one', 'on the train')
    await syncAll(desk.journal, laptop.journal)
    for (const one of [desk, laptop]) {
      const before = read(path(one))
      expect(await one.restore({ ids: ['a'] })).toMatchObject({ restored: [], conflicts: [path(one)] })
      expect([read(path(one)), (await partings(one.journal)).length]).toEqual([before, 1])
    }
    const [, source] = /--source (\d+)/.exec((await partings(desk.journal))[0].recommendation)
    await desk.restore({ ids: ['a'], source: Number(source), force: true })
    expect(JSON.parse(read(path(desk)))).toEqual(JSON.parse(read(path(laptop))))
    expect(await partings(desk.journal)).toEqual([])
  })

  test("a session of many files is extended, and none of them leaves OpenCode's storage", async () => {
    const [desk, laptop] = [await computer('desk'), await computer('laptop')]
    const storage = ({ home }) => join(home, '.local/share/opencode/storage')
    const save = (one, name, value) => write(join(storage(one), `${name}.json`), JSON.stringify(value))
    async function say(one, n, more = {}) {
      save(one, 'session/p/ses_a', { id: 'ses_a', directory: '/srv/shop', time: { created: 1, updated: n } })
      save(one, `message/ses_a/msg_${n}`, { id: `msg_${n}`, sessionID: 'ses_a', role: 'user', time: { created: n } })
      save(one, `part/msg_${n}/prt_${n}`, { id: `prt_${n}`, type: 'text', text: `turn ${n}`, ...more })
      await one.sync()
      await syncAll(desk.journal, laptop.journal)
    }
    const contents = (one) => Object.entries(tree(storage(one))).map(([name, json]) => [name, JSON.parse(json)])
    await say(desk, 1)
    await laptop.restore({ ids: ['ses_a'] })
    await say(laptop, 2)
    expect((await desk.restore({ ids: ['ses_a'] })).warnings).toEqual([])
    expect(contents(desk)).toEqual(contents(laptop))

    const items = [
      { key: 'session', value: { id: 'ses_b' } },
      { key: 'file ../../../auth.json', value: {} },
    ]
    const { home } = laptop
    const location = { host: 'laptop', root: join(home, '.local/share/opencode'), path: 'storage/session/p/ses_b.json' }
    const store = { ...opencodeStorage, format: 'opencode' }
    await syncPart(
      { log: logOf(laptop.journal), store, location, signal: new AbortController().signal, onEvents() {} },
      { sessionId: 'ses_b', items },
    )
    await pull(desk.journal, laptop.journal)
    expect((await desk.restore({ ids: ['ses_b'] })).conflicts).toEqual([join(storage(desk), '../auth.json')])
    expect(existsSync(join(storage(desk), '../auth.json'))).toBe(false)
  })

  /** Has one journal claim files at any paths, and another restore them. */
  async function restoreClaimed(files, prepare = (_home) => {}, to?) {
    const [other, here] = [await computer('other'), await computer('here')]
    for (const [index, [format, root, path]] of files.entries()) {
      const [sessionId, meta] = [`s${index}`, { host: 'other', root }]
      const place = { source: 1, path, generation: 1, line: 1 }
      const payload = await filePayload(Buffer.from('{}\n'))
      await logOf(other.journal).submit({
        bytes: 0,
        async decide(commit) {
          const opened = { ...place, format, mode: 'bytes', keeps: 0 }
          const shared = { stream: sessionId, sessionId, meta }
          await commit.emit({ ...shared, type: 'source.opened', header: opened, payload: NO_PAYLOAD })
          await commit.emit({ ...shared, type: 'source.stored', header: { ...place, offset: 0 }, payload })
        },
      })
    }
    await pull(here.journal, other.journal)
    prepare(here.home)
    return { ...(await here.restore({ ids: undefined, all: true, force: true, to })), home: here.home }
  }

  test("a file from Windows, or from a home of another name, goes to the agent's folder here", async () => {
    const { home } = await restoreClaimed([
      ['claude-code', 'C:\\Users\\ada\\.claude\\projects', 'C--shop/a.jsonl'],
      ['claude-code', join(scratch(), 'projects/claude/projects/-srv-shop'), 'b.jsonl'],
      ['claude-code', join(scratch(), 'ada'), '.claude/projects/-srv-shop/c.jsonl'],
    ])
    const names = ['-srv-shop/b.jsonl', '-srv-shop/c.jsonl', 'C--shop/a.jsonl']
    expect(Object.keys(tree(home)).sort()).toEqual(names.map((name) => `.claude/projects/${name}`))
  })

  test("no path from another machine leads out of the agent's folder", async () => {
    const outside = scratch()
    const root = join(outside, 'ada/.claude/projects')
    const paths = ['../a.jsonl', 'x/../../a.jsonl', `${outside}/a.jsonl`, 'C:/a.jsonl', 'C:a.jsonl', '..\\a.jsonl']
    const files = [...paths, 'link/a.jsonl', ...(engine.name === 'sqlite' ? ['a\0.jsonl'] : [])].map((path) => [
      'claude-code',
      root,
      path,
    ])
    files.push(['claude-code', `${root}/..`, 'a.jsonl'], ['native', outside, 'a.jsonl'])
    const { home, restored, warnings } = await restoreClaimed(files, (home) => {
      mkdirSync(join(home, '.claude/projects'), { recursive: true })
      symlinkSync(outside, join(home, '.claude/projects/link'))
    })
    expect([restored, tree(outside), tree(home), warnings.length]).toEqual([[], {}, {}, files.length])
  })

  test('nor out of the folder that it is restored to', async () => {
    const around = scratch()
    const to = join(around, 'a/b')
    mkdirSync(to, { recursive: true })
    symlinkSync(around, join(to, 'link'))
    const files = ['../x', 'y/../../../x', 'link/x', '.'].map((path) => [
      'claude-code',
      '/home/ada/.claude/projects',
      path,
    ])
    const { restored, conflicts } = await restoreClaimed(files, undefined, to)
    expect([restored, conflicts.length, tree(around)]).toEqual([[], 4, {}])
  })

  test("no file from another machine becomes an agent's settings, hooks or credentials", async () => {
    const names = [
      'settings.json',
      'config.yaml',
      'hooks/a/handler.py',
      'plugin/a.js',
      'cron/jobs.json',
      '.env',
      'bin/rg',
      'main/agent/models.json',
    ]
    enterScratchHome(scratch())
    const files = AGENTS.flatMap(({ name, folders }) =>
      [folders()[0], dirname(folders()[0])].flatMap((root) => names.map((path) => [name, root, path])),
    )
    const { home } = await restoreClaimed(files)
    // This folder holds nothing but sessions, which may have any name.
    expect(Object.keys(tree(home)).filter((path) => !path.startsWith('.hermes/webui/sessions/'))).toEqual([])
  })
})
