import { once } from 'node:events'
import { createServer, request } from 'node:http'
import { connect } from 'node:net'
import { text } from 'node:stream/consumers'
import { setTimeout as sleep } from 'node:timers/promises'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { freePort } from '../../scripts/postgres-cluster.js'
import { everything } from '../support/answers.js'
import { outcomeOf } from '../support/cli.js'
import { engines, open } from '../support/engines.js'
import { say, texts } from '../support/messages.js'
import { ask, send, sentEvents, served, startServer } from './client.js'

const [sqlite] = engines

describe.each(engines)('serve on $name', (engine) => {
  test('64 clients append through two kills: each message is there once, and a subscriber sees each event once', async () => {
    const [target, port] = [engine.target(), await freePort()]
    let { child, url } = await startServer(target, port)
    const acknowledged = Array.from({ length: 64 }, () => [])
    const seen = []
    let [writing, following, cutOff] = [true, true, 0]

    async function write(own, client) {
      while (writing) {
        const content = `${client}-${own.length}`
        // The messages have no id, so only the key tells a retry from a new one.
        const headers = { 'content-type': 'application/json', 'idempotency-key': content }
        const call = { method: 'POST', headers, body: JSON.stringify({ messages: { role: 'user', content } }) }
        const append = () =>
          fetch(`${url}/v1/sessions/s${client}/messages`, call).then(
            (answer) => answer.json(),
            () => undefined,
          )
        let result = await append()
        for (; !result; result = await append()) await sleep(100, cutOff++)
        expect(result).toMatchObject({ sequence: own.push(content) })
      }
    }
    async function follow() {
      while (following) {
        const headers = seen.length > 0 ? { 'last-event-id': seen.at(-1).id } : {}
        try {
          for await (const event of sentEvents(await send(`${url}/v1/events`, { headers }))) seen.push(event)
        } catch {
          await sleep(50)
        }
      }
    }

    const [writers, follower] = [Promise.all(acknowledged.map(write)), follow()]
    const progress = async () => {
      const before = acknowledged.flat().length
      await vi.waitUntil(() => acknowledged.flat().length > before + 150, { timeout: 60_000, interval: 5 })
    }
    for (let kills = 0; kills < 2; kills++) {
      await progress()
      child.kill('SIGKILL')
      await once(child, 'exit')
      child = (await startServer(target, port)).child
    }
    await progress()
    writing = false
    await writers

    const journal = await open(target)
    const events = await everything((page) => journal.events(page))
    await vi.waitUntil(() => seen.length >= events.length, 60_000)
    following = false
    child.kill('SIGTERM')
    await follower
    expect(await Promise.all(acknowledged.map((_, client) => texts(journal.session(`s${client}`))))).toEqual(
      acknowledged,
    )
    expect(seen.map(({ data }) => data)).toEqual(events)
    expect(cutOff).toBeGreaterThan(0)
  })
})

test('a shutdown answers the write that is under way, ends the streams and exits with 0', async () => {
  const target = sqlite.target()
  const { child, url } = await startServer(target)
  const stream = await send(`${url}/v1/events`)
  const headers = { 'content-type': 'application/json', expect: '100-continue' }
  const append = request(`${url}/v1/sessions/chat/messages`, { method: 'POST', headers })
  append.flushHeaders()
  await once(append, 'continue')
  child.kill('SIGTERM')
  await text(stream)
  const [response] = await once(append.end(JSON.stringify({ messages: say('last') })), 'response')
  expect([response.statusCode, (await outcomeOf(child)).status]).toEqual([200, 0])
  expect(await texts((await open(target)).session('chat'))).toEqual(['last'])
})

test('a shutdown lets a slow client read the rest of a large answer', async () => {
  const { journal, server } = await served(':memory:')
  await journal.session('chat').record('blob', 'x'.repeat(20_000_000))
  const response = await send(`${server.url}/v1/log`)
  const closed = server.close()
  expect((await text(response)).length).toBeGreaterThan(20_000_000)
  await closed
})

test('a shutdown does not wait for a connection that has asked nothing, as browsers keep', async () => {
  const { server } = await served(':memory:')
  const spare = connect(Number(new URL(server.url).port), '127.0.0.1')
  await once(spare, 'connect')
  await ask(`${server.url}/health`)
  expect(await Promise.race([server.close(), sleep(5000, 'waiting')])).toBe(undefined)
})

test.each([{ 'content-length': 30 }, {}])('a body that breaks off is no fault of the server: %o', async (length) => {
  const { journal, server, api } = await served(':memory:')
  await journal.session('chat').append(say('m1'))
  const headers = { ...length, expect: '100-continue' }
  const clear = request(`${server.url}/v1/sessions/chat/clear`, { method: 'POST', headers }).on('error', () => {})
  await once(clear, 'continue')
  clear.destroy()
  const status = await vi.waitUntil(
    async () => /clear",status="(\d+)/.exec(await api.ok('GET', '/metrics'))?.[1],
    10_000,
  )
  expect([status, await texts(journal.session('chat'))]).toEqual(['400', ['m1']])
})

test('an event id of another history is refused, since going on would skip events', async () => {
  const [ours, theirs] = [await served(':memory:'), await served(':memory:')]
  for (const { journal } of [ours, theirs]) await journal.session('chat').append(say('m1'))
  const { id } = (await theirs.api.follow('/v1/events').next()).value
  expect(await ask(`${ours.server.url}/v1/events`, { headers: { 'last-event-id': id } })).toMatchObject({ status: 400 })
})

test.each([0, 2])(
  "a client that has the end of a run's %i chunks is told to stop, and one that lacks it gets it",
  async (chunks) => {
    const { journal, server } = await served(':memory:')
    const run = await journal.session('chat').startRun()
    for (let n = 0; n < chunks; n++) await run.write('piece')
    await run.finish()
    const url = `${server.url}/v1/runs/${run.id}/stream`
    const events = []
    for await (const event of sentEvents(await send(url, { headers: { 'last-event-id': String(chunks) } })))
      events.push(event)
    expect(events).toMatchObject([{ event: 'end', data: { status: 'finished' } }])
    const again = { headers: { 'last-event-id': events[0].id } }
    expect(await ask(url, again)).toMatchObject({ status: 204, body: '' })
    expect((await ask(`${server.url}/v1/runs/unknown/stream`, again)).status).toBe(404)
  },
)

test('a client that does not read makes the server read no further, and one that leaves ends its subscription', async () => {
  const { journal, server } = await served(':memory:')
  const TOTAL = 60
  for (let n = 0; n < TOTAL; n++) await journal.session('chat').record('blob', 'x'.repeat(1_000_000))
  const subscribe = journal.subscribe.bind(journal)
  let [read, ended] = [0, false]
  journal.subscribe = async function* (options) {
    try {
      for await (const event of subscribe(options)) yield ++read && event
    } finally {
      ended = true
    }
  }
  const response = await send(`${server.url}/v1/events`)
  await vi.waitUntil(() => read > 0, 10_000)
  for (let before = -1; before !== read; await sleep(200)) before = read
  expect(read).toBeLessThan(TOTAL / 2)
  const events = sentEvents(response)
  for (let position = 1; position <= TOTAL; position++) expect((await events.next()).value.data.position).toBe(position)
  response.destroy()
  await vi.waitUntil(() => ended, 10_000)
})

test('serve delivers to the sinks', async () => {
  const target = sqlite.target()
  const bodies = []
  const hook = createServer(async (request, response) => response.end(String(bodies.push(await text(request)))))
  await once(hook.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => void hook.close())
  const journal = await open(target)
  await journal.outbox.add('hook', { webhook: `http://127.0.0.1:${hook.address().port}`, idleMs: 1 })
  await startServer(target, 0, { env: { SESSION_JOURNAL_WEBHOOK_SECRET: 'sesame' } })
  await journal.session('chat').append([say('pears'), { role: 'assistant', content: 'Yes' }])
  await vi.waitFor(() => expect(bodies.join()).toContain('pears'), 20_000)
})
