import { once } from 'node:events'
import { describe, expect, test } from 'vitest'
import { engines, open } from '../support/engines.js'
import { code, say, texts } from '../support/messages.js'

const answer = (id) => ({ id, role: 'assistant', content: id })

async function collect(stream) {
  const items = []
  for await (const item of stream) items.push(item)
  return items
}

describe.each(engines)('runs on $name', ({ target }) => {
  test('another journal follows a run from any chunk to its end, and leaves it alone', async () => {
    const place = target()
    const session = (await open(place)).session('chat')
    const run = await session.startRun({ id: 'r', input: say('prompt') })
    await run.write('Hel')
    await run.setPhase('answering')
    const other = await open(place)
    expect(other.boot.interruptedRuns).toBe(0)
    expect(await other.health()).toMatchObject({
      activeRuns: 1,
      runs: [{ id: 'r', phase: 'answering' }],
      idleSecondsSinceLastRun: 0,
    })

    const followed = collect(other.run('r').stream({ after: 1 }))
    await Promise.all([run.write({ delta: 'lo' }, { text: 'lo' }), run.write({ ping: true })])
    await run.finish([], { usage: { outputTokens: 2 } })
    expect(await followed).toEqual([
      { index: 2, chunk: { delta: 'lo' } },
      { index: 3, chunk: { ping: true } },
    ])
    expect(await texts(session)).toEqual(['prompt', 'Hello'])
    expect((await session.transcript()).items[1].partial).toBeUndefined()
    expect(await session.info()).toMatchObject({ sequence: 2, usage: { outputTokens: 2 } })
    expect(await other.health()).toMatchObject({
      activeRuns: 0,
      lastRunFinishedAt: (await other.run('r').info()).endedAt,
    })
    expect([await code(run.write('late')), await code(session.startRun({ id: 'r' }))]).toEqual([
      'run_ended',
      'run_exists',
    ])
    expect(run.signal.aborted).toBe(false)
  })

  test('whole messages supersede the text before them, and a failure keeps the rest', async () => {
    const journal = await open(target())
    const session = journal.session('chat')
    const run = await session.startRun()
    await Promise.all([run.write('draft'), run.append(answer('whole')), run.write('rest'), run.fail(new Error('boom'))])
    await run.fail('again')
    await journal.rebuild()
    expect((await session.transcript()).items).toMatchObject([{ text: 'whole' }, { text: 'rest', partial: true }])
    expect((await journal.runs({ sessionId: 'chat' })).items).toMatchObject([
      { status: 'failed', error: 'boom', chunks: 2 },
    ])
  })

  test("a cancel from elsewhere aborts the owner's signal, and the run is active until the owner lets go", async () => {
    const place = target()
    const [journal, other] = [await open(place), await open(place)]
    const run = await journal.session('chat').startRun()
    await run.write('so far')
    await Promise.all([once(run.signal, 'abort'), other.run(run.id).cancel(), collect(other.run(run.id).stream())])
    expect((await other.health()).activeRuns).toBe(1)
    await run.finish()
    expect(await other.run(run.id).info()).toMatchObject({ status: 'cancelled' })
    expect((await journal.session('chat').transcript()).items).toMatchObject([{ text: 'so far', partial: true }])
    expect(await code(other.run('none').cancel())).toBe('run_not_found')
  })

  test('closing the journal interrupts its runs and releases its leases', async () => {
    const place = target()
    const journal = await open(place)
    const run = await (await journal.session('chat').acquireLease()).session.startRun()
    void run.write('cut short')
    await journal.close()
    const again = await open(place)
    expect([run.signal.aborted, (await again.run(run.id).info()).status]).toEqual([true, 'interrupted'])
    await again.session('chat').append(say('next'))
    expect(await texts(again.session('chat'))).toEqual(['cut short', 'next'])
  })

  test('a lease keeps every other handle from writing, until it is released', async () => {
    const session = (await open(target())).session('chat')
    const lease = await session.acquireLease()
    await lease.session.append(say('mine'))
    const refused = [
      session.append(say('x')),
      session.archive(),
      session.purge(),
      session.startRun(),
      session.acquireLease(),
    ]
    expect(await Promise.all(refused.map(code))).toEqual(refused.map(() => 'lease_held'))
    await Promise.all([lease.release(), lease.release()])
    expect(await code(lease.session.append(say('x')))).toBe('lease_lost')
    await session.append(say('free'))
    expect(await texts(session)).toEqual(['mine', 'free'])
  })
})
