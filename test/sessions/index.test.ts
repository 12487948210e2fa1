import { describe, expect, test } from 'vitest'
import { engines, open } from '../support/engines.js'
import { code, say } from '../support/messages.js'

const ids = (page) => page.items.map(({ id }) => id)

describe.each(engines)('the sessions index on $name', ({ target }) => {
  test('lists the newest first, and pages through sessions of one millisecond', async () => {
    const journal = await open(target())
    await Promise.all(['b', 'c', 'a'].map((id) => journal.session(id).append(say('m'))))
    await journal.session('old').append({ ...say('m'), timestamp: '2020-01-02T03:04:05+01:00' })
    const first = await journal.sessions({ limit: 2 })
    const second = await journal.sessions({ limit: 2, cursor: first.nextCursor })
    expect([ids(first), ids(second), second.nextCursor]).toEqual([['a', 'c'], ['b', 'old'], undefined])
    expect(second.items[1]).toMatchObject({
      createdAt: '2020-01-02T02:04:05.000Z',
      updatedAt: '2020-01-02T02:04:05.000Z',
    })
    expect(ids(await journal.sessions({ until: '2021-01-01' }))).toEqual(['old'])
    expect(await code(journal.events({ cursor: first.nextCursor }))).toBe('invalid_input')
    expect(await code(journal.sessions({ limit: 1001 }))).toBe('invalid_input')
  })

  test('ids are opaque', async () => {
    const journal = await open(target())
    const names = ['../../x', 'a/b', 'A/B', '$sources', '$$', '%_', "';--", '北京', 'x'.repeat(512)]
    for (const name of names) await journal.session(name).append(say('m', name))
    for (const name of names) {
      expect((await (await journal.resolve(name)).transcript()).items).toMatchObject([{ text: name }])
      expect((await journal.events({ sessionId: name })).items).toMatchObject([{ sessionId: name, sequence: 1 }])
    }
    for (const bad of ['', 'a\n', '\ud83d', 'x'.repeat(513), 7])
      expect(() => journal.session(bad)).toThrow(/session id/)
  })

  test('resolves an id, then another case, then a prefix', async () => {
    const journal = await open(target())
    for (const id of ['abc', 'ABC', 'Solo', 'solo-longer', 'prefix-1']) await journal.session(id).append(say('m'))
    const found = await Promise.all(['abc', 'solo', 'pre'].map((text) => journal.resolve(text)))
    expect(found.map(({ id }) => id)).toEqual(['abc', 'Solo', 'prefix-1'])
    expect(await code(journal.resolve('Abc'))).toBe('session_ambiguous')
    expect(await code(journal.resolve('%'))).toBe('session_not_found')
  })

  test('groups usage by day, model and session', async () => {
    const journal = await open(target())
    const spend = (id, day, model, outputTokens) =>
      journal
        .session(id)
        .append(
          { role: 'assistant', content: model, timestamp: `${day}T23:59:59Z` },
          { model, usage: { outputTokens } },
        )
    await spend('a', '2026-01-01', 'small', 1)
    await spend('a', '2026-01-02', 'large', 10)
    await spend('b', '2026-01-02', 'small', 100)
    const groups = async (options) =>
      (await journal.usage(options)).groups.map(({ key, usage }) => `${key} ${usage.outputTokens}`)
    expect(await groups({ by: 'day' })).toEqual(['2026-01-01 1', '2026-01-02 110'])
    expect(await groups({ by: 'model' })).toEqual(['large 10', 'small 101'])
    expect(await groups({ by: 'session', since: '2026-01-02' })).toEqual(['a 10', 'b 100'])
    expect((await journal.usage()).total.outputTokens).toBe(111)
  })
})
