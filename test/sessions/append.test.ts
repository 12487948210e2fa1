import { describe, expect, test } from 'vitest'
import { engines, open } from '../support/engines.js'
import { code, say, texts } from '../support/messages.js'

describe.each(engines)('append on $name', ({ target }) => {
  const chat = async (options?) => (await open(target(), options)).session('chat')

  test('gives records back deep-equal and in their own key order, after a reopening', async () => {
    const place = target()
    const json =
      '{"role":"user","z":1,"a":{"y":[1.5,null],"b":"\\u0000\\ud83d\u2028","__proto__":{"x":1}},"content":"hi"}'
    const first = await open(place)
    await first.session('chat').append([JSON.parse(json), { note: 'no message', gone: undefined }])
    await first.close()
    const session = (await open(place)).session('chat')
    expect((await session.records()).items.map((record) => JSON.stringify(record))).toEqual([
      json,
      '{"note":"no message"}',
    ])
    expect(await texts(session)).toEqual(['hi'])
  })

  test('stores the record as it was when the call was made', async () => {
    const session = await chat()
    const record = say('m1', 'before')
    const written = session.append(record)
    record.content = 'after'
    await written
    expect(await texts(session)).toEqual(['before'])
  })

  test('a read sees a write that was not awaited', async () => {
    const session = await chat()
    void session.append(say('m1'))
    expect((await session.info()).messageCount).toBe(1)
  })

  test('overlapping windows store each message once', async () => {
    const session = await chat()
    const window = (first, last) => Array.from({ length: last - first + 1 }, (_, n) => say(`m${first + n}`))
    await session.append(window(1, 5))
    expect(await session.append(window(4, 8))).toMatchObject({ appended: 3, duplicates: 2, sequence: 2 })
    expect(await session.append(window(1, 8))).toEqual({ appended: 0, duplicates: 8, sequence: 2 })
    expect(await texts(session)).toEqual(window(1, 8).map(({ id }) => id))
  })

  test.each(['one call', 'one commit', 'three commits'])('A, B, A ends as A in its first place, in %s', async (how) => {
    const session = await chat()
    await session.append([say('m1', 'A'), say('m2')])
    const revisions = [say('m1', 'B'), say('m1', 'A'), say('m1', 'A')]
    if (how === 'one call') await session.append(revisions)
    else if (how === 'one commit') await Promise.all(revisions.map((record) => session.append(record)))
    else for (const record of revisions) await session.append(record)
    expect(await texts(session)).toEqual(['A', 'm2'])
    expect((await session.records()).items).toHaveLength(4)
    expect((await session.info()).messageCount).toBe(2)
  })

  const at = (timestamp, more = {}) => ({ role: 'user', content: 'same', timestamp, ...more })
  const long = 'x'.repeat(9000)
  test.each([
    ['the same text under two ids', say('a', 'same'), say('b', 'same'), 2],
    ['one id in another key order', { id: 1, role: 'user', content: 'x' }, { content: 'x', role: 'user', id: 1 }, 1],
    ['an empty id', say('', 'same'), say('', 'same'), 2],
    ['an id of zero', say(0, 'same'), say(0, 'same'), 2],
    ['an empty uuid before an id', { ...say('a'), uuid: '' }, { ...say('a'), uuid: '' }, 1],
    ['no id and no time', at(undefined), at(undefined), 2],
    ['no id and one time', at('2026-01-01T00:00:00Z'), at('2026-01-01T00:00:00Z'), 1],
    ['no id and two times', at(1767225600.0001), at(1767225600.0002), 2],
    [
      'one time and two tool calls',
      at(5, { role: 'tool', tool_call_id: 'a' }),
      at(5, { role: 'tool', tool_call_id: 'b' }),
      2,
    ],
    ['long ids that differ at the end', say(`${long}a`), say(`${long}b`), 2],
    ['ids that differ in a lone surrogate', say('\ud83d'), say('\ud83e'), 2],
    ['an id with a NUL', say('a\0b'), say('a\0b'), 1],
  ])('identity: %s', async (_, first, second, count) => {
    const session = await chat()
    await session.append(first)
    expect((await session.append(second)).appended).toBe(count - 1)
    expect(await texts(session)).toHaveLength(count)
  })

  test('an id never collides with a message that had none', async () => {
    const session = await chat()
    await session.append([at(undefined), at('2026-01-01T00:00:00Z')])
    await session.append((await session.transcript()).items.map(({ id }) => say(id, 'other')))
    expect(await texts(session)).toEqual(['same', 'same', 'other', 'other'])
  })

  test('of writers that expect one sequence, one wins and the others fail alone', async () => {
    const session = await chat()
    const writes = ['a', 'b'].map((id) => code(session.append(say(id), { expectedSequence: 0 })))
    expect(await Promise.all([...writes, code(session.append(say('c')))])).toEqual([
      undefined,
      'sequence_conflict',
      undefined,
    ])
    expect(await texts(session)).toEqual(['a', 'c'])
  })

  test('an idempotency key makes a retry safe, also after a rebuild', async () => {
    const journal = await open(target())
    const session = journal.session('chat')
    const options = { idempotencyKey: 'k', expectedSequence: 0 }
    const { eventId } = await session.append(at(undefined), options)
    await journal.rebuild()
    expect(await session.append(at(undefined), options)).toEqual({ appended: 0, duplicates: 1, sequence: 1, eventId })
    expect(await code(session.append(say('other'), options))).toBe('idempotency_conflict')
    expect(await texts(session)).toEqual(['same'])
  })

  test('usage goes with the last answer, and a revision replaces it', async () => {
    const session = await chat()
    const answer = (content) => ({ id: 'a', role: 'assistant', content })
    const usage = { prompt_tokens: 100, completion_tokens: 7, prompt_tokens_details: { cached_tokens: 60 } }
    await session.append([answer('one'), say('u')], { usage, model: 'm' })
    await session.append(answer('two'))
    await session.append(answer('two'), { usage: { ...usage, completion_tokens: 9 }, model: 'm' })
    const expected = { inputTokens: 40, outputTokens: 9, cacheReadTokens: 60, cacheWriteTokens: 0 }
    expect((await session.info()).usage).toEqual(expected)
    expect((await session.transcript()).items[0]).toMatchObject({ model: 'm', usage: expected })
  })

  test('a large call is one commit of several slices, and pages in both orders', async () => {
    const session = await chat()
    const records = Array.from({ length: 2500 }, (_, n) => say(`m${n}`, n === 7 ? 'é'.repeat(3e6) : `m${n}`))
    await session.append(records)
    for (const order of ['asc', 'desc']) {
      const ids = []
      let cursor: string | undefined
      do {
        const page = await session.transcript({ order, limit: 1000, cursor })
        ids.push(...page.items.map(({ id }) => id))
        cursor = page.nextCursor
      } while (cursor)
      expect(order === 'asc' ? ids : ids.reverse()).toEqual(records.map(({ id }) => id))
    }
    const { nextCursor } = await session.records({ limit: 999 })
    expect((await session.records({ cursor: nextCursor })).items).toEqual(records.slice(999))
    expect(await texts(session, { ids: ['m9', 'm7', 'none'] })).toEqual([records[7].content, 'm9'])
  })

  const cycle = { role: 'user' }
  cycle.self = cycle
  const nest = (depth, grow) => Array.from({ length: depth }).reduce(grow, {})
  test.each([
    ['a cycle', cycle, 'invalid_input'],
    ['a BigInt', { n: 1n }, 'invalid_input'],
    ['NaN', { n: [Number.NaN] }, 'invalid_input'],
    ['a Map', { n: new Map() }, 'invalid_input'],
    ['bytes', { n: Buffer.from('x') }, 'invalid_input'],
    ['a function', { n() {} }, 'invalid_input'],
    ['text', 'hello', 'invalid_input'],
    ['null', null, 'invalid_input'],
    ['deep nesting', nest(100_000, (inner) => ({ inner })), 'limit_exceeded'],
    ['a subtree shared 2^60 times', nest(60, (inner) => ({ a: inner, b: inner })), 'limit_exceeded'],
    ['too many bytes', { n: 'é'.repeat(6000) }, 'limit_exceeded'],
  ])('refuses %s, and writes nothing of the call', async (_, bad, expected) => {
    const session = await chat({ limits: { recordBytes: 10_000 } })
    expect(await code(session.append([say('good'), bad]))).toBe(expected)
    expect(await session.info()).toBeUndefined()
  })

  test.each([{ expectedSequense: 1 }, { expectedSequence: -1 }, { format: 'nope' }, { usage: { a: 1 } }, null])(
    'refuses the options %j',
    async (options) => expect(await code((await chat()).append(say('a'), options))).toBe('invalid_input'),
  )

  test('a full queue refuses more, and close finishes what it accepted', async () => {
    const place = target()
    const journal = await open(place, { limits: { queueDepth: 2 } })
    const writes = ['a', 'b', 'c'].map((id) => code(journal.session('chat').append(say(id))))
    await journal.close()
    expect(await Promise.all(writes)).toEqual([undefined, undefined, 'journal_busy'])
    expect(await code(journal.session('chat').append(say('d')))).toBe('journal_closed')
    const reader = (await open(place, { readOnly: true })).session('chat')
    expect(await texts(reader)).toEqual(['a', 'b'])
    expect(await code(reader.append(say('d')))).toBe('read_only')
  })
})
