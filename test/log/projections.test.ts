import { describe, expect, test } from 'vitest'
import { defineProjection } from '../../src/index.js'
import { createApp } from '../../src/server/index.js'
import { engines, open } from '../support/engines.js'
import { code, say, texts } from '../support/messages.js'

const counter = (version, step = 1, fault = (_event) => {}) =>
  defineProjection({
    name: 'counter',
    version,
    columns: { count: 'integer', odd: 'boolean', seen: 'json' },
    keys: ({ type }) => [type],
    evolve(rows, event) {
      fault(event)
      const count = (rows.get(event.type)?.count ?? 0) + step
      rows.put(event.type, { count, odd: count % 2 === 1, seen: { ...event.session, data: event.data } })
    },
  })

const count = async (journal, projection, key = 'messages.appended') =>
  (await journal.read(projection).select('count').where('key', '=', key).executeTakeFirst())?.count

describe.each(engines)("one's own projections on $name", ({ target }) => {
  test('see every earlier write, with the labels as they were at each event', async () => {
    const projection = counter(1)
    const journal = await open(target(), { projections: [projection] })
    const session = journal.session('chat')
    void session.create({ tags: ['then'], metadata: { plan: 'free' } })
    void session.record('rated', [5])
    void session.update({ addTags: ['later'], metadata: { plan: 'paid' } })
    const query = journal.read(projection).selectAll().where('key', '=', 'rated').where('odd', '=', true)
    const expected = [
      {
        sessionId: 'chat',
        key: 'rated',
        count: 1,
        odd: true,
        seen: { tags: ['then'], metadata: { plan: 'free' }, data: [5] },
      },
    ]
    expect(await query.execute()).toEqual(expected)
    await journal.rebuild({ projections: ['counter'] })
    expect(await query.execute()).toEqual(expected)
  })

  test('are decoded by what was selected, whatever it is called, and a bad query is bad input', async () => {
    const journal = await open(target())
    await journal.session('chat').record('rated', [5])
    const query = journal.read(counter(1))
    expect(await query.select(['odd as flag', 'rows.seen as odd', 'key as seen']).execute()).toEqual([
      { flag: true, odd: { tags: [], metadata: {}, data: [5] }, seen: 'rated' },
    ])
    expect(await query.select(({ fn }) => [fn.countAll().as('odd'), fn.max('odd').as('any')]).execute()).toEqual([
      { odd: 1, any: true },
    ])
    expect(await code(query.select('typo').execute())).toBe('invalid_input')
  })

  test('catch up with a program that lacked them; a higher version rebuilds, and a lower one never goes back', async () => {
    const place = target()
    const [first, second] = [counter(1), counter(2, 10)]
    const old = await open(place, { projections: [first] })
    await (await open(place)).session('chat').append(say('m1'))
    expect(await count(old, first)).toBe(1)
    const upgraded = await open(place, { projections: [second] })
    await old.session('chat').append(say('m2'))
    expect([await code(count(old, first)), await code(old.rebuild({ projections: ['counter'] }))]).toEqual([
      'projection_stalled',
      'projection_stalled',
    ])
    expect(await count(upgraded, second)).toBe(20)
    expect(await count(await open(place, { readOnly: true }), second)).toBe(20)
  })

  test('older servers stay healthy through a canary and its rollback, and a downgrade gives them the table back', async () => {
    const place = target()
    const [first, second] = [counter(1), counter(2, 10)]
    const old = await open(place, { projections: [first] })
    await old.session('chat').append(say('m1'))
    const canary = await open(place, { projections: [second] })
    await old.session('chat').append(say('m2'))
    expect(await code(count(old, first))).toBe('projection_stalled')
    const listed = async (journal) => {
      const { status, watermarks } = await journal.health()
      return [status, watermarks.projections.find(({ name }) => name === 'counter').superseded]
    }
    expect([await listed(old), await listed(canary)]).toEqual([
      ['ok', true],
      ['ok', undefined],
    ])
    expect((await createApp(old).request('/health')).status).toBe(200)
    await canary.close()

    const restarted = await open(place, { projections: [first] })
    expect([restarted.boot.warnings, await listed(restarted)]).toEqual([[], ['ok', true]])
    const { projections, superseded } = await restarted.rebuild()
    expect([projections.includes('search'), projections.includes('counter'), superseded]).toEqual([
      true,
      false,
      ['counter'],
    ])
    expect(await restarted.audit({ deep: true })).toMatchObject({ status: 'ok', items: [{ category: 'note' }] })

    await restarted.rebuild({ projections: ['counter'], downgrade: true })
    expect([await listed(old), await count(old, first), await count(restarted, first)]).toEqual([
      ['ok', undefined],
      2,
      2,
    ])
    expect(await count(await open(place, { projections: [second] }), second)).toBe(20)
  })

  test("a canary's unfinished rebuild stops neither an older server's boot nor its rebuild", async () => {
    const place = target()
    const first = counter(1)
    const old = await open(place, { projections: [first] })
    await old.session('chat').append(say('m1'))
    const broken = counter(2, 10, () => expect.unreachable())
    await (await open(place, { projections: [broken] })).close()

    const restarted = await open(place, { projections: [first] })
    expect([restarted.boot.warnings, await count(restarted, first)]).toEqual([[], 1])
    expect([(await restarted.audit()).status, (await restarted.rebuild()).superseded]).toEqual(['ok', ['counter']])
    expect((await restarted.rebuild({ downgrade: true })).projections).toContain('counter')
    expect([(await restarted.audit()).items, await count(old, first)]).toEqual([[], 1])
  })

  test('one that throws stalls alone, says so, skips nothing, and goes on once it is mended', async () => {
    let broken = true
    const projection = counter(1, 1, ({ sequence }) => {
      if (broken && sequence === 2) throw new Error('no thanks')
    })
    const journal = await open(target(), { projections: [projection] })
    for (const id of ['m1', 'm2', 'm3']) await journal.session('chat').append(say(id))
    await expect(count(journal, projection)).rejects.toMatchObject({
      code: 'projection_stalled',
      message: expect.stringMatching(/position 2: no thanks/),
    })
    expect((await journal.health()).status).toBe('degraded')
    expect(await texts(journal.session('chat'))).toHaveLength(3)
    broken = false
    expect([await count(journal, projection), (await journal.health()).status]).toEqual([3, 'ok'])
  })

  test.each([
    ['gets a row that it did not name', (rows) => rows.get('x')],
    ['puts a wrong value', (rows) => rows.put('x', { n: Number.NaN })],
    ['is async', async () => {}],
  ])('one that %s stalls', async (_, evolve) => {
    const projection = defineProjection({ name: 'wrong', version: 1, columns: { n: 'integer' }, evolve })
    const journal = await open(target())
    await journal.session('chat').append(say('m1'))
    expect(await code(journal.read(projection).selectAll().execute())).toBe('projection_stalled')
  })

  test('a subscriber catches up, follows another journal, and ends with its signal or the journal', async () => {
    const place = target()
    const [writer, reader] = [await open(place), await open(place, { readOnly: true })]
    for (const id of ['a', 'b', 'a']) await writer.session(id).record('tick')
    const stop = new AbortController()
    const events = reader.subscribe({ after: 1, sessionId: 'a', signal: stop.signal })
    expect((await events.next()).value.position).toBe(3)
    const [next] = await Promise.all([
      events.next(),
      writer.session('b').record('tick'),
      writer.session('a').record('tick'),
    ])
    expect(next.value.position).toBe(5)
    const waiting = [events.next(), reader.subscribe({ after: 5 }).next()]
    stop.abort()
    expect((await waiting[0]).done).toBe(true)
    await reader.close()
    expect((await waiting[1]).done).toBe(true)
  })
})

test.each([
  { name: 'a"b' },
  { name: 'core' },
  { version: 1.5 },
  { columns: { key: 'text' } },
  { columns: { n: 'money' } },
])('refuses the definition %j', (wrong) =>
  expect(() => defineProjection({ name: 'n', version: 1, columns: { n: 'text' }, evolve() {}, ...wrong })).toThrow(
    expect.objectContaining({ code: 'invalid_input' }),
  ),
)
