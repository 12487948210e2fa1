import { createHmac } from 'node:crypto'
import { text } from 'node:stream/consumers'
import { setTimeout as sleep } from 'node:timers/promises'
import Database from 'better-sqlite3'
import { Webhook } from 'standardwebhooks'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { replay } from '../../src/index.js'
import { hindsight, SinkError } from '../../src/sinks.js'
import { Child, race } from '../crash/child.js'
import { everything } from '../support/answers.js'
import { runCli } from '../support/cli.js'
import { engines, open } from '../support/engines.js'
import { code } from '../support/messages.js'
import { scratch } from '../support/scratch.js'
import { seeded } from '../support/seeded.js'
import { soakTest } from '../support/soak.js'
import { exchange, exchanges, hindsightStandIn, serve } from './stand-in.js'

const PATIENCE = { timeout: 20_000 }
const sqlite = engines[0].target
const turnsIn = (service) =>
  service
    .contents()
    .join()
    .match(/(ask|answer)\w*-\d+/g)
    .sort()
const wordsOf = (messages) => messages.map(({ content }) => content.slice(0, -1)).sort()

function setVariable(name, value) {
  vi.stubEnv(name, value)
  onTestFinished(() => vi.unstubAllEnvs())
}

async function connected(place, settings?, serviceOptions?) {
  const [journal, service] = [await open(place), await hindsightStandIn(serviceOptions)]
  await journal.outbox.add('memory', { hindsight: service.url, bank: 'bank', rate: 60_000, ...settings })
  return { journal, service, chat: journal.session('chat'), drain: async () => (await journal.outbox.drain())[0] }
}

describe.each(engines)('the outbox on $name', ({ target }) => {
  test('cuts by human turns under the slice id, with an overlap, as a dry run said it would', async () => {
    const { journal, service, chat, drain } = await connected(target(), { turns: 2, overlap: 1 })
    await chat.append(exchanges(1, 5))
    const [{ deliveries, waiting }] = await journal.outbox.drain({ dryRun: true })
    expect([service.submits, waiting]).toEqual([0, { sessions: 1, slices: 0, messages: 10 }])
    expect(await drain()).toMatchObject({ delivered: 3, waiting: { sessions: 0 } })
    expect([...service.documents.keys()]).toEqual(['chat-ru1-a2', 'chat-ru2-a4', 'chat-ru4-a5'])
    expect(service.contents()).toEqual(deliveries.map(({ content }) => content))
    expect([(await drain()).delivered, (await chat.info()).sequence]).toEqual([0, 1])
  })

  test('in the background a slice waits for the next turn, and a tail with no human turn for the end or idleness', async () => {
    const [place, service] = [target(), await hindsightStandIn()]
    const sinks = [hindsight({ url: service.url, bank: 'bank', turns: 1 })]
    const before = await open(place)
    await before.session('chat').append(exchanges(1, 2))
    await before.session('idle').append({ id: 'a', role: 'assistant', content: 'alone', timestamp: '2020-01-01' })
    const journal = await open(place, { sinks, reconcile: { budgetMs: 20_000 } })
    expect([...service.documents.keys()].sort()).toEqual(['chat-ru1-a1', 'idle-ra-a'])
    await journal.session('chat').end()
    await vi.waitUntil(() => service.documents.has('chat-ru2-a2'), PATIENCE)
  })

  soakTest(
    'through faults and kills each turn is stored under one id, and the watermark is never ahead',
    async () => {
      const place = target()
      const { journal, service } = await connected(place, { turns: 2, timeoutMs: 700 })
      const sessions = ['a', 'b', 'c', 'd']
      for (const id of sessions) await journal.session(id).append(exchanges(1, 7, id))
      const draw = seeded('outbox')
      const faults = [500, 'hang', 'fail later', 'store and drop', 'forget']
      service.fault = () => (service.submits % 3 === 1 ? faults.pop() : undefined)

      for (let kill = 0; kill < 6; kill++) {
        const child = new Child('drain')
        child.begin({ target: place })
        const submits = service.submits
        await vi.waitUntil(() => service.submits > submits + 1, { ...PATIENCE, interval: 2 })
        await child.killAfter(draw(0, 40))
        const confirmed = await everything((page) => journal.events({ ...page, type: 'sink.confirmed' }))
        expect([...service.documents.keys()]).toEqual(expect.arrayContaining(confirmed.map(({ data }) => data.slice)))
      }
      await race('drain', [{ target: place }])
      expect(faults).toEqual([])
      expect(turnsIn(service)).toEqual(wordsOf(sessions.flatMap((id) => exchanges(1, 7, id))))
    },
    120_000,
  )

  test('two processes that drain at once never have two deliveries in flight', async () => {
    const place = target()
    const { journal, service } = await connected(place, { turns: 1, concurrency: 1 })
    for (const id of ['a', 'b', 'c']) await journal.session(id).append(exchanges(1, 4, id))
    await race('drain', [{ target: place }, { target: place }])
    expect([service.mostInFlight, service.submits, service.documents.size]).toEqual([1, 12, 12])
  })

  test('after a rebuild, or a replay of a backup with the cuts, nothing goes out under a new id', async () => {
    const { journal, service, chat, drain } = await connected(target())
    await chat.append(exchanges(1, 1))
    await drain()
    await chat.append(exchanges(2, 2))
    service.fault = () => (response) => response.writeHead(429, { 'retry-after': '3600' }).end()
    expect(await drain()).toMatchObject({ status: 'paused', waiting: { slices: 1 } })
    const submits = service.submits
    await chat.append([{ id: 'a2', role: 'assistant', content: 'long '.repeat(9000) }, ...exchange(3)])
    await journal.rebuild()
    expect([(await drain()).status, service.submits]).toEqual(['paused', submits])

    const [folder, to] = [scratch(), target()]
    await journal.backup(folder)
    await replay(folder, { to })
    service.fault = () => undefined
    await (await open(to)).outbox.drain()
    await journal.outbox.retry()
    await drain()
    expect([...service.documents.keys()]).toEqual(['chat-ru1-a1', 'chat-ru2-a2', 'chat-ru3-a3'])
  })

  test('no secret, private range, deleted session or copy reaches the service', async () => {
    const { journal, service, chat, drain } = await connected(target(), { turns: 1, overlap: 1 })
    const secret = `ghp_${'aB3d'.repeat(9)}`
    const say = (id, content, role = 'user') => ({ id, role, content })
    await chat.append([
      say('open', `MY_PASSWORD=hunter2hunter2 <channel chat_id="${secret}">`),
      {
        role: 'assistant',
        tool_calls: [{ id: 'c', function: { name: 'run', arguments: JSON.stringify({ password: 'hunter2' }) } }],
      },
      { role: 'tool', tool_call_id: 'c', content: `${'x'.repeat(1975)} ${secret}` },
      say('revised', 'harmless'),
    ])
    await chat.update({ private: true })
    await chat.append([say('closed', 'hush'), say('revised', 'hush now')])
    await journal.session('helper').create({ parent: { id: 'chat', relation: 'subagent' } })
    await journal.session('helper').append(say('h', 'hush'))
    await journal.session('deeper').create({ parent: { id: 'helper', relation: 'subagent' } })
    await journal.session('deeper').append(say('d', 'hush'))
    await chat.update({ private: false })
    await chat.append([say('closed', 'hush again'), say('later', 'public')])
    await chat.compact({ summary: [say('sum', 'hush, in short', 'assistant')] })
    await chat.fork()
    await journal.session('gone').append(say('g', 'hush'))
    await journal.session('gone').delete()

    const sent = JSON.stringify([await journal.outbox.drain({ dryRun: true }), await drain(), service.received])
    expect(sent).not.toMatch(/hush|hunter2|ghp_/)
    expect([...service.documents.keys()]).toEqual([expect.stringMatching(/^chat-ropen-/), 'chat-ropen-later'])
    expect((await chat.purge()).remaining.sinks).toEqual(['memory'])
  })
})

describe.each(engines)("a purge takes a sink's error along, which may quote the session, on $name", ({ target }) => {
  test.each(['during the call', 'after it'])('%s', async (when) => {
    const deliver = async ({ content }) => {
      if (when === 'during the call') await journal.session('chat').purge()
      throw new SinkError(`Cannot store ${content}`, { retryAfterMs: 3_600_000 })
    }
    const journal = await open(target(), { sinks: [{ name: 'own', deliver }] })
    await journal.session('chat').append(exchange(1, 'zebra'))
    await journal.outbox.drain()
    if (when === 'after it') {
      await journal.session('other').append(exchange(1))
      await journal.session('other').purge()
      expect((await journal.outbox.status())[0].error).toContain('zebra')
      await journal.session('chat').purge()
    }
    expect(await journal.outbox.status()).toMatchObject([
      { status: 'paused', error: 'It failed on a session that has since been purged.' },
    ])
  })
})

test('a refused slice is set aside and blocks nothing, until it is retried', async () => {
  const { journal, service, drain } = await connected(sqlite(), { turns: 1 })
  for (const id of ['a', 'b']) await journal.session(id).append(exchanges(1, 2, id))
  service.fault = ([{ content }]) => (content.includes('aska-1') ? 422 : undefined)
  expect(await drain()).toMatchObject({
    status: 'ok',
    delivered: 3,
    refused: [{ sessionId: 'a', slice: 'a-ru1-a1', reason: 'HTTP 422: No' }],
  })
  expect((await journal.audit({ deep: true })).items).toMatchObject([{ kind: 'slice_refused', sessionId: 'a' }])
  service.fault = () => undefined
  expect((await drain()).delivered).toBe(0)
  await journal.outbox.retry('memory')
  expect(await drain()).toMatchObject({ delivered: 1, refused: [] })
})

test('a clear withholds nothing, a rewind does, and ids that are used again replace nothing', async () => {
  const { service, chat, drain } = await connected(sqlite(), { turns: 1 })
  await chat.append(exchange(1, 'old'))
  await chat.clear()
  await chat.append([...exchange(1, 'new'), ...exchange(2, 'undone')])
  await chat.rewind({ from: 'u2' })
  await drain()
  expect(turnsIn(service)).toEqual(wordsOf([...exchange(1, 'old'), ...exchange(1, 'new')]))
})

test('a slice whose operation never completes is set aside in the end, and keeps its parts through a change of settings', async () => {
  const { journal, service, chat, drain } = await connected(sqlite(), { turns: 1 })
  await chat.append([exchange(1)[0], { id: 'a1', role: 'assistant', content: 'long '.repeat(7000) }, ...exchange(2)])
  service.fault = ([{ document_id }]) => (document_id.endsWith('p2of2') ? 'forget' : undefined)
  // This makes each back-off zero.
  vi.spyOn(Math, 'random').mockReturnValue(-1)
  onTestFinished(() => vi.restoreAllMocks())
  expect([(await drain()).status, (await drain()).refused.length]).toEqual(['paused', 1])
  service.fault = () => undefined
  await journal.outbox.add('memory', { hindsight: service.url, bank: 'bank', roles: ['user'] })
  await journal.outbox.retry()
  await drain()
  expect([...service.documents.keys()]).toEqual(['chat-ru1-a1-p1of2', 'chat-ru2-a2', 'chat-ru1-a1-p2of2'])
})

test('a watch delivers as it goes, and removing the sink stops it', async () => {
  const { journal, service, chat } = await connected(sqlite(), { turns: 1 })
  const stop = new AbortController()
  const watching = journal.watch({ signal: stop.signal })
  service.fault = () => void journal.outbox.remove('memory')
  await chat.append(exchanges(1, 9))
  await vi.waitUntil(async () => (await journal.events({ type: 'sink.cut' })).items.length > 1, PATIENCE)
  // A drain waits until the watch has let go of the sink.
  await journal.outbox.add('memory', { webhook: service.url, fromNow: true })
  await journal.outbox.drain()
  stop.abort()
  await watching
  expect(service.submits).toBe(1)
})

test('a follower takes up new settings without waiting for another message', async () => {
  const { journal, service, chat } = await connected(sqlite(), { turns: 3 })
  await chat.append(exchanges(1, 2))
  // Its delivery shows that the follower has looked at the backlog.
  await journal.session('other').append(exchanges(1, 4, 'other'))
  void journal.outbox.follow()
  await vi.waitUntil(() => service.documents.size === 1, PATIENCE)
  await sleep(1200)
  await journal.outbox.add('memory', { hindsight: service.url, bank: 'bank', rate: 60_000, turns: 1 })
  await vi.waitUntil(() => service.documents.has('chat-ru1-a1'), { timeout: 4000 })
})

test.each(['follow', 'drain'])('a damaged session holds up no other in a %s, and shows in the status', async (call) => {
  const place = sqlite()
  const first = await connected(place, { concurrency: 1 })
  for (const id of ['a', 'b', 'c']) await first.journal.session(id).append(exchanges(1, 4, id))
  await first.journal.close()
  const db = new Database(place)
  db.exec(`drop trigger events_are_only_erased; update events set payload = x'00' where stream = 'b'`)
  db.close()

  const journal = await open(place)
  if (call === 'follow') void journal.outbox.follow()
  else expect(await code(journal.outbox.drain())).toBe('journal_corrupt')
  await vi.waitFor(async () => {
    expect([...first.service.documents.keys()]).toEqual(expect.arrayContaining(['a-ru1-a3', 'c-ru1-a3']))
    expect(await journal.outbox.status()).toMatchObject([{ status: 'paused', error: expect.stringContaining('"b"') }])
  }, 4000)
})

test('a wrong token pauses the sink, discards nothing, and is never stored', async () => {
  setVariable('MEMORY_TOKEN', 'wrong-token')
  const { journal, chat, drain } = await connected(sqlite(), { tokenEnv: 'MEMORY_TOKEN' }, { token: 'right-token' })
  await chat.append(exchange(1))
  expect(await drain()).toMatchObject({
    status: 'paused',
    error: expect.stringContaining('Check the token'),
    refused: [],
  })
  setVariable('MEMORY_TOKEN', 'right-token')
  expect(await drain()).toMatchObject({ status: 'ok', delivered: 1 })
  expect(JSON.stringify([await journal.events(), await journal.health()])).not.toMatch(/(wrong|right)-token/)
})

test.each([
  ['malformed', (response) => response.end('<html>'), /is not Hindsight's/],
  ['empty', (response) => response.end(), /is empty/],
  ['a redirect', (response) => response.writeHead(307, { location: '/elsewhere' }).end(), /HTTP 307/],
  [
    'endless',
    (response) => {
      const pour = () => response.destroyed || response.write(Buffer.alloc(65_536), pour)
      pour()
    },
    /is over \d+ bytes/,
  ],
])('a reply that is %s is a failed attempt', async (_, answer, reason) => {
  const service = await hindsightStandIn()
  service.fault = () => answer
  const delivery = { deliveryId: crypto.randomUUID(), documentId: 'd', content: 'c', tags: [], metadata: {} }
  const attempt = hindsight({ url: service.url, bank: 'b' }).deliver(delivery, new AbortController().signal)
  await expect(attempt).rejects.toMatchObject({ refused: false, message: expect.stringMatching(reason) })
})

test.each([
  {},
  { hindsight: 'localhost:8888', bank: 'b' },
  { hindsight: 'http://127.0.0.1:1' },
  { webhook: 'http://me:secret@127.0.0.1:1' },
  { webhook: 'http://127.0.0.1:1', tokenEnv: 'sk-live-123' },
  { webhook: 'http://127.0.0.1:1', tags: ['{sesion_id}'] },
  { webhook: 'http://127.0.0.1:1', roles: ['robot'] },
])('refuses to add %j', async (options) => {
  const journal = await open(':memory:')
  expect([await code(journal.outbox.add('sink', options)), await journal.outbox.status()]).toEqual([
    'invalid_input',
    [],
  ])
})

test('the command adds a webhook from now on, which gets signed deliveries', async () => {
  const posts = []
  const url = await serve(async (request, response) => {
    posts.push({ headers: request.headers, body: await text(request) })
    response.writeHead(posts.length === 1 ? 202 : 204).end()
  })
  setVariable('HOOK_SECRET', 'sesame')
  const place = sqlite()
  const chat = (await open(place)).session('chat')
  const outbox = async (...args) => JSON.parse((await runCli(['outbox', ...args, '--journal', place, '--json'])).stdout)
  await chat.append(exchange(1))
  await outbox('add', 'hook', '--webhook', url, '--token-env', 'HOOK_SECRET', '--from-now', '--tag', 's:{session_id}')
  await chat.append(exchange(2))
  expect((await outbox('status')).sinks).toMatchObject([{ waiting: { messages: 2 } }])
  expect((await outbox('drain')).sinks).toMatchObject([{ delivered: 1 }])

  const [first, { headers, body }] = posts
  expect([first.body, JSON.parse(body)]).toMatchObject([body, { documentId: 'chat-ru2-a2', tags: ['s:chat'] }])
  const signed = createHmac('sha256', 'sesame').update(
    `${headers['webhook-id']}.${headers['webhook-timestamp']}.${body}`,
  )
  expect(headers['webhook-signature']).toBe(`v1,${signed.digest('base64')}`)
  expect([await outbox('remove', 'hook'), (await outbox('drain', 'hook')).error.code]).toEqual([
    { sinks: [] },
    'invalid_input',
  ])
})

test('a sink without options is refused', async () => {
  await expect((await open(':memory:')).outbox.add('hook')).rejects.toMatchObject({ code: 'invalid_input' })
})

test('U+0000 is never sent, and hides no secret', async () => {
  const { service, chat, drain } = await connected(':memory:', { tags: ['user:{user_id}'] })
  const key = `ghp_${'a1B2c3D4e5F6'.repeat(3)}`
  await chat.create({ metadata: { user_id: 'a\0da' } })
  await chat.append([
    { role: 'user', content: `a\0b ${[...key].join('\0')}` },
    { role: 'assistant', content: [{ type: 'tool_use', id: 'c', name: 'look', input: { at: 'c\0d' } }] },
  ])
  expect(await drain()).toMatchObject({ delivered: 1 })
  expect([...service.documents.values()]).toMatchObject([
    { content: expect.stringMatching(/^user: ab .*"cd"/s), tags: ['user:ada'] },
  ])
  expect(service.received.join()).not.toMatch(/u0000|a1B2c3/)
})

/** Ten sessions of two slices each, drained to a webhook whose status `deliver` gives. */
async function tenSessions(settings, deliver) {
  const journal = await open(sqlite(), { reconcile: false })
  for (let n = 0; n < 10; n++) await journal.session(`s${n}`).append(exchanges(1, 2))
  const url = await serve(async (request, response) => {
    response.writeHead(await deliver(JSON.parse(await text(request)))).end()
  })
  setVariable('HOOK_SECRET', 'sesame')
  await journal.outbox.add('hook', { webhook: url, tokenEnv: 'HOOK_SECRET', turns: 1, rate: 600_000, ...settings })
  return (await journal.outbox.drain())[0]
}

test('sessions are delivered side by side, each in its order', async () => {
  const [inFlight, order] = [new Set(), {}]
  let most = 0
  const report = await tenSessions({}, async ({ sessionId, documentId }) => {
    order[sessionId] = [...(order[sessionId] ?? []), inFlight.has(sessionId) ? 'overlap' : documentId.slice(3)]
    const isFirst = most === 0
    most = Math.max(most, inFlight.add(sessionId).size)
    if (!isFirst) await vi.waitUntil(() => most === 8, { timeout: 5000, interval: 5 })
    inFlight.delete(sessionId)
    return 204
  })
  expect([report.delivered, most]).toEqual([20, 8])
  expect(Object.values(order)).toEqual(Array(10).fill(['ru1-a1', 'ru2-a2']))
})

test('an outage that cuts off many calls is one failure, and is then probed by one call at a time', async () => {
  let calls = 0
  const report = await tenSessions({}, async () => {
    if (++calls === 1) return 204
    await vi.waitUntil(() => calls >= 9, { timeout: 5000, interval: 5 })
    return 503
  })
  expect([report.delivered, report.status, calls]).toEqual([1, 'paused', 1 + 8 + 3])
})

test.each(['whsec_', ''])('the standard\'s library verifies a base64 secret with the prefix "%s"', async (prefix) => {
  const secret = prefix + Buffer.from('a secret of thirty-two bytes, ok').toString('base64')
  const verified = []
  const url = await serve(async (request, response) => {
    const body = await text(request)
    verified.push(
      await Promise.resolve()
        .then(() => new Webhook(secret).verify(body, request.headers))
        .catch(String),
    )
    response.writeHead(204).end()
  })
  setVariable('HOOK_SECRET', secret)
  const journal = await open(':memory:')
  await journal.session('chat').append(exchange(1))
  await journal.outbox.add('hook', { webhook: url, tokenEnv: 'HOOK_SECRET' })
  await journal.outbox.drain()
  expect(verified).toMatchObject([{ documentId: 'chat-ru1-a1' }])
})
