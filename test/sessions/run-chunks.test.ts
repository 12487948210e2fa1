import { once } from 'node:events'
import { describe, expect, test } from 'vitest'
import { engines, open } from '../support/engines.js'
import { code, texts } from '../support/messages.js'

async function collect(stream) {
  const items = []
  for await (const item of stream) items.push(item)
  return items
}

describe.each(engines)("a run's chunks on $name", ({ target }) => {
  async function begun(options?) {
    const place = target()
    const journal = await open(place, options)
    const run = await journal.session('chat').startRun({ id: 'r' })
    const written = async () => (await journal.events({ type: 'run.written' })).items.map(({ data }) => data)
    return { place, journal, run, written }
  }

  test('share an event when they arrive together, and are read once each from any index', async () => {
    const { place, journal, run, written } = await begun()
    const other = await open(place)
    const following = collect(other.run('r').stream())
    await run.write('a')
    const writes = [run.write('b'), run.write({ chunks: [] }, { text: 'c' }), run.write(null)]
    await writes[2]
    expect((await other.run('r').info()).chunks).toBe(4)
    await Promise.all([run.write('d'), run.setPhase('next'), run.write('e'), run.write('f'), run.finish()])
    expect(await written()).toEqual([
      { index: 1, chunk: 'a' },
      {
        index: 2,
        count: 3,
        text: 'bc',
        chunks: [{ chunk: 'b' }, { chunk: { chunks: [] }, text: 'c' }, { chunk: null }],
      },
      { index: 5, chunk: 'd' },
      { index: 6, count: 2, text: 'ef', chunk: 'ef', chunks: [{ chunk: 'e' }, { chunk: 'f' }] },
    ])

    const all = ['a', 'b', { chunks: [] }, null, 'd', 'e', 'f'].map((chunk, nth) => ({ index: nth + 1, chunk }))
    expect(await following).toEqual(all)
    await journal.rebuild()
    for (let after = 0; after <= all.length; after++)
      expect(await collect(other.run('r').stream({ after }))).toEqual(all.slice(after))
    expect([await texts(journal.session('chat')), (await journal.run('r').info()).chunks]).toEqual([['abcdef'], 7])
  })

  test('give their whole text to a subscriber that takes each event for one chunk', async () => {
    const { journal, run } = await begun()
    await Promise.all([...'Three pears.'].map((letter) => run.write(letter)))
    await run.finish()
    let shown = ''
    for await (const { type, data } of journal.subscribe({ sessionId: 'chat' })) {
      if (type === 'run.finished') break
      if (type === 'run.written') shown += data.chunk
    }
    expect(shown).toBe('Three pears.')
  })

  test('are stored once under a key, and fail alone', async () => {
    const { journal, run } = await begun()
    const keyed = () => run.write('b', { idempotencyKey: 'k' })
    const writes = [
      run.write('a'),
      keyed(),
      keyed(),
      run.write('x', { idempotencyKey: 'k' }),
      run.write('c'),
      run.write('x', { expectedSequence: 9 }),
      run.write('d'),
      run.write(Number.NaN),
      run.write('e'),
    ]
    const refusals = (await Promise.all(writes.map(code))).filter(Boolean)
    expect(refusals).toEqual(['idempotency_conflict', 'sequence_conflict', 'invalid_input'])
    await Promise.all([keyed(), run.finish()])
    expect(await Promise.all([run.write('x'), run.write('x')].map(code))).toEqual(['run_ended', 'run_ended'])
    expect(await texts(journal.session('chat'))).toEqual(['abcde'])
  })

  test("count towards the queue's limit, and none joins after a close", async () => {
    const { journal, run } = await begun({ limits: { queueBytes: 200_000 } })
    const outcomes = await Promise.all(Array.from({ length: 500 }, () => code(run.write('x'.repeat(1000)))))
    expect(outcomes.at(-1)).toBe('journal_busy')
    expect((await journal.run('r').info()).chunks).toBe(outcomes.indexOf('journal_busy'))
    const last = [run.write('y'), journal.close(), run.write('z')]
    expect(await Promise.all(last.map(code))).toEqual([undefined, undefined, 'journal_closed'])
  })

  test('stop() waits for an owner that ends its run', async () => {
    const { place, run } = await begun()
    const ending = once(run.signal, 'abort').then(() => run.finish({ role: 'assistant', content: 'own words' }))
    const other = await open(place)
    await other.run('r').stop()
    expect([(await other.run('r').info()).status, await texts(other.session('chat'))]).toEqual([
      'cancelled',
      ['own words'],
    ])
    await ending
  })
})
