import { execFile } from 'node:child_process'
import { join } from 'node:path'
import { fileURLToPath, pathToFileURL } from 'node:url'
import { buildSync } from 'esbuild'
import { sql } from 'kysely'
import { describe, expect, inject, onTestFinished, test, vi } from 'vitest'
import { core } from '../../projections/core.js'
import { search } from '../../projections/search.js'
import { hermesWebui } from '../../src/agents/hermes-webui/agent.js'
import { openEngine } from '../../src/engines/open-engine.js'
import { formatsWith } from '../../src/formats/formats.js'
import { Journal } from '../../src/journal.js'
import { Commit } from '../../src/log/commit.js'
import { Log } from '../../src/log/log.js'
import { finishMerges } from '../../src/log/merges.js'
import { findMark } from '../../src/log/projection-mark.js'
import { DEFAULT_LIMITS } from '../../src/model/limits.js'
import { configureSink } from '../../src/outbox/configured-sinks.js'
import { Outbox } from '../../src/outbox/outbox.js'
import { boot } from '../../src/recovery/boot.js'
import { refold } from '../../src/recovery/refold.js'
import { takeIn } from '../../src/remote/take-in.js'
import { RunKeeper } from '../../src/sessions/runs/run-keeper.js'
import { Sources } from '../../src/sources/sources.js'
import { engines } from '../support/engines.js'
import { webuiSession } from '../support/hermes.js'
import { code } from '../support/messages.js'
import { acme } from '../support/raised-reader.js'
import { jsonl, scratch, write } from '../support/scratch.js'

const ACME = { format: 'acme' }
const said = (at, say) => ({ acme: 1, at, say })
const noted = (at, note) => ({ acme: 1, at, note })
const shown = async (session) => (await session.transcript()).items.map(({ text }) => text)
const context = async (session) => (await session.context()).map(({ text }) => text)
const found = async (journal, word) => (await journal.search(word)).items.map(({ sessionId }) => sessionId).sort()

/** A journal with a reader of this version. It has no boot, so a test says when the refold runs. */
async function openWith(
  target,
  version,
  { readOnly = false, onRead = undefined, others = [], agents = [], ...reader } = {},
) {
  const options = { readOnly, create: !readOnly, limits: DEFAULT_LIMITS, lockWaitMs: DEFAULT_LIMITS.lockWaitMs }
  const formats = formatsWith([{ ...acme(version, onRead), ...reader }, ...others, ...agents])
  const log = await Log.open(await openEngine(target, options), { ...options, formats })
  onTestFinished(() => log.close())
  log.followers.add(search)
  if (!readOnly) await log.followers.feedAll()
  const parts = { runs: new RunKeeper(log), sources: new Sources(log, agents), outbox: new Outbox(log, []) }
  const journal = new Journal(log, parts, undefined)
  return Object.assign(journal, {
    log,
    refold: (signal = log.signal()) => refold(log, signal),
    runBoot: (budgetMs, reconcile = true) => boot(log, parts, { budgetMs, reconcile }),
    refolds: async () => (await journal.health()).watermarks.projections.filter(({ name }) => name.includes('refold')),
    findings: async () => (await journal.audit({ deep: true })).items.map(({ kind }) => kind),
  })
}

/** Writes with the old reader. */
async function written(target, fill) {
  const old = await openWith(target, 1)
  await fill(old)
  await old.close()
  return target
}

/** More events than one page of a refold. */
const appendMany = (session, count = 1100) =>
  Promise.all(Array.from({ length: count }, (_, at) => session.append(said(at, `m${at}`), ACME)))

/** Stops the refold once a record is read, before its page is committed. */
async function openStoppingAt(target, say) {
  const stop = new AbortController()
  const journal = await openWith(target, 2, { onRead: (record) => record.say === say && stop.abort() })
  expect(await code(journal.refold(stop.signal))).toBe('aborted')
  return journal
}

const internals = join(inject('dist'), `refold-${process.pid}.js`)
buildSync({
  stdin: {
    contents: ['formats/formats', 'engines/open-engine', 'model/limits', 'log/log', 'recovery/refold']
      .map((module) => `export * from './${module}.ts'`)
      .join('\n'),
    resolveDir: fileURLToPath(new URL('../../src', import.meta.url)),
  },
  outfile: internals,
  bundle: true,
  format: 'esm',
  platform: 'node',
  packages: 'external',
})

function refoldInChild(job) {
  const program = fileURLToPath(new URL('../crash/programs/refold.js', import.meta.url))
  return new Promise((resolve) => {
    const child = execFile(process.execPath, [program, pathToFileURL(internals).href], (error, stdout, stderr) =>
      resolve({ signal: error?.signal, failed: error !== null, output: stdout + stderr }),
    )
    child.stdin.end(JSON.stringify(job))
  })
}

describe.each(engines)('a raised reader on $name', ({ target }) => {
  test('reads its own sessions again, and passes the others without a query for each', async () => {
    const file = write(join(scratch(), 'chat.jsonl'), jsonl([said(1, 'filed')]))
    const place = await written(target(), async (old) => {
      await Promise.all(
        Array.from({ length: 100 }, (_, n) => old.session(`s${n}`).append({ role: 'user', content: 'sent' })),
      )
      await old.sync([{ path: file, sessionId: 's50-file', format: 'acme' }])
      await old.log.followers.feedAll()
    })
    const read = new Set()
    const journal = await openWith(place, 2, { onRead: ({ say }) => read.add(say) })
    const queries = vi.spyOn(journal.log.db, 'selectFrom')
    await journal.refold()
    expect(queries.mock.calls.length).toBeLessThan(100)
    expect([...read]).toEqual(['filed'])
    expect(await journal.refolds()).toEqual([])
  })

  test('passes over a damaged session with a warning, and does the others', async () => {
    const place = await written(target(), async (old) => {
      for (const id of ['a', 'b']) await old.session(id).append([said(1, 'one'), noted(2, 'walrus')], ACME)
      await old.log.followers.feedAll()
      await old.log.engine.write(async ({ db }) => {
        const onTable = old.log.engine.dialect === 'postgres' ? sql`on events` : sql``
        await sql`drop trigger events_are_only_erased ${onTable}`.execute(db)
        await db
          .updateTable('events')
          .set({ payload: Buffer.from('{}') })
          .where('stream', '=', 'a')
          .execute()
      })
    })
    const journal = await openWith(place, 2)
    expect(await journal.refold()).toMatchObject([{ kind: 'failed', message: expect.stringContaining('"a"') }])
    expect([await journal.refolds(), await found(journal, 'walrus')]).toEqual([[], ['b']])
  })

  test('is not waited for by a boot that reconciles nothing, and is finished by a sync', async () => {
    const journal = await openWith(await written(target(), (old) => appendMany(old.session('chat'))), 2)
    await journal.runBoot(60_000, false)
    expect(await journal.refolds()).not.toEqual([])
    await journal.sync()
    expect(await journal.refolds()).toEqual([])
  })

  test("still knows a document's messages when they are saved anew, so a rewind of them stands", async () => {
    const [place, root] = [target(), scratch()]
    const save = (texts, more?) => {
      const messages = texts.map((content, at) => ({ role: 'user', content, timestamp: 1_780_000_000 + at, ...more }))
      write(join(root, 'sessions/web.json'), JSON.stringify(webuiSession(messages)))
    }
    const old = await openWith(place, 1, { agents: [hermesWebui] })
    save(['one', 'two', 'three'])
    await old.sync(root)
    await old.session('web').rewind({ from: (await old.session('web').transcript()).items[1].id })
    await old.close()

    const read = (record, state) => hermesWebui.read({ ...record, content: record.content?.toUpperCase() }, state)
    const journal = await openWith(place, 1, { agents: [{ ...hermesWebui, version: 2, read }] })
    save(['one', 'two', 'three', 'four'], { seen: true })
    await journal.sync()
    expect(await shown(journal.session('web'))).toEqual(['ONE', 'FOUR'])
  })

  test('refolds the sessions that hold its records in any wrapping, and reads no record of the others', async () => {
    const otherRead = vi.fn(({ text }) => ({ message: { role: 'user', parts: [{ type: 'text', text }] } }))
    const others = [{ name: 'other', recognises: () => false, read: otherRead }]
    const place = target()
    const old = await openWith(place, 1, { others })
    await old.session('own').append([said(1, 'one'), noted(2, 'walrus')], ACME)
    await old.session('own').fork({ id: 'fork' })
    await old.session('mixed').append({ role: 'user', content: 'native' })
    await old.session('mixed').append(noted(3, 'walrus'), ACME)
    const exported = (await old.session('own').export({ format: 'jsonl' }).toArray()).join('')
    await old.sync({ path: write(join(scratch(), 'copy.jsonl'), exported), sessionId: 'exported' })
    await old.session('unrelated').append({ text: 'walrus' }, { format: 'other' })
    await old.session('unrelated').fork({ id: 'unrelated-fork' })
    expect((await findMark(old.log.db, 'projection', core)).detail).toEqual({
      version: core.version + 4,
      parts: core.raisedParts,
      readers: { 'ai-sdk': 3, native: 3 },
    })
    await old.close()

    otherRead.mockClear()
    const onRead = vi.fn()
    const journal = await openWith(place, 2, { others, onRead })
    expect(onRead).not.toHaveBeenCalled()
    expect(await journal.refolds()).toMatchObject([{ name: 'core (refold)' }, { name: 'search (refold)' }])
    expect((await journal.runBoot(60_000)).warnings).toEqual([])
    expect(otherRead).not.toHaveBeenCalled()

    expect(await journal.refolds()).toEqual([])
    expect(await shown(journal.session('own'))).toEqual(['ONE', 'WALRUS'])
    expect(await shown(journal.session('mixed'))).toEqual(['native', 'WALRUS'])
    for (const id of ['fork', 'exported']) expect(await shown(journal.session(id))).toEqual(['ONE'])
    expect(await found(journal, 'walrus')).toEqual(['mixed', 'own', 'unrelated', 'unrelated-fork'])
    expect(await journal.findings()).toEqual([])
    expect(await code(openWith(place, 1, { others }))).toBe('journal_too_new')
  })

  test('leaves the old rows in use meanwhile, for readers, writers and the audit', async () => {
    const place = await written(target(), (old) =>
      old
        .session('chat')
        .append([said(1, 'one'), { acme: 1, at: 2, aside: 'psst' }, said(3, 'two'), noted(4, 'n')], ACME),
    )
    const reader = await openWith(place, 2, { readOnly: true })
    expect(await shown(reader.session('chat'))).toEqual(['ONE', 'TWO'])
    expect(await reader.refolds()).toHaveLength(2)

    const old = await openWith(place, 1)
    const journal = await openWith(place, 2)
    expect(await code(old.session('chat').append(said(5, 'late'), ACME))).toBe('journal_too_new')
    const chat = journal.session('chat')
    await chat.rewind({ from: (await chat.transcript()).items[1].id, append: said(6, 'three'), ...ACME })
    const { status, items } = await journal.audit({ deep: true })
    expect([status, [...new Set(items.map(({ kind }) => kind))]]).toEqual(['ok', ['projection_unverified']])

    await journal.refold()
    expect(await shown(reader.session('chat'))).toEqual(['ONE', 'THREE'])
    expect(await journal.findings()).toEqual([])
  })

  test('gives the rows of a replay: routes, runs, receipts, files, and privacy as the parent had it then', async () => {
    const place = await written(target(), async (old) => {
      await old.session('parent').create()
      const child = old.session('child')
      await child.create({ parent: { id: 'parent', relation: 'subagent' } })
      await child.append(said(1, 'open'), ACME)
      await old.session('parent').update({ private: true })
      await child.append(said(2, 'secret'), { ...ACME, idempotencyKey: 'once' })
      await child.update({}, { idempotencyKey: 'nothing' })
      await old.session('parent').update({ private: false })
      await child.append(noted(3, 'open again'), ACME)
      await (await child.startRun()).finish([], { usage: { inputTokens: 1, outputTokens: 2 } })
      await old.route('left').switchTo('child')
      await old.route('left').switchTo('parent')
      await old.session('routed').append(noted(1, 'here'), ACME)
      await old.route('kept').switchTo('routed')
      const path = write(join(scratch(), 'file.jsonl'), jsonl([{ role: 'user', content: 'from a file' }]))
      await old.sync({ path, sessionId: 'routed' })
    })
    const journal = await openWith(place, 2)
    await journal.refold()
    const rows = await journal.log.db
      .selectFrom('transcript')
      .select('born')
      .where('sessionId', '=', 'child')
      .orderBy('ordinal')
      .execute()
    expect(rows.map(({ born }) => born !== null)).toEqual([true, false, true])
    expect(await journal.findings()).toEqual([])
  })

  test('folds what is appended between reading the last page and the swap', async () => {
    const place = await written(target(), (old) => old.session('chat').append(said(1, 'one'), ACME))
    const journal = await openWith(place, 2)
    const { engine } = journal.log
    const commit = engine.write.bind(engine)
    vi.spyOn(engine, 'write').mockImplementationOnce(async (...given) => {
      await journal.session('chat').append(said(2, 'two'), ACME)
      return commit(...given)
    })
    await journal.refold()
    expect(await shown(journal.session('chat'))).toEqual(['ONE', 'TWO'])
    expect(await journal.findings()).toEqual([])
  })

  test('gives a purged session nothing back from a page that was read before the purge', async () => {
    const place = await written(target(), (old) => old.session('chat').append(said(1, 'secret'), ACME))
    const [journal, other] = [await openWith(place, 2), await openWith(place, 2)]
    const { engine, db } = journal.log
    const commit = engine.write.bind(engine)
    const committed = []
    vi.spyOn(engine, 'write').mockImplementationOnce(async (...given) => {
      await other.session('chat').purge()
      await commit(...given)
      const staged = (await engine.tableNames(db)).filter((name) => name === 'refold_sessions')
      for (const name of ['sessions', ...staged])
        committed.push(...(await db.selectFrom(name).select('title').execute()))
    })
    await journal.refold()
    expect(committed).toEqual([{ title: null }])
    expect(await journal.findings()).toEqual([])
  })

  test('a purge also clears the rows that a stopped refold has gathered', async () => {
    const journal = await openStoppingAt(await written(target(), (old) => appendMany(old.session('chat'))), 'm0')
    const staged = () => journal.log.db.selectFrom('refold_sessions').select('title').execute()
    expect(await staged()).toEqual([{ title: JSON.stringify('M0') }])
    await journal.session('chat').purge()
    expect(await staged()).toEqual([])
    await journal.refold()
    expect(await journal.findings()).toEqual([])
  })

  test('goes on after a kill from the page that it had reached', async () => {
    const place = await written(target(), async (old) => {
      await old.session('a').append(said(1, 'first'), ACME)
      await appendMany(old.session('b'))
    })
    expect(await refoldInChild({ target: place, dieAt: 'm700' })).toMatchObject({ signal: 'SIGKILL', output: 'dying' })
    const read = []
    const journal = await openWith(place, 2, { onRead: ({ say }) => read.push(say) })
    await journal.refold()
    expect(read[0]).toBe('m500')
    expect(await shown(journal.session('b'))).toHaveLength(1100)
    expect(await journal.findings()).toEqual([])
  })

  test('two processes refold at once while a third appends', async () => {
    const place = await written(target(), async (old) => {
      for (const id of ['a', 'b', 'c']) await appendMany(old.session(id), 600)
    })
    const journal = await openWith(place, 2)
    let isOver = false
    const children = Promise.all([1, 2].map(() => refoldInChild({ target: place }))).finally(() => {
      isOver = true
    })
    let appended = 0
    for (; !isOver; appended++) await journal.session('b').append(noted(1000 + appended, 'meanwhile'), ACME)
    expect(await children).toMatchObject([1, 2].map(() => ({ failed: false, output: '' })))
    expect(await journal.refolds()).toEqual([])
    expect(await shown(journal.session('b'))).toHaveLength(600 + appended)
    await journal.log.followers.feedAll()
    expect(await journal.findings()).toEqual([])
  })

  test('a step that another process has taken meanwhile is not taken again', async () => {
    const place = await written(target(), (old) => appendMany(old.session('chat')))
    const journal = await openStoppingAt(place, 'm0')
    const { engine } = journal.log
    const commit = engine.write.bind(engine)
    vi.spyOn(engine, 'write').mockImplementationOnce(async (...given) => {
      await (await openWith(place, 2)).refold()
      return commit(...given)
    })
    await journal.refold()
    expect(await journal.findings()).toEqual([])
  })

  test('a fork whose parent is refolded under it starts again', async () => {
    const records = [noted(1, 'note'), said(2, 'one'), said(3, 'two')]
    const journal = await openWith(await written(target(), (old) => old.session('chat').append(records, ACME)), 2)
    const task = journal.log.task.bind(journal.log)
    vi.spyOn(journal.log, 'task').mockImplementationOnce((...given) => journal.refold().then(() => task(...given)))
    await journal.session('chat').fork({ id: 'fork' })
    expect(await shown(journal.session('fork'))).toEqual(['NOTE', 'ONE', 'TWO'])
  })

  describe.each([
    ['with their places', false],
    ['by version 0.1, without places', true],
  ])('rewinds and compactions of messages without ids, written %s', (_, withoutPlaces) => {
    async function edited() {
      const emit = Commit.prototype.emit
      const spy = vi.spyOn(Commit.prototype, 'emit').mockImplementation(function (draft) {
        return emit.call(this, withoutPlaces ? { ...draft, meta: undefined } : draft)
      })
      return written(target(), async (old) => {
        const chat = old.session('chat')
        await chat.append([noted(0, 'note'), said(1, 'one'), said(2, 'two'), said(3, 'three'), said(4, 'four')], ACME)
        const [, two, three] = (await chat.transcript()).items
        await chat.rewind({ from: three.id })
        // The same record again takes the rewound message's key.
        await chat.append(said(3, 'three'), ACME)
        await chat.compact({ summary: 'summary', keepFrom: two.id })
        expect(await context(chat)).toEqual(['summary', 'two', 'three'])
      }).finally(() => spy.mockRestore())
    }

    test.each([
      ['a refold and a later rebuild', ['refold', 'rebuild']],
      ['a rebuild that comes first', ['rebuild', 'refold']],
    ])('stand through %s', async (_, steps) => {
      const journal = await openWith(await edited(), 2)
      for (const step of steps) {
        await journal[step]()
        expect(await shown(journal.session('chat'))).toEqual(['NOTE', 'ONE', 'summary', 'TWO', 'THREE'])
        expect(await context(journal.session('chat'))).toEqual(['summary', 'TWO', 'THREE'])
      }
      expect((await journal.events({ type: 'journal.places_pinned' })).items).toHaveLength(withoutPlaces ? 1 : 0)
      expect(await journal.refolds()).toEqual([])
    })

    test('stand on a machine that pulls them', async () => {
      const [desk, laptop] = [await openWith(await edited(), 2), await openWith(target(), 2)]
      await desk.refold()
      await laptop.session('other').append([said(1, 'first here')], ACME)
      const rows = await desk.log.db.selectFrom('events').selectAll().orderBy('position').execute()
      await takeIn(laptop.log, rows, { name: 'desk', machine: 'desk', originAt: async (at) => rows[at - 1] })
      await finishMerges(laptop.log)
      expect(await context(laptop.session('chat'))).toEqual(['summary', 'TWO', 'THREE'])
      expect(await shown(laptop.session('chat'))).toEqual(await shown(desk.session('chat')))
    })
  })

  test('a sink gets past a record that is no longer a message, before the refold and after it', async () => {
    const records = [said(1, 'one'), { acme: 1, at: 2, aside: 'psst' }]
    const journal = await openWith(await written(target(), (old) => old.session('chat').append(records, ACME)), 2)
    const sent = []
    const outbox = new Outbox(journal.log, [
      configureSink({ name: 'memory', deliver: async ({ content }) => void sent.push(content) }),
    ])
    expect(await outbox.drain()).toMatchObject([{ delivered: 1, waiting: { messages: 0 } }])
    await journal.refold()
    expect(await outbox.drain()).toMatchObject([{ delivered: 0 }])
    expect(sent).toEqual([expect.stringContaining('ONE')])
    expect((await journal.events({ type: 'sink.cut' })).items).toHaveLength(1)
  })

  test('a rewind from a record that is no longer a message takes back those after it', async () => {
    const place = await written(target(), async (old) => {
      const chat = old.session('chat')
      await chat.append([said(1, 'one'), { acme: 1, at: 2, aside: 'psst' }, said(3, 'two')], ACME)
      await chat.rewind({ from: (await chat.transcript()).items[1].id })
    })
    const journal = await openWith(place, 2)
    await journal.refold()
    expect(await shown(journal.session('chat'))).toEqual(['ONE'])
  })

  test('rebuild takes the name core, those of its parts, and those of their tables', async () => {
    const journal = await openWith(target(), 1)
    for (const name of ['core', 'sinks', 'metadata'])
      expect((await journal.rebuild({ projections: [name] })).projections).toEqual(core.tables.map(({ name }) => name))
  })
})
