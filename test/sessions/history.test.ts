import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { describe, expect, test } from 'vitest'
import { engines, open } from '../support/engines.js'
import { code, say, states, texts } from '../support/messages.js'
import { scratch, write } from '../support/scratch.js'

const context = async (session) => (await session.context()).map(({ text }) => text)

describe.each(engines)('history on $name', ({ target }) => {
  const chat = async () => (await open(target())).session('chat')

  async function imported(session) {
    const other = await open(target())
    await other.sync(write(join(scratch(), 'export.jsonl'), await text(session.export({ format: 'jsonl' }))))
    return other.session((await other.sessions()).items[0].id)
  }

  describe.each([
    ['the session', (session) => session],
    ['a fork', (session) => session.fork()],
    ['a fork of a fork', async (session) => (await session.fork()).fork()],
    ['an export', imported],
  ])('in %s', (_, copyOf) => {
    test('rewinding a summary brings back what it hid, though it reused an id', async () => {
      const session = await chat()
      await session.append([say('1'), say('2')])
      await session.compact({ summary: say('sum', 'S1') })
      await session.append([say('3'), say('4')])
      await session.compact({ summary: [say('sum', 'S2'), say('4')] })
      const copy = await copyOf(session)
      expect(await texts(copy)).toEqual(['1', '2', 'S1', '3', '4', 'S2', '4'])
      expect(await texts(copy, { ids: ['sum'] })).toEqual(['S1', 'S2'])
      await copy.rewind({ from: 'sum' })
      expect(await context(copy)).toEqual(['S1', '3', '4'])
      expect((await copy.append(say('4'))).duplicates).toBe(1)
      await copy.rewind({ from: 'sum' })
      expect(await context(copy)).toEqual(['1', '2'])
    })

    test('a given id does not collide with a derived one', async () => {
      const session = await chat()
      await session.append({ role: 'user', content: 'unnamed' })
      const [{ id }] = (await session.transcript()).items
      const copy = await copyOf(session)
      await copy.append(say(id, 'named'))
      expect((await copy.transcript()).items).toMatchObject([
        { id, text: 'unnamed' },
        { id, text: 'named' },
      ])
    })
  })

  test('a message whose id a summary took is still found, and paid for once', async () => {
    const journal = await open(target())
    const session = journal.session('chat')
    const answer = { id: 'a', role: 'assistant', content: 'answer', usage: { outputTokens: 3 } }
    await session.append([say('sum', 'walrus'), answer])
    await session.compact({ summary: [say('sum', 'other'), answer] })
    expect((await journal.search('walrus')).items).toMatchObject([{ messageId: 'sum' }])
    await journal.rebuild()
    expect((await session.info()).usage.outputTokens).toBe(3)
  })

  test('a summary cannot take the id of a message that stays in the context', async () => {
    const session = await chat()
    await session.append([say('1'), say('2'), say('3')])
    expect(await code(session.compact({ summary: say('3'), keepFrom: '2' }))).toBe('invalid_input')
  })

  test('a summary goes right before the summary that it keeps', async () => {
    const session = await chat()
    await session.append([say('1'), say('2')])
    for (const [id, keepFrom] of ['S2', 'TS', 'UT']) await session.compact({ summary: say(id), keepFrom })
    expect(await texts(session)).toEqual(['1', 'U', 'T', 'S', '2'])
  })

  test('a fork starts again when its parent is rewritten under it', async () => {
    const session = await chat()
    await session.append([say('1'), say('2')])
    const [copy] = await Promise.all([session.fork(), session.rewind({ from: '2', append: say('3') })])
    expect(await states(copy)).toEqual(['1:active', '3:active'])
  })

  test.each([undefined, 'copy'])('forks that race under one key are one fork, with the id %s', async (id) => {
    const place = target()
    const journals = [await open(place), await open(place)]
    const records = Array.from({ length: 2100 }, (_, n) => say(`m${n}`))
    await journals[0].session('chat').append(records)
    const forks = await Promise.all(
      [...journals, journals[0]].map((journal) => journal.session('chat').fork({ id, idempotencyKey: 'k' })),
    )
    expect(new Set(forks.map((fork) => fork.id)).size).toBe(1)
    expect((await forks[0].records()).items).toEqual(records)
    expect((await journals[0].events({ type: 'session.fork_started' })).items).toHaveLength(1)
  })

  test('a write that did nothing uses its key up, without moving the sequence', async () => {
    const journal = await open(target())
    const [session, route] = [journal.session('chat'), journal.route('key')]
    const idle = () =>
      Promise.all([session.clear({ idempotencyKey: 'clear' }), route.clear({ idempotencyKey: 'clear' })])
    const first = await idle()
    expect(await session.info()).toBeUndefined()
    await session.append(say('m', 'one'))
    const repeat = () => session.append(say('m', 'one'), { idempotencyKey: 'append' })
    const repeated = await repeat()
    await Promise.all([session.append(say('m', 'two')), route.switchTo('chat')])
    await journal.rebuild()
    expect([await idle(), await repeat()]).toEqual([first, repeated])
    expect([await texts(session), (await session.info()).sequence, (await route.current())?.id]).toEqual([
      ['two'],
      2,
      'chat',
    ])
  })
})
