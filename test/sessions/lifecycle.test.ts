import { appendFileSync, rmSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { SESSION, turn, turns } from '../support/claude-code.js'
import { engines, open } from '../support/engines.js'
import { code, say, states, texts } from '../support/messages.js'
import { jsonl, write } from '../support/scratch.js'
import { syncedFolder } from '../support/synced.js'

const types = async (journal, sessionId) => (await journal.events({ sessionId })).items.map(({ type }) => type)
const ids = (page) => page.items.map(({ id }) => id)

describe.each(engines)('the lifecycle on $name', ({ target }) => {
  test('each step is one event, and a repeat is none', async () => {
    const journal = await open(target())
    const session = journal.session('chat')
    const twice = async (call) => expect((await call()).sequence).toBe((await call()).sequence)
    await twice(() => session.create({ title: 'Mine', parent: { id: 'p', relation: 'continuation' } }))
    await twice(() => session.update({ pinned: true }))
    for (const step of ['end', 'archive', 'delete', 'undelete', 'unarchive']) await twice(() => session[step]())
    const expected = ['created', 'updated', 'ended', 'archived', 'deleted', 'undeleted', 'unarchived']
    expect(await types(journal, 'chat')).toEqual(expected.map((step) => `session.${step}`))
    expect(await session.info()).toMatchObject({ pinned: true, parent: { id: 'p', relation: 'continuation' } })
    expect(await code(session.create({ title: 'Theirs' }))).toBe('session_exists')
    expect(await code(session.archive({ expectedSequence: 1 }))).toBe('sequence_conflict')
  })

  test('bad input changes nothing', async () => {
    const journal = await open(target())
    const session = journal.session('chat')
    await session.append(say('m1'))
    const calls = [
      session.update({ addTags: 'a' }),
      session.update({ metadata: { n: 1n } }),
      session.rewind({}),
      session.rewind({ from: 'm1', append: [7] }),
      session.compact({ summary: '' }),
      session.fork({ id: 'a\n' }),
      session.record('session.purged', {}),
      session.acquireLease({ ttlMs: 0 }),
      journal.prune({ olderThan: '30', yes: true }),
      journal.session('x').create({ parent: { id: 'chat', relation: 'cousin' } }),
    ]
    expect(await Promise.all(calls.map(code))).toEqual(calls.map(() => 'invalid_input'))
    expect((await journal.events()).items).toHaveLength(1)
  })

  test('a message without an id can be rewound, and is kept when it is sent again', async () => {
    const session = (await open(target())).session('chat')
    const records = [
      { role: 'user', content: 'a' },
      { role: 'user', content: 'b', timestamp: 1767225600 },
    ]
    await session.append(records)
    await session.rewind({ from: (await session.transcript()).items[0].id })
    await session.append(records)
    expect(await states(session)).toEqual(['a:rewound', 'b:rewound', 'a:active', 'b:active'])
  })

  test('pinned prompts and tools survive compaction and forks byte for byte', async () => {
    const session = (await open(target())).session('chat')
    const metadata = { tools: [{ z: 1, a: { y: '\ud83d', b: '\0' } }], prompt: ' two  spaces\r\n' }
    await session.create({ metadata })
    await session.append([say('m1'), say('m2')])
    await session.compact({ summary: 'so far', keepFrom: 'm2' })
    const copy = await (await session.fork()).fork()
    expect(JSON.stringify((await copy.info()).metadata)).toBe(JSON.stringify(metadata))
    expect((await copy.context()).map(({ text }) => text)).toEqual(['so far', 'm2'])
  })

  test('a fork that ends in a summary is not taken for an unanswered prompt', async () => {
    const session = (await open(target())).session('chat')
    await session.append(say('m1'))
    await session.compact({ summary: 'so far' })
    expect((await (await session.fork()).resume()).status).toBe('clean')
  })

  test('a fork of a synced session has its records, but none of its usage', async () => {
    const { journal, session, save } = await syncedFolder(target())
    await save(jsonl(turns(1, 4)))
    const copy = await session.fork({ at: turn(3).uuid, idempotencyKey: 'k' })
    expect((await session.fork({ at: turn(3).uuid, idempotencyKey: 'k' })).id).toBe(copy.id)
    expect((await copy.records()).items).toEqual(turns(1, 3))
    expect(await copy.info()).toMatchObject({
      format: 'claude-code',
      parent: { id: SESSION, relation: 'fork' },
      sources: [],
    })
    expect((await journal.usage()).total.outputTokens).toBe(10)
  })

  test('a fork that was stopped is nowhere to be seen, and can be made again', async () => {
    const place = target()
    const first = await open(place)
    await first.session('chat').append(Array.from({ length: 40 }, (_, n) => say(`m${n}`, `${n}`.repeat(200_000))))
    const stopped = code(first.session('chat').fork({ id: 'copy' }))
    for await (const _ of first.subscribe({ sessionId: 'copy' })) if (_.slice) break
    await first.close()
    expect(await stopped).toBe('journal_closed')

    const journal = await open(place)
    const copy = journal.session('copy')
    expect([await copy.info(), await texts(copy), ids(await journal.sessions({ status: 'all' }))]).toEqual([
      undefined,
      [],
      ['chat'],
    ])
    await journal.session('chat').fork({ id: 'copy', at: 'm1' })
    expect((await copy.records()).items.map(({ id }) => id)).toEqual(['m0', 'm1'])
  })

  test('a deleted session stays so through sync and rebuild, and hides its subagents', async () => {
    const { journal, session, save, path } = await syncedFolder(target())
    write(join(dirname(path), 'agent-a.jsonl'), jsonl([turn(9)]))
    await save(jsonl([turn(1)]))
    await session.delete()
    appendFileSync(path, jsonl([turn(2)]))
    await journal.sync()
    await journal.rebuild()
    expect(await session.info()).toMatchObject({ status: 'deleted', messageCount: 2 })
    expect(ids(await journal.sessions({ includeSubagents: true }))).toEqual([])
    rmSync(dirname(path), { recursive: true })
    expect((await journal.restore({ all: true })).restored).toEqual([])
  })

  test('prune is a dry run unless confirmed, and spares what is pinned, archived, leased or recent', async () => {
    const journal = await open(target())
    for (const id of ['old', 'pinned', 'archived', 'leased'])
      await journal.session(id).append({ ...say('m'), timestamp: '2020-01-01' })
    await journal.session('recent').append(say('m'))
    await journal.session('pinned').update({ pinned: true })
    await journal.session('archived').archive()
    await journal.session('leased').acquireLease()
    expect(await journal.prune({ olderThan: '30d' })).toMatchObject([
      { id: 'leased', done: false },
      { id: 'old', done: false },
    ])
    expect(ids(await journal.sessions({ status: 'deleted' }))).toEqual([])
    for (const [purge, status] of [
      [false, 'deleted'],
      [true, 'purged'],
    ]) {
      const results = await journal.prune({ olderThan: '30d', yes: true, purge })
      expect(results).toMatchObject([{ error: { code: 'lease_held' } }, { id: 'old', done: true }])
      expect(ids(await journal.sessions({ status }))).toEqual(['old'])
    }
  })

  test('a route leads to one session at a time, and its key outlives a deleted one', async () => {
    const journal = await open(target())
    const route = journal.route('telegram:42')
    const racing = await Promise.all([1, 2].map(() => code(route.reset({ expectedSequence: 0 }))))
    expect(racing).toEqual([undefined, 'sequence_conflict'])
    const first = await route.current()
    const second = await route.reset({ title: 'Again', idempotencyKey: 'k' })
    expect((await route.reset({ title: 'Again', idempotencyKey: 'k' })).id).toBe(second.id)
    expect(await second.info()).toMatchObject({ route: 'telegram:42', parent: { id: first.id, relation: 'reset' } })
    expect((await first.info()).route).toBeUndefined()

    await second.delete()
    expect(await route.current()).toBeUndefined()
    await route.switchTo(first.id)
    await journal.route('telegram%').switchTo(first.id)
    expect((await journal.routes({ prefix: 'telegram:' })).items).toMatchObject([
      { key: 'telegram:42', sessionId: first.id },
    ])
    await route.clear()
    expect(await route.current()).toBeUndefined()
  })
})
