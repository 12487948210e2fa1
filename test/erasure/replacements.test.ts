import { cpSync } from 'node:fs'
import { join } from 'node:path'
import { AIMessage } from '@langchain/core/messages'
import { MessagesAnnotation, START, StateGraph } from '@langchain/langgraph'
import { sql } from 'kysely'
import { describe, expect, test } from 'vitest'
import { core } from '../../projections/core.js'
import { findSession } from '../../projections/session-queries.js'
import { listWatermarks } from '../../projections/watermarks.js'
import { sessionStore } from '../../src/adapters/claude-agent-sdk/index.js'
import { checkpointer } from '../../src/adapters/langgraph/index.js'
import { applyMasks, finishErasures, planErasure } from '../../src/erasure/apply-masks.js'
import { eventAt } from '../../src/log/event-queries.js'
import { rowHash } from '../../src/log/event-row.js'
import { currentReplacement } from '../../src/log/replacements.js'
import { allSessions, everything } from '../support/answers.js'
import { SESSION, turn } from '../support/claude-code.js'
import * as codex from '../support/codex.js'
import { engines, open } from '../support/engines.js'
import { echo, echoed, MASK, mask, masksOf, never, openEraser, SECRET, traces } from '../support/masks.js'
import { image } from '../support/media.js'
import { code, say, states, texts } from '../support/messages.js'
import { jsonl, scratch, tree, write } from '../support/scratch.js'
import { syncedFolder } from '../support/synced.js'

const TIMED = { role: 'user', content: `No id has ${SECRET}`, timestamp: 1_767_225_600 }
const PICTURE = `${image('a')}${SECRET}AAAA`
const picture = (id) =>
  say(id, [
    { type: 'text', text: SECRET },
    { type: 'text', text: PICTURE },
  ])

async function fill(journal, id) {
  const session = journal.session(id)
  await session.update({ title: `On ${SECRET}`, addTags: [SECRET], metadata: { note: SECRET } })
  await session.append([say('a', `My pear is ${SECRET}`), TIMED, say('long', `${SECRET} plum `.repeat(6000))])
  await session.append({ role: 'user', content: `Taken back: ${SECRET}`, timestamp: 1_767_225_601 })
  await session.rewind({ from: (await session.transcript()).items.at(-1).id })
  for (const id of ['p1', 'p2']) await session.append(picture(id))
  await journal.route(`${id}:${SECRET}`).switchTo(id)
  const run = await session.startRun({ id: `run-${id}`, input: say('q', 'A question') })
  await Promise.all([run.write(SECRET), run.setPhase(SECRET), session.record('noted', { note: SECRET })])
  await run.fail(new Error(SECRET))
}

async function collect(items) {
  const all = []
  for await (const item of items) all.push(item)
  return all
}

/** Every kind of read, as text. */
async function reads(journal, last) {
  const sessions = await allSessions(journal)
  const all = { sessions, routes: await journal.routes(), runs: await journal.runs(), echo: await echoed(journal) }
  for (const { id } of sessions) {
    const session = journal.session(id)
    all[id] = [
      await session.transcript({ includeRewound: true }),
      await session.context({ as: 'anthropic' }),
      (await journal.events({ sessionId: id, type: 'messages.appended' })).items,
    ]
  }
  for (const { id } of all.runs.items) all[id] = await collect(journal.run(id).stream())
  const events = (await everything((page) => journal.events(page))).filter(({ position }) => position <= last)
  const followed = []
  for await (const event of journal.subscribe()) if (followed.push(event) === events.length) break
  const hits = (await journal.search('pear')).items.map(({ sessionId, messageId }) => [sessionId, messageId])
  return JSON.stringify({ ...all, events, followed, hits }, null, 1)
}

const lastOf = async (journal) => (await journal.events({ order: 'desc', limit: 1 })).items[0].position
const faults = async (journal) =>
  (await journal.audit({ deep: true })).items.filter(({ category }) => category !== 'note')

/** As one who can change the database behind its guard. */
function tamper(log, change) {
  const off =
    log.engine.dialect === 'sqlite'
      ? ['events_stay', 'events_are_only_erased'].map((name) => `drop trigger if exists ${name}`)
      : ['alter table events disable trigger user']
  return log.engine.write(async ({ db }) => {
    for (const statement of off) await sql.raw(statement).execute(db)
    await change(db)
  })
}

describe.each(engines)('replacements on $name', ({ name, target }) => {
  test('every read of every program gives what it gave before, but masked, and so does a rebuild', async () => {
    const place = target()
    const { journal, save } = await syncedFolder(place, { projections: [echo] })
    await save(jsonl([turn(1, `Synced pear ${SECRET}`), turn(2)]))
    await fill(journal, 'chat')
    const tenant = journal.forTenant('acme')
    await fill(tenant, 'theirs')
    await journal.route(`own:${SECRET}`).switchTo('theirs')
    const reader = await open(place, { readOnly: true, projections: [echo] })
    const last = await lastOf(journal)
    const all = async () => [await reads(journal, last), await reads(reader, last), await reads(tenant, last)]
    // From the second read on, the caches serve.
    await all()
    const before = await all()
    for (const text of before) expect(text).toContain(SECRET)
    const expected = before.map((text) => text.replaceAll(SECRET, MASK))

    expect((await mask(place)).done).toBe(true)
    expect(await traces(place)).toEqual([])
    expect(await all()).toEqual(expected)
    expect((await journal.search(SECRET)).items).toEqual([])
    const to = scratch()
    await journal.restore({ ids: [SESSION], to })
    expect(Object.values(tree(to))).toEqual([jsonl([turn(1, `Synced pear ${MASK}`), turn(2)])])
    await journal.rebuild()
    expect(await all()).toEqual(expected)
  })

  test('one session is folded again by itself, and verifies', async () => {
    const place = target()
    const journal = await open(place, { projections: [echo] })
    const session = journal.session('chat')
    await session.append([say('a', `Title from ${SECRET}`), TIMED])
    await session.update({ addTags: [SECRET], metadata: { note: SECRET } })
    const run = await session.startRun({ input: say('q') })
    await run.fail(new Error(SECRET))
    await journal.route('kept').switchTo('chat')
    const last = await lastOf(journal)
    const before = await reads(journal, last)
    await mask(place)
    expect([await traces(place), await reads(journal, last)]).toEqual([[], before.replaceAll(SECRET, MASK)])
    expect((await journal.search(SECRET)).items).toEqual([])
    expect((await journal.search('title')).items).toMatchObject([{ messageId: 'a' }])
    expect((await journal.audit({ deep: true })).items).toEqual([])
  })

  test("the adapters' caches, exports and a sink's waiting slices lose the text", async () => {
    const place = target()
    const delivered = []
    let isDown = true
    async function deliver(slice) {
      if (isDown) throw new Error(`Cannot take ${SECRET}`)
      delivered.push(slice)
    }
    const journal = await open(place, { sinks: [{ name: 'memory', settings: { rate: 60_000 }, deliver }] })
    const graph = new StateGraph(MessagesAnnotation)
      .addNode('model', () => ({ messages: [new AIMessage('Noted')] }))
      .addEdge(START, 'model')
      .compile({ checkpointer: checkpointer(journal) })
    const thread = { configurable: { thread_id: 'graph' } }
    await graph.invoke({ messages: [{ role: 'user', content: SECRET }] }, thread)
    const store = sessionStore(journal)
    await store.append({ projectKey: 'shop', sessionId: SESSION }, [turn(1, SECRET), turn(2)])
    await journal.outbox.drain()
    const all = async () => [
      JSON.stringify((await graph.getState(thread)).values),
      JSON.stringify(await store.listSessionSummaries('shop')),
      ...(await Promise.all(
        ['jsonl', 'markdown'].map(async (format) =>
          (await collect(journal.session(SESSION).export({ format }))).join(''),
        ),
      )),
    ]
    for (const text of await all()) expect(text).toContain(SECRET)

    isDown = false
    await mask(place)
    for (const text of await all())
      expect([text.includes(SECRET), text.replaceAll('\\', '').includes(MASK)]).toEqual([false, true])
    expect(await traces(place)).toEqual([])
    await journal.outbox.drain()
    expect([SECRET, MASK].map((text) => JSON.stringify(delivered).includes(text))).toEqual([false, true])
  })

  test('a damaged event fails the erasure, but not before the others have lost the text', async () => {
    const place = target()
    const journal = await open(place)
    for (const id of ['damaged', 'whole']) await journal.session(id).append(say('a', SECRET))
    await journal.search('indexed by now')
    const log = await openEraser(place)
    await planErasure(log, await masksOf(log), never)
    await tamper(log, (db) =>
      db
        .updateTable('events')
        .set({ payload: Buffer.from('rot') })
        .where('position', '=', 1)
        .execute(),
    )
    expect(await code(finishErasures(log, never))).toBe('journal_corrupt')
    expect([await texts(journal.session('whole')), await listWatermarks(log.db, 'erasure')]).toEqual([[MASK], []])
  })

  test('a repeat stays a repeat, in each form that the record has had, and a new message is stored as it is', async () => {
    const place = target()
    const journal = await open(place)
    const session = journal.session('chat')
    const records = [say('a', `${SECRET} and quokka`), TIMED, picture('p1'), say('p2', picture('').content.slice(1))]
    for (const record of records) await session.append(record)
    await session.append({ role: 'user', content: SECRET }, { idempotencyKey: 'once' })
    const { sequence } = await session.info()
    await mask(place)
    await mask(place, 'quokka')

    const forms = [say('a', `${MASK} and quokka`), say('a', `${MASK} and ******`)]
    for (const record of [...records, ...forms])
      expect([record.id, await session.append(record)]).toMatchObject([record.id, { appended: 0, sequence }])
    expect(await session.append({ role: 'user', content: SECRET }, { idempotencyKey: 'once' })).toMatchObject({
      appended: 0,
    })
    expect([await traces(place), await traces(place, 'quokka'), await faults(journal)]).toEqual([[], [], []])
    await session.append(picture('p3'), { expectedSequence: sequence })
    expect((await session.transcript()).items.at(-1).raw).toEqual(picture('p3'))
  })

  test('a message whose id comes from its text keeps it, and a rollback still finds it, before the erasure and after', async () => {
    const place = target()
    const journal = await open(place)
    const session = journal.session(SESSION)
    const back = codex.event('thread_rolled_back', { num_turns: 1 })
    const lines = [codex.header(SESSION), ...codex.turn(1, SECRET), ...codex.turn(2, 'two'), back]
    const root = scratch()
    const save = (lines) => journal.sync(write(codex.rollout(root, SESSION), jsonl(codex.timed(lines))))
    await save(lines)
    const before = JSON.stringify(await session.transcript({ includeRewound: true }))
    await mask(place)
    expect(JSON.stringify(await session.transcript({ includeRewound: true }))).toBe(before.replaceAll(SECRET, MASK))
    await save([...lines, ...codex.turn(3, 'three'), back])
    const rewound = ['two?', 'two!', 'three?', 'three!'].map((text) => `${text}:rewound`)
    expect(await states(session)).toEqual([`${MASK}?:active`, `${MASK}!:active`, ...rewound])
    expect(await traces(place)).toEqual([])
  })

  test.each([SECRET, MASK])('such a message is the same one in a later copy of its file that has %s', async (word) => {
    const place = target()
    const journal = await open(place)
    const session = journal.session(SESSION)
    const save = (...lines) =>
      journal.sync(write(codex.rollout(scratch(), SESSION), jsonl(codex.timed([codex.header(SESSION), ...lines]))))
    const ids = async () => (await session.transcript()).items.map(({ id }) => id)
    await save(...codex.turn(1, SECRET))
    const before = await ids()
    await mask(place)
    const back = codex.event('thread_rolled_back', { num_turns: 1 })
    await save(...codex.turn(1, word), ...codex.turn(2, 'two'), back)
    expect(await states(session)).toEqual([`${MASK}?:active`, `${MASK}!:active`, 'two?:rewound', 'two!:rewound'])
    expect([await ids(), await traces(place), await faults(journal)]).toEqual([before, [], []])
  })

  test('a purge takes the replacements too', async () => {
    const place = target()
    const journal = await open(place)
    for (const id of ['purged', 'pruned']) await journal.session(id).append(say('a', `${SECRET} quokka ${id}word`))
    await mask(place)
    await mask(place, 'quokka')
    await journal.session('purged').purge()
    expect([await traces(place, 'purgedword'), await texts(journal.session('pruned'))]).toEqual([
      [],
      [`${MASK} ****** prunedword`],
    ])
    await journal.prune({ olderThan: '0d', purge: true, yes: true })
    await journal.rebuild()
    expect([await traces(place, 'prunedword'), await faults(journal)]).toEqual([[], []])
  })

  test('a boot finishes a plan, also for a session that was purged since', async () => {
    const place = target()
    const first = await open(place)
    for (const id of ['chat', 'gone']) await first.session(id).append(say('a', SECRET))
    const log = await openEraser(place)
    await planErasure(log, await masksOf(log), never)
    await first.session('gone').purge()
    const journal = await open(place, { reconcile: false })
    expect([await texts(journal.session('chat')), await traces(place)]).toEqual([[MASK], []])
    expect([await listWatermarks(log.db, 'erasure'), await faults(journal)]).toEqual([[], []])
  })

  test('two erasures at once both hold', async () => {
    const place = target()
    const journal = await open(place, { projections: [echo] })
    for (let n = 0; n < 20; n++) await journal.session(`s${n % 3}`).append(say(`m${n}`, `${SECRET} quokka`))
    await Promise.all([mask(place), mask(place, 'quokka')])
    expect(new Set(await texts(journal.session('s1')))).toEqual(new Set([`${MASK} ******`]))
    await echoed(journal)
    expect([await traces(place), await traces(place, 'quokka'), await faults(journal)]).toEqual([[], [], []])
  })

  test.each(['sessions', 'search', 'Echo'])(
    'a rebuild of %s that has passed the text does not swap it in',
    async (projection) => {
      const place = target()
      const journal = await open(place, { projections: [echo] })
      await journal.session('chat').append(say('a', `pear ${SECRET}`))
      await journal.session('filler').append(say('b', '- '.repeat(600_000)))
      await journal.session('filler').append(say('c'))
      const stop = new AbortController()
      const onProgress = ({ done }) => done > 0 && stop.abort()
      expect(await code(journal.rebuild({ projections: [projection], signal: stop.signal, onProgress }))).toBe(
        'aborted',
      )
      await mask(place)
      expect(await traces(place)).toEqual([])
      await journal.rebuild({ projections: [projection] })
      await echoed(journal)
      expect([await traces(place), (await journal.search(SECRET)).items, await faults(journal)]).toEqual([[], [], []])
    },
  )

  test('a page that a rebuild read before an erasure is not folded after it', async () => {
    const place = target()
    await (await open(place)).session('chat').append(say('a', `${SECRET} quokka`))
    const log = await openEraser(place)
    for (const text of [SECRET, 'quokka']) {
      const write = log.engine.write.bind(log.engine)
      let writes = 0
      // The first begins the rebuild, and the second folds its page.
      log.engine.write = async (work, options) => {
        if (++writes === 2) await mask(place, text)
        return write(work, options)
      }
      await log.projector.rebuild(core)
      log.engine.write = write
      expect((await findSession(log.db, 'chat')).title).toBe(`${MASK} ${text === SECRET ? 'quokka' : '******'}`)
    }
  })

  test('it races rebuilds and appends', async () => {
    const place = target()
    const journal = await open(place, { projections: [echo] })
    await Promise.all(
      Array.from({ length: 600 }, (_, n) =>
        journal.session(`s${n % 4}`).append(say(`m${n}`, n % 20 === 0 ? SECRET : 'pear')),
      ),
    )
    let isErasing = true
    const erased = mask(place).finally(() => (isErasing = false))
    for (let n = 0; isErasing; n++)
      await Promise.all([journal.rebuild(), journal.session('s0').append(say(`late${n}`))])
    await erased
    await echoed(journal)
    await (await open(place)).close()
    expect([await traces(place), (await journal.search(SECRET)).items, await faults(journal)]).toEqual([[], [], []])
  })

  test('a mask that would wreck an event is refused, and nothing is written', async () => {
    const place = target()
    const journal = await open(place)
    await journal.session('chat').append(say('a', SECRET))
    const log = await openEraser(place)
    const [{ position }] = await masksOf(log)
    for (const span of [
      [0, 3],
      [5, 5000],
    ]) {
      const error = await applyMasks(log, [{ position, spans: [span] }], never).catch((error) => error)
      expect([error.code, error.cause, await lastOf(journal)]).toEqual(['invalid_input', undefined, position])
    }
  })

  test('the database lets a row give up its payload only to a replacement that names it', async () => {
    const place = target()
    const journal = await open(place)
    for (const text of [SECRET, 'other-words']) await journal.session('chat').append(say(text[0], text))
    await mask(place)
    const log = await openEraser(place)
    const replacement = await currentReplacement(log.db, 1)
    const update = (position, values, insert?) =>
      log.engine.write(async (transaction) => {
        if (insert) await transaction.db.insertInto('events').values(insert).execute()
        await transaction.db.updateTable('events').set(values).where('position', '=', position).execute()
      })
    const blank = { codec: 'replaced', payload: Buffer.alloc(0) }
    for (const attempt of [
      () => update(2, blank),
      () => update(2, blank, { ...replacement, position: 100, stream: '$replaced/2' }),
      () => update(replacement.position, blank),
      () => update(1, { codec: 'plain', payload: replacement.payload }),
      () => update(1, { ...blank, payload: replacement.payload }),
      () => update(1, { ...blank, recordedAt: 0 }),
      () => update(1, { ...blank, codec: 'erased' }),
    ])
      await expect(attempt()).rejects.toThrow(/immutable/)
    expect(await texts(journal.session('chat'))).toEqual([MASK, 'other-words'])
  })

  test.each([
    ['is missing', 1, (db, { position }) => db.deleteFrom('events').where('position', '=', position).execute()],
    [
      'has other bytes',
      1,
      (db, { position, payload }) =>
        db
          .updateTable('events')
          .set({ payload: Buffer.from(String(payload).replace('*', 'x')) })
          .where('position', '=', position)
          .execute(),
    ],
    [
      'names another event',
      1,
      (db, row) => {
        const header = JSON.stringify({ position: 1, hash: row.hash })
        return db
          .updateTable('events')
          .set({ header, hash: rowHash({ ...row, header }) })
          .where('position', '=', row.position)
          .execute()
      },
    ],
    [
      'left the text in place',
      0,
      (db, _, { codec, payload }) =>
        db.updateTable('events').set({ codec, payload }).where('position', '=', 1).execute(),
    ],
  ])('a deep audit notices a replacement that %s', async (_, failsReads, change) => {
    const place = target()
    const journal = await open(place)
    await journal.session('chat').append(say('a', SECRET))
    const log = await openEraser(place)
    const original = await eventAt(log.db, 1)
    await mask(place)
    await journal.session('other').append(say('b'))
    const replacement = await currentReplacement(log.db, 1)
    await tamper(log, (db) => change(db, replacement, original))
    expect(await faults(journal)).toContainEqual(expect.objectContaining({ kind: 'damaged_event', sessionId: 'chat' }))
    expect(await code(journal.session('chat').transcript())).toBe(failsReads ? 'journal_corrupt' : undefined)
  })

  test.runIf(name === 'sqlite')('rows of format 1 are replaced alike, and keep their ids and hashes', async () => {
    const place = join(scratch(), 'journal.db')
    cpSync('test/fixtures/format-1/journal.db', place)
    const journal = await open(place, { reconcile: false, projections: [echo] })
    const last = await lastOf(journal)
    const events = async () => JSON.stringify((await everything((page) => journal.events(page))).slice(0, last))
    const [before, found] = [await events(), await faults(journal)]
    expect(before).toContain('Count the')
    await mask(place, 'Count the')
    await echoed(journal)
    expect(await events()).toBe(before.replaceAll('Count the', '*********'))
    expect([await traces(place, 'Count the'), await faults(journal)]).toEqual([[], found])
  })
})
