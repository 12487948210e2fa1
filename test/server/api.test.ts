import { setTimeout as sleep } from 'node:timers/promises'
import { describe, expect, test, vi } from 'vitest'
import { defineProjection } from '../../src/index.js'
import { engines, open } from '../support/engines.js'
import { whileLocked } from '../support/lock.js'
import { say, texts } from '../support/messages.js'
import { ask, served } from './client.js'

const CHAT = '/v1/sessions/chat'
const answer = (id, more) => ({ id, role: 'assistant', content: id, ...more })
const ids = ({ items }) => items.map(({ id }) => id)

describe.each(engines)('the HTTP API on $name', (engine) => {
  test('every route does what its OpenAPI document says', async () => {
    const { journal, api, uncalled } = await served(engine.target())
    const { ok } = api
    expect(await ok('POST', '/v1/sessions', { id: 'chat', title: 'Fruit', tags: ['a', 'b'] })).toMatchObject({
      id: 'chat',
      sequence: 1,
    })
    const usage = { inputTokens: 3, outputTokens: 2 }
    await ok('POST', `${CHAT}/messages`, { messages: [say('pears'), answer('m2')], usage, model: 'model-a' })
    await ok('POST', `${CHAT}/messages`, { messages: [say('m3'), answer('m4')], usage, model: 'model-b' })
    await ok('PATCH', CHAT, { pinned: true, metadata: { owner: 'x' } })
    expect(await ok('GET', CHAT)).toEqual(await journal.session('chat').info())
    expect(await ok('GET', '/v1/resolve?text=CH')).toMatchObject({ id: 'chat', pinned: true })
    expect(await ok('GET', `${CHAT}/messages`)).toEqual(await journal.session('chat').transcript())
    const { nextCursor } = await ok('GET', `${CHAT}/messages?limit=3&order=desc`)
    expect((await ok('GET', `${CHAT}/messages?order=desc&raw=false&cursor=${nextCursor}`)).items).toEqual([
      expect.not.objectContaining({ raw: expect.anything() }),
    ])
    expect((await ok('GET', `${CHAT}/records`)).items[0]).toEqual(say('pears'))
    expect(ids(await ok('GET', '/v1/sessions?tags=a&tags=b&includeSubagents=true'))).toEqual(['chat'])
    expect((await ok('GET', '/v1/search?q=pears')).items).toMatchObject([{ messageId: 'pears' }])
    expect((await ok('GET', '/v1/usage?by=day&model=model-a')).total).toMatchObject(usage)
    expect(await ok('GET', `${CHAT}/export?format=markdown`)).toContain('pears')

    expect(await ok('POST', `${CHAT}/fork`, { id: 'copy', at: 'm2' })).toMatchObject({ id: 'copy', messageCount: 2 })
    await ok('POST', `${CHAT}/rewind`, { from: 'm4', append: answer('m5') })
    expect(await ok('GET', `${CHAT}/branch-points`)).toEqual([{ messageIds: ['m4', 'm5'] }])
    expect(ids(await ok('GET', `${CHAT}/messages?branch=m4`))).toEqual(['pears', 'm2', 'm3', 'm4'])
    await ok('POST', `${CHAT}/switch`, { messageId: 'm4' })
    expect(await ok('GET', `${CHAT}/alternatives?messageId=m5`)).toMatchObject([
      { id: 'm4', state: 'active' },
      { id: 'm5', state: 'rewound' },
    ])
    await ok('POST', `${CHAT}/switch`, { messageId: 'm5' })
    await ok('POST', `${CHAT}/compact`, { summary: 'So far', keepFrom: 'm5' })
    expect(await ok('GET', `${CHAT}/context?as=openai`)).toMatchObject([{ content: 'So far' }, { content: 'm5' }])
    expect(await ok('GET', `${CHAT}/resume`)).toMatchObject({ status: 'clean' })
    const types = await ok('GET', '/v1/log/types')
    expect(types).toContain('messages.appended')
    await ok('POST', `${CHAT}/record`, { type: 'order.placed', data: { pears: 2 } })
    expect((await ok('GET', '/v1/log?type=order.placed')).items).toMatchObject([{ data: { pears: 2 } }])
    expect(await ok('GET', '/v1/log/types')).toEqual([...types, 'order.placed'].sort())
    expect((await api.follow('/v1/events?after=1').next()).value.data).toMatchObject({ position: 2 })

    const { leaseId } = await ok('POST', `${CHAT}/lease`)
    await ok('PUT', `${CHAT}/lease`, undefined, { 'Lease-Id': leaseId })
    await ok('DELETE', `${CHAT}/lease`, undefined, { 'Lease-Id': leaseId })
    await ok('POST', `${CHAT}/runs`, { id: 'r1', input: say('m6') })
    await ok('POST', '/v1/runs/r1/messages', { messages: answer('m7') })
    await ok('POST', '/v1/runs/r1/chunks', { chunk: 'Done' })
    await ok('POST', '/v1/runs/r1/heartbeat', { phase: 'writing' })
    expect(await ok('POST', '/v1/runs/r1/finish')).toMatchObject({ status: 'finished', phase: 'writing' })
    const streamed = []
    for await (const event of api.follow('/v1/runs/r1/stream')) streamed.push(event)
    expect(streamed).toEqual([
      { id: '1', data: { index: 1, chunk: 'Done' } },
      { id: 'end', event: 'end', data: await ok('GET', '/v1/runs/r1') },
    ])
    await ok('POST', `${CHAT}/runs`, { id: 'r2' })
    await ok('POST', '/v1/runs/r2/cancel')
    expect(await ok('POST', '/v1/runs/r2/heartbeat')).toEqual({ aborted: true })
    await ok('POST', '/v1/runs/r2/charge', { usage, model: 'model-c' })
    expect((await ok('GET', '/v1/ledger')).items.at(-1)).toMatchObject({ runId: 'r2', model: 'model-c', usage })
    await ok('POST', '/v1/runs/r2/fail', { error: 'Stopped' })
    expect(ids(await ok('GET', '/v1/runs?status=cancelled'))).toEqual(['r2'])

    const fresh = await ok('POST', '/v1/routes/tg%2F1/reset', { title: 'Fresh' })
    expect(await ok('GET', '/v1/routes/tg%2F1')).toEqual(fresh)
    await ok('PUT', '/v1/routes/tg%2F1', { sessionId: 'copy' })
    expect((await ok('GET', '/v1/routes?prefix=tg')).items).toMatchObject([{ key: 'tg/1', sessionId: 'copy' }])
    await ok('DELETE', '/v1/routes/tg%2F1')
    expect(await api.refusal('GET', '/v1/routes/tg%2F1')).toBe('404 session_not_found')

    const statusAfter = async (method, path) => (await ok(method, CHAT + path)) && (await ok('GET', CHAT)).status
    for (const [method, path, status] of [
      ['POST', '/clear', 'active'],
      ['POST', '/end', 'active'],
      ['POST', '/archive', 'archived'],
      ['POST', '/unarchive', 'active'],
      ['DELETE', '', 'deleted'],
      ['POST', '/undelete', 'active'],
      ['POST', '/purge', 'purged'],
    ])
      expect(await statusAfter(method, path)).toBe(status)

    expect(await ok('POST', '/v1/sync')).toMatchObject({ sources: 0 })
    await journal.session('said').append(say('m1', 'plums'))
    expect((await ok('POST', '/v1/sessions/said/erase', { messageIds: ['m1'] })).count).toBe(1)
    expect(await texts(journal.session('said'))).toEqual(['*****'])
    await journal.session('said').update({ cwd: '/srv/orchard' })
    expect(await ok('GET', '/v1/projects')).toContain('/srv/orchard')
    expect(await ok('GET', '/v1/permissions')).toEqual({ restore: true })
    expect(await api.refusal('POST', '/v1/sessions/said/restore')).toBe('400 invalid_input')
    expect(await ok('POST', '/v1/vacuum')).toEqual({})
    expect((await ok('POST', '/v1/rebuild', { projections: ['search'] })).projections).toEqual(['search'])
    expect(await ok('POST', '/v1/prune', { olderThan: 1 })).toContainEqual(
      expect.objectContaining({ id: 'copy', done: false }),
    )
    expect([(await ok('GET', '/v1/audit?deep=true')).status, (await ok('GET', '/health')).status]).toEqual(['ok', 'ok'])
    expect(await ok('GET', '/metrics')).toMatch(
      /_count{method="post",route="\/v1\/sessions\/{id}\/messages",status="200"} 2\n.*_healthy 1\n/s,
    )
    expect(uncalled()).toEqual([])
  })

  test('ids and records stay as they were sent, and a long transcript comes whole', async () => {
    const { journal, api } = await served(engine.target())
    const id = '../a/b?c#d %41 é"\\'
    const path = `/v1/sessions/${encodeURIComponent(id)}`
    const json = '{"z":1,"role":"user","__proto__":{"b":1,"a":"\\u0000\\ud800"},"content":"x"}'
    const messages = [JSON.parse(json), ...Array.from({ length: 450 }, (_, n) => say(`m${n}`))]
    await api.ok('POST', `${path}/messages`, { messages })
    expect(await texts(journal.session(id))).toHaveLength(451)
    expect(JSON.stringify((await api.ok('GET', `${path}/messages`)).items.map(({ raw }) => raw))).toBe(
      JSON.stringify(messages),
    )
    const { headers } = await api('GET', `${path}/export?format=html`)
    expect(headers['content-disposition']).toBe(`attachment; filename="x.html"; filename*=UTF-8''x.html`)
    expect(await api.ok('GET', `/v1/log/types?sessionId=${encodeURIComponent(id)}`)).toEqual(['messages.appended'])
    expect(await api.ok('GET', '/v1/log/types?sessionId=other')).toEqual([])
  })

  test('a retry under its key stores nothing, and the guards refuse as in the library', async () => {
    const { api } = await served(engine.target())
    const key = { 'Idempotency-Key': 'k1' }
    const body = { messages: { role: 'user', content: 'Hi' }, expectedSequence: 0 }
    const first = await api.ok('POST', `${CHAT}/messages`, body, key)
    expect(await api.ok('POST', `${CHAT}/messages`, body, key)).toEqual({ ...first, appended: 0, duplicates: 1 })
    expect(await api.ok('POST', '/v1/sessions', {}, key)).toEqual(await api.ok('POST', '/v1/sessions', {}, key))
    expect([
      await api.refusal('POST', `${CHAT}/messages`, body),
      await api.refusal('POST', `${CHAT}/messages`, { messages: say('other') }, key),
      await api.refusal('DELETE', `${CHAT}?expectedSequence=7`),
      await api.refusal('GET', '/v1/sessions/none/export?format=json'),
      await api.refusal('POST', '/v1/runs/none/chunks', { chunk: 'x' }),
    ]).toEqual([
      '409 sequence_conflict',
      '409 idempotency_conflict',
      '409 sequence_conflict',
      '404 session_not_found',
      '404 run_not_found',
    ])
  })

  test('a lease fences others, and a client that falls silent loses it and its run', async () => {
    const target = engine.target()
    const { api } = await served(target)
    const take = (ttlMs) => api.ok('POST', `${CHAT}/lease`, { ttlMs }, { 'Idempotency-Key': 'mine' })
    const lease = { 'Lease-Id': (await take(60_000)).leaseId }
    const append = (headers, path = CHAT) => api.refusal('POST', `${path}/messages`, { messages: say('m1') }, headers)
    expect([await append(), await append(lease), await append(lease, '/v1/sessions/other')]).toEqual([
      '409 lease_held',
      '200 undefined',
      '409 lease_lost',
    ])
    const start = (ttlMs) => api.ok('POST', `${CHAT}/runs`, { id: 'r1', ttlMs }, { ...lease, 'Idempotency-Key': 'run' })
    await start(60_000)
    await api.ok('POST', '/v1/runs/r1/chunks', { chunk: 'Half' })

    // Each retry is the same hold, with less patience.
    await start(100)
    await take(100)
    await vi.waitFor(
      async () =>
        expect([await append(), (await api.ok('GET', '/v1/runs/r1')).status]).toEqual(['200 undefined', 'interrupted']),
      10_000,
    )
    expect([await append(lease), await api.refusal('POST', '/v1/runs/r1/chunks', { chunk: 'x' })]).toEqual([
      '409 lease_lost',
      '409 run_ended',
    ])
    expect((await (await open(target)).session('chat').transcript()).items.at(-1)).toMatchObject({
      text: 'Half',
      partial: true,
    })
  })

  test('a client that only writes to its run keeps the lease that the run is under', async () => {
    const { api } = await served(engine.target())
    const ttlMs = 1500
    const { leaseId } = await api.ok('POST', `${CHAT}/lease`, { ttlMs })
    await api.ok('POST', `${CHAT}/runs`, { id: 'r1' }, { 'Lease-Id': leaseId })
    for (const end = performance.now() + ttlMs * 1.2; performance.now() < end; await sleep(50))
      await api.ok('POST', '/v1/runs/r1/chunks', { chunk: 'x' })
    expect(await api.ok('POST', '/v1/runs/r1/finish')).toMatchObject({ status: 'finished' })
  })

  test('a release that met a busy journal frees the lease when it is sent again', async () => {
    const place = engine.target()
    const { api } = await served(place, { limits: { lockWaitMs: 100 } })
    const lease = { 'Lease-Id': (await api.ok('POST', `${CHAT}/lease`)).leaseId }
    const release = ['DELETE', `${CHAT}/lease`, undefined, lease]
    expect(await whileLocked(place, () => api.refusal(...release))).toBe('503 journal_busy')
    await api.ok(...release)
    await api.ok('POST', `${CHAT}/lease`)
  })

  test('a server that closes lets go of its leases and runs, though the journal stays open', async () => {
    const { api, server, journal } = await served(engine.target())
    const { leaseId } = await api.ok('POST', `${CHAT}/lease`)
    await api.ok('POST', `${CHAT}/runs`, { id: 'r1' }, { 'Lease-Id': leaseId })
    await server.close()
    expect(await journal.session('chat').append(say('m1'))).toMatchObject({ appended: 1 })
    expect(await journal.run('r1').info()).toMatchObject({ status: 'interrupted' })
  })

  test('a retry under its key is answered by a server that never had the run or the lease', async () => {
    const target = engine.target()
    const [first, second] = [await served(target), await served(target)]
    const lease = { 'Lease-Id': (await first.api.ok('POST', `${CHAT}/lease`)).leaseId }
    await first.api.ok('POST', `${CHAT}/runs`, { id: 'r1' }, lease)
    const body = { messages: { role: 'assistant', content: 'Once' } }
    const calls = (key) => [
      ['POST', '/v1/runs/r1/finish', body, { 'Idempotency-Key': `${key} finish` }],
      ['POST', `${CHAT}/messages`, body, { 'Idempotency-Key': key, ...lease }],
    ]
    for (const call of calls('a')) await first.api.ok(...call)
    await first.server.close()
    for (const call of calls('a')) await second.api.ok(...call)
    expect(await Promise.all(calls('b').map((call) => second.api.refusal(...call)))).toEqual([
      '409 run_ended',
      '409 lease_lost',
    ])
    expect(await texts(second.journal.session('chat'))).toEqual(['Once', 'Once'])
  })

  test('health answers 503 while a projection is stalled', async () => {
    const evolve = () => JSON.parse('{')
    const broken = defineProjection({ name: 'broken', version: 1, columns: { n: 'integer' }, keys: () => [], evolve })
    const { api } = await served(engine.target(), { projections: [broken] })
    await api.ok('POST', `${CHAT}/messages`, { messages: say('m1') })
    await vi.waitFor(
      async () => expect(await api('GET', '/health')).toMatchObject({ status: 503, body: { status: 'degraded' } }),
      10_000,
    )
  })
})

test('the OpenAPI document marks what a request cannot do without', async () => {
  const { paths } = (await ask(`${(await served(':memory:')).server.url}/openapi.json`)).body
  expect(paths['/v1/runs/{id}/chunks'].post.requestBody.content['application/json'].schema.required).toEqual(['chunk'])
  const { put, delete: release } = paths['/v1/sessions/{id}/lease']
  for (const { parameters } of [put, release])
    expect(parameters).toContainEqual(expect.objectContaining({ name: 'Lease-Id', required: true }))
})
