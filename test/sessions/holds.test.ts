import { join } from 'node:path'
import { afterEach, describe, expect, test, vi } from 'vitest'
import { openEngine } from '../../src/engines/open-engine.js'
import { RunKeeper } from '../../src/sessions/runs/run-keeper.js'
import { engines, open } from '../support/engines.js'
import { whileLocked } from '../support/lock.js'
import { code, say, texts } from '../support/messages.js'
import { scratch } from '../support/scratch.js'

afterEach(() => vi.restoreAllMocks())

describe.each(engines)('leases and runs on $name', ({ target }) => {
  test("a lost lease does not pass under its successor's", async () => {
    const session = (await open(target())).session('chat')
    const lost = await session.acquireLease()
    await lost.release()
    await session.acquireLease()
    expect(await code(lost.session.append(say('stale')))).toBe('lease_lost')
  })

  test.each([
    ['acquires the lease', async (session) => (await session.acquireLease()).session],
    ['writes', (session) => session],
  ])("a lost lease's run is interrupted when another handle %s", async (_, takeOver) => {
    const journal = await open(target())
    const session = journal.session('chat')
    const lost = await session.acquireLease()
    const run = await lost.session.startRun({ input: say('prompt') })
    await run.write('stale')
    await lost.release()
    const next = await takeOver(session)
    const { sequence } = await next.append(say('next'), { expectedSequence: (await next.info()).sequence })
    await run.fail('late')
    expect(await texts(session)).toEqual(['prompt', 'stale', 'next'])
    expect([(await session.info()).sequence, (await journal.run(run.id).info()).status]).toEqual([
      sequence,
      'interrupted',
    ])
  })

  test('acquiring a lease takes the options of a write', async () => {
    const session = (await open(target())).session('chat')
    expect(await code(session.acquireLease({ expectedSequence: 1 }))).toBe('sequence_conflict')
    const options = { expectedSequence: 0, idempotencyKey: 'k' }
    const first = await session.acquireLease(options)
    await first.session.append(say('one'))
    await (await session.acquireLease(options)).session.append(say('two'))
    await first.release()
    expect(await code(session.acquireLease(options))).toBe('lease_lost')
    expect(await texts(session)).toEqual(['one', 'two'])
  })

  test('an owner that spoke after it was counted dead keeps its run', async () => {
    const place = target()
    const run = await (await open(place)).session('chat').startRun()
    const { openRuns } = RunKeeper.prototype
    vi.spyOn(RunKeeper.prototype, 'openRuns').mockImplementation(async function () {
      return (await openRuns.call(this)).map((entry) => ({ ...entry, live: false }))
    })
    const other = await open(place)
    expect([other.boot.interruptedRuns, (await other.run(run.id).info()).status]).toEqual([0, 'running'])
  })
})

describe.each(engines)('when another writer keeps the lock on $name', ({ target }) => {
  test('a run whose failure cannot be stored is interrupted, and does not stay open for ever', async () => {
    const place = target()
    const journal = await open(place, { limits: { lockWaitMs: 100, heartbeatMs: 300 } })
    const run = await journal.session('chat').startRun({ input: say('prompt') })
    await run.write('so far')
    expect(await whileLocked(place, () => code(run.fail('outage')))).toBe('journal_busy')
    await vi.waitFor(async () => expect((await journal.run(run.id).info()).status).toBe('interrupted'), 3000)
    expect(await texts(journal.session('chat'))).toEqual(['prompt', 'so far'])
  })

  test('a run stays open when its failure is refused by a guard', async () => {
    const journal = await open(target())
    const run = await journal.session('chat').startRun()
    expect(await code(run.fail('outage', { expectedSequence: 99 }))).toBe('sequence_conflict')
    await journal.run(run.id).cancel()
    expect(run.signal.aborted).toBe(true)
  })

  test('a release that failed can be tried again', async () => {
    const place = target()
    const session = (await open(place, { limits: { lockWaitMs: 100 } })).session('chat')
    const lease = await session.acquireLease()
    expect(await whileLocked(place, () => code(lease.release()))).toBe('journal_busy')
    expect([await code(lease.release()), await code(session.append(say('next')))]).toEqual([undefined, undefined])
  })
})

describe("SQLite's clock", () => {
  const target = () => join(scratch(), 'journal.db')

  function clock() {
    const { now } = Date
    let skipped = 0
    vi.spyOn(Date, 'now').mockImplementation(() => now() + skipped)
    return (ms) => {
      skipped += ms
    }
  }

  test("a journal's own write does not take its late run for dead", async () => {
    const session = (await open(':memory:')).session('chat')
    const run = await session.startRun()
    clock()(60_000)
    await session.append(say('aside'))
    expect(await code(run.finish())).toBeUndefined()
  })

  test('stands still for leases and runs while a purge rewrites the file', async () => {
    const place = target()
    const [journal, owner, other] = [await open(place), await open(place), await open(place)]
    const skip = clock()
    await journal.session('gone').append(say('m'))
    const lease = await owner.session('chat').acquireLease()
    const run = await lease.session.startRun()
    const look = async () => [
      await code(other.session('chat').append(say('x'))),
      (await other.run(run.id).info()).status,
    ]
    let during = []
    const engine = await openEngine(':memory:', { lockWaitMs: 1 })
    await engine.close()
    vi.spyOn(Object.getPrototypeOf(engine), 'scrub').mockImplementationOnce(async () => {
      skip(120_000)
      during = await look()
      return true
    })
    await journal.session('gone').purge()
    expect(during).toEqual(['lease_held', 'running'])
    expect(await look()).toEqual(['lease_held', 'running'])
    expect(await code(lease.session.append(say('mine')))).toBeUndefined()
    skip(31_000)
    expect(await look()).toEqual([undefined, 'interrupted'])
  })
})
