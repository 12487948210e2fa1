import { existsSync } from 'node:fs'
import { createRequire } from 'node:module'
import { join } from 'node:path'
import { Hono } from 'hono'
import { Hono as Hono5 } from 'hono5'
import { expect, test } from 'vitest'
import { createApp, serve } from '../../src/server/index.js'
import { runCli } from '../support/cli.js'
import { open } from '../support/engines.js'
import { code, say } from '../support/messages.js'
import { scratch } from '../support/scratch.js'
import { ask, served } from './client.js'

const MESSAGES = '/v1/sessions/chat/messages'
const JSON_TYPE = { 'content-type': 'application/json' }
const good = JSON.stringify({ messages: say('m1') })
const large = JSON.stringify({ messages: say('m1', 'x'.repeat(5000)) })
const post = (body, headers) => ({ method: 'POST', body, headers: { ...JSON_TYPE, ...headers } })

test.each([
  ['malformed JSON', MESSAGES, post('{"messages":'), '400 invalid_input'],
  ['bytes that are not UTF-8', MESSAGES, post(Buffer.from(good.replace('m1', 'é'), 'latin1')), '400 invalid_input'],
  ['a form', MESSAGES, post(good, { 'content-type': 'text/plain' }), '415 invalid_input'],
  [
    'another charset',
    MESSAGES,
    post(good, { 'content-type': 'application/json; charset=latin1' }),
    '415 invalid_input',
  ],
  ['no body', MESSAGES, post(''), '400 invalid_input'],
  ['a message that is text', MESSAGES, post('{"messages":[{"role":"user"},"Hi"]}'), '400 invalid_input'],
  ['a misspelt guard', MESSAGES, post('{"messages":{},"expectSequence":3}'), '400 invalid_input'],
  ['deep nesting', MESSAGES, post(`{"messages":{"a":${'['.repeat(400)}${']'.repeat(400)}}}`), '413 limit_exceeded'],
  ['an oversized body', MESSAGES, post(large), '413 limit_exceeded'],
  [
    'an oversized body of no stated length',
    MESSAGES,
    post(large, { 'transfer-encoding': 'chunked' }),
    '413 limit_exceeded',
  ],
  ['a broken escape', '/v1/sessions/a%E9/messages', post(good), '400 invalid_input'],
  ['a control character', '/v1/sessions/a%00/messages', post(good), '400 invalid_input'],
  ['a bad cursor', '/v1/sessions?cursor=abc', {}, '400 invalid_input'],
  ['a bad cursor with no limit', `${MESSAGES}?cursor=abc`, {}, '400 invalid_input'],
  ['a bad limit', '/v1/sessions?limit=1e9', {}, '400 invalid_input'],
  ['a bad event id', '/v1/events', { headers: { 'last-event-id': '7' } }, '400 invalid_input'],
  ['a path to sync', '/v1/sync', post('{"sources":["."]}'), '400 invalid_input'],
  ['a path to audit', '/v1/audit?backup=.', {}, '400 invalid_input'],
  ['a file beside the viewer', '/..%2Findex.js', {}, '404 not_found'],
  ['a foreign Host', MESSAGES, post(good, { host: 'shop.example' }), '403 forbidden'],
  ['a Host that only starts as ours', '/', { headers: { host: '127.0.0.1.shop.example' } }, '403 forbidden'],
  ['a foreign Origin', MESSAGES, post(good, { origin: 'http://shop.example' }), '403 forbidden'],
  ["another local port's Origin", MESSAGES, post(good, { origin: 'http://127.0.0.1:1' }), '403 forbidden'],
  ['an opaque Origin', MESSAGES, post(good, { origin: 'null' }), '403 forbidden'],
  ["a foreign page's image", '/v1/sessions', { headers: { 'sec-fetch-site': 'cross-site' } }, '403 forbidden'],
])('%s is refused, and nothing is written', async (_, path, request, refusal) => {
  const { server, journal } = await served(':memory:', { maxBodyBytes: 4000 })
  const { status, body } = await ask(server.url + path, request)
  expect([`${status} ${body.error?.code}`, (await journal.events()).items]).toEqual([refusal, []])
})

test('its own pages, allowed names and bodies of no stated length are served', async () => {
  const { server } = await served(':memory:', { allowedHosts: ['Journal.internal'] })
  for (const headers of [
    { origin: server.url, 'sec-fetch-site': 'same-origin' },
    { host: 'journal.internal', origin: 'https://journal.internal' },
    { host: '[::1]:80' },
    { 'transfer-encoding': 'chunked' },
  ])
    expect((await ask(server.url + MESSAGES, post(good, headers))).status).toBe(200)
})

test('with a token, every route of the API needs it', async () => {
  const { server, api } = await served(':memory:', { token: 'sesame' })
  const { paths } = (await ask(`${server.url}/openapi.json`, { headers: { authorization: 'bearer sesame' } })).body
  const routes = Object.entries({ ...paths, '/openapi.json': { get: {} } }).flatMap(([path, methods]) =>
    Object.keys(methods).map((method) => [method, path.replace('{id}', 'x')]),
  )
  for (const [index, [method, path]] of routes.entries()) {
    const headers = [{}, { authorization: 'Bearer sesam' }, { authorization: 'Bearer sesame2' }][index % 3]
    expect(await ask(server.url + path, { method, headers })).toMatchObject({
      status: 401,
      headers: { 'www-authenticate': 'Bearer' },
    })
  }
  await api.ok('GET', '/health')
})

test('an address other than loopback needs a token, before a journal is made', async () => {
  const journal = await open(':memory:')
  const file = join(scratch(), 'journal.db')
  // An address for documentation, which no machine has: were the guard gone, nothing would listen.
  const { status, stderr } = await runCli(['serve', '--host', '192.0.2.1', '--port', '0', '--journal', file])
  expect([status, existsSync(file), stderr]).toEqual([2, false, expect.stringContaining('SESSION_JOURNAL_TOKEN')])
  expect(await code(serve(journal, { host: '192.0.2.1', port: 0 }))).toBe('invalid_input')
  const fromOutside = { incoming: { socket: { localAddress: '192.0.2.1' } } }
  expect((await createApp(journal).request('/health', {}, fromOutside)).status).toBe(403)
})

test('a token that no client could send is refused at the start, and is not repeated', async () => {
  const journal = await open(':memory:')
  for (const token of ['sésame', '芝麻', ' sesame', 'sesame ', 'ses\tame', 'sesame\n', 's'.repeat(12_001)]) {
    expect(() => createApp(journal, { token }), token).toThrow(expect.objectContaining({ code: 'invalid_input' }))
    expect(await code(serve(journal, { token, port: 0 }))).toBe('invalid_input')
  }
  const file = join(scratch(), 'journal.db')
  const env = { SESSION_JOURNAL_TOKEN: 'sésame' }
  const { status, stderr } = await runCli(['serve', '--port', '0', '--journal', file], { env })
  expect([status, existsSync(file), stderr.includes('sésame')]).toEqual([2, false, false])
  expect(stderr).toContain('SESSION_JOURNAL_TOKEN cannot be sent')

  const token = 'open "sesame" ~'.padEnd(12_000, '!')
  const { url } = (await served(':memory:', { token })).server
  expect((await fetch(`${url}/health`, { headers: { authorization: `Bearer ${token}` } })).status).toBe(200)
})

test('a port that is taken is a clear error', async () => {
  const { server, journal } = await served(':memory:')
  await expect(serve(journal, { port: Number(new URL(server.url).port) })).rejects.toThrow(
    'Choose another host or port',
  )
})

test('a full queue answers 503, and says when to try again', async () => {
  const journal = await open(':memory:', { limits: { queueDepth: 1 } })
  const app = createApp(journal)
  const answers = await Promise.all(
    ['a', 'b'].map((id) => app.request(MESSAGES, post(JSON.stringify({ messages: say(id) })))),
  )
  expect(answers.map(({ status, headers }) => [status, headers.get('retry-after')])).toEqual([
    [200, null],
    [503, '1'],
  ])
  expect((await answers[1].json()).error.code).toBe('journal_busy')
})

test("mounted in another app, it guards its own routes and leaves that app's alone", async () => {
  const app = new Hono().route('/journal', createApp(await open(':memory:'), { token: 'sesame' }))
  app.get('/journal/mine', (context) => context.text('mine'))
  const statuses = [
    await app.request('/journal/mine'),
    await app.request('/journal/health'),
    await app.request('/journal/openapi.json'),
    await app.request(`/journal${MESSAGES}`, post(good, { authorization: 'Bearer sesame' })),
  ].map(({ status }) => status)
  expect(statuses).toEqual([200, 401, 401, 200])
})

test("mounted in an app with its own copy of Hono, it shows the viewer, and takes none of that app's routes", async () => {
  const require = createRequire(import.meta.url)
  const journal = await open(':memory:')
  const app = new (require('hono').Hono)().use(require('hono/trailing-slash').trimTrailingSlash())
  app.route('/journal', createApp(journal)).route('/', createApp(journal))
  app.get('/mine', (context) => context.text('mine'))
  const answers = await Promise.all(
    ['/mine', '/journal', '/journal/', '/journal/nope'].map((path) => app.request(path)),
  )
  expect(answers.map(({ status }) => status)).toEqual([200, 200, 301, 404])
})

test('mounted in Hono 5, it writes, reads and refuses', async () => {
  const app = new Hono5().route('/journal', createApp(await open(':memory:')))
  expect((await app.request(`/journal${MESSAGES}`, post(good))).status).toBe(200)
  expect(await (await app.request(`/journal${MESSAGES}?limit=1`)).json()).toMatchObject({ items: [{ id: 'm1' }] })
  expect((await app.request('/journal/openapi.json', { headers: { origin: 'null' } })).status).toBe(403)
})

test('bodies under way are bounded together, and give their room back', async () => {
  const app = createApp(await open(':memory:'), { maxBodyBytes: good.length })
  const statuses = await Promise.all(
    Array.from({ length: 17 }, async () => (await app.request(MESSAGES, post(good))).status),
  )
  expect([statuses.sort(), (await app.request(MESSAGES, post(good))).status]).toEqual([
    [...Array(16).fill(200), 503],
    200,
  ])
})

test('health answers 503 while its database does not answer', async () => {
  const journal = await open(':memory:')
  journal.health = () => new Promise(() => {})
  expect((await createApp(journal).request('/health')).status).toBe(503)
})
