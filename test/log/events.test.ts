import { describe, expect, test } from 'vitest'
import { engines, open } from '../support/engines.js'
import { code, say, texts } from '../support/messages.js'

describe.each(engines)('the log on $name', ({ target }) => {
  test('ids come from content alone, whatever else the journal holds and whatever the key order', async () => {
    const [one, two] = [await open(target()), await open(target())]
    await two.session('other').append(say('x'))
    const first = await one.session('chat').append([say('m1'), { note: 1 }, say('m2')])
    const second = await two.session('chat').append([{ content: 'm1', role: 'user', id: 'm1' }, { note: 1 }, say('m2')])
    expect(first.eventId).toMatch(/^chat-rm1-m2\.[0-9a-f]{32}$/)
    expect(second.eventId).toBe(first.eventId)

    const anonymous = () => one.session('chat').append({ role: 'user', content: 'again' })
    const [a, b] = [(await anonymous()).eventId, (await anonymous()).eventId]
    expect(a).toMatch(/^chat-r[0-9a-f]{32}\.[0-9a-f]{32}$/)
    expect([a === b, a.split('.')[0] === b.split('.')[0]]).toEqual([false, true])
  })

  test('pages events by position, in both orders and with filters', async () => {
    const journal = await open(target())
    for (const n of [1, 2, 3, 4, 5]) await journal.session(n % 2 ? 'odd' : 'even').append(say(`m${n}`))
    const positions = async (options) => (await journal.events(options)).items.map(({ position }) => position)
    expect(await positions({ after: 2 })).toEqual([3, 4, 5])
    expect(await positions({ type: 'session.archived' })).toEqual([])
    const query = { sessionId: 'odd', order: 'desc', limit: 2 }
    const { items, nextCursor } = await journal.events(query)
    expect(items[0]).toMatchObject({
      position: 5,
      sequence: 3,
      stream: 'odd',
      slice: 'odd-rm5-m5',
      data: { records: [say('m5')] },
    })
    expect(await positions({ ...query, cursor: nextCursor })).toEqual([1])
  })

  test('a rebuild lets writers in, and goes on from where it was stopped', async () => {
    const place = target()
    const journal = await open(place)
    const session = journal.session('chat')
    await Promise.all(Array.from({ length: 1600 }, (_, n) => session.append(say(`m${n}`))))
    const stop = new AbortController()
    expect(
      await code(journal.rebuild({ signal: stop.signal, onProgress: ({ done }) => done > 0 && stop.abort() })),
    ).toBe('aborted')
    await journal.close()

    const [again, writer] = [await open(place, { reconcile: false }), await open(place, { reconcile: false })]
    const progress = []
    const order = []
    const rebuilt = again.rebuild({ onProgress: ({ done }) => progress.push(done) }).then(() => order.push('rebuilt'))
    await writer.session('chat').append(say('during'))
    order.push('appended')
    await rebuilt
    expect(progress[0]).toBeGreaterThan(0)
    expect(order).toEqual(['appended', 'rebuilt'])
    expect(await writer.session('chat').append([say('m5'), say('after')])).toMatchObject({ duplicates: 1 })
    expect((await texts(again.session('chat'))).slice(1599)).toEqual(['m1599', 'during', 'after'])
  })
})
