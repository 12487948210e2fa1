import { getEventListeners } from 'node:events'
import { setImmediate, setTimeout as sleep } from 'node:timers/promises'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { EventTail } from '../../src/log/subscribe.js'
import { engines, open } from '../support/engines.js'
import { say } from '../support/messages.js'

function spy(method) {
  const spied = vi.spyOn(EventTail.prototype, method)
  onTestFinished(() => spied.mockRestore())
  return spied
}

async function collect(events, count) {
  const found = []
  for await (const event of events) if (found.push(event) === count) break
  return found
}

describe.each(engines)('subscriptions on $name', ({ target }) => {
  test('idle ones read nothing while this process and another write elsewhere, and each wakes for its own', async () => {
    const place = target()
    const [journal, other] = [await open(place), await open(place)]
    const [near, far] = [await journal.session('near').startRun(), await other.session('far').startRun()]
    const [next, wait] = [spy('next'), spy('wait')]
    const sessions = Array.from({ length: 20 }, (_, n) => journal.subscribe({ sessionId: `idle-${n}` }).next())
    const chunks = [near, far].map(({ id }) => journal.run(id).stream().next())
    await vi.waitUntil(() => wait.mock.calls.length >= 22, 10_000)
    const watched = journal.subscribe({ sessionId: 'busy' })
    await other.session('busy').append(say('first'))
    await watched.next()
    for (let before = -1; before !== next.mock.calls.length; await sleep(200)) before = next.mock.calls.length
    const idle = new Set(wait.mock.contexts.slice(0, 22))
    next.mockClear()

    for (let n = 0; n < 10; n++) {
      const arriving = watched.next()
      await (n % 2 ? journal : other).session('busy').append(say(`m${n}`))
      expect((await arriving).value.data.records).toEqual([say(`m${n}`)])
    }
    expect(next.mock.contexts.filter((tail) => idle.has(tail))).toEqual([])

    for (let n = 0; n < 20; n++) await (n % 2 ? journal : other).session(`idle-${n}`).append(say('mine'))
    expect((await Promise.all(sessions)).map(({ value }) => value.sessionId)).toEqual(
      sessions.map((_, n) => `idle-${n}`),
    )
    await Promise.all([near.write('near'), far.write('far')])
    expect((await Promise.all(chunks)).map(({ value }) => value.chunk)).toEqual(['near', 'far'])
  })

  test("a session's subscription wakes for its runs, and finds its event in a burst of others", async () => {
    const place = target()
    const [journal, other] = [await open(place), await open(place)]
    const run = await other.session('chat').startRun()
    const events = journal.subscribe({ sessionId: 'chat', after: (await journal.health()).position })
    const written = events.next()
    await sleep(100)
    await run.write('piece')
    expect((await written).value.type).toBe('run.written')
    const noted = events.next()
    await sleep(100)
    await Promise.all(Array.from({ length: 200 }, (_, n) => other.session(n ? 'noise' : 'chat').record('noted', n)))
    expect((await noted).value.type).toBe('noted')
  })

  test("a tenant's subscription wakes for that tenant alone, whichever process writes", async () => {
    const place = target()
    const [journal, other] = [await open(place), await open(place)]
    const events = journal.forTenant('acme').subscribe()
    const next = spy('next')
    for (const [n, writer] of [other, journal, other].entries()) {
      const arriving = events.next()
      for (let before = -1; before !== next.mock.calls.length; await sleep(100)) before = next.mock.calls.length
      next.mockClear()
      await writer
        .forTenant('else')
        .session('theirs')
        .append(say(`x${n}`))
      await sleep(60)
      if (n > 0) expect(next).not.toHaveBeenCalled()
      await writer
        .forTenant('acme')
        .session('ours')
        .append(say(`m${n}`))
      expect((await arriving).value.data.records).toEqual([say(`m${n}`)])
    }
  })

  test('an event that comes between a read and the wait is not missed', async () => {
    const journal = await open(target())
    await journal.session('other').append(say('m0'))
    const { wait } = EventTail.prototype
    spy('wait').mockImplementationOnce(async function () {
      await journal.session('chat').append(say('m1'))
      return wait.call(this)
    })
    expect(await collect(journal.subscribe({ sessionId: 'chat' }), 1)).toMatchObject([{ position: 2 }])
  })

  test('many end by one signal, with one listener on it, and by closing the journal', async () => {
    const journal = await open(target())
    const stop = new AbortController()
    const follow = (signal) => Array.from({ length: 30 }, () => collect(journal.subscribe({ signal }), 1))
    const [stopped, closed] = [follow(stop.signal), follow(undefined)]
    await journal.sessions()
    await setImmediate()
    expect(getEventListeners(stop.signal, 'abort').length).toBeLessThanOrEqual(1)
    stop.abort()
    expect((await Promise.all(stopped)).flat()).toEqual([])
    await journal.close()
    expect((await Promise.all(closed)).flat()).toEqual([])
  })
})
