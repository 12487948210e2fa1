import { readFileSync, rmSync } from 'node:fs'
import { request } from 'node:http'
import { join } from 'node:path'
import { fileURLToPath, pathToFileURL } from 'node:url'
import { Hono } from 'hono'
import { describe, expect, inject, onTestFinished, test, vi } from 'vitest'
import { createApp } from '../../src/server/index.js'
import { outcomeOf, runCli, startNode } from '../support/cli.js'
import { engines, open } from '../support/engines.js'
import { say, texts } from '../support/messages.js'
import { BODIES, LINES, RECORDS, SMALL_HEAP } from '../support/oversized.js'
import { scratch, write } from '../support/scratch.js'
import { soakTest } from '../support/soak.js'
import { ask, served, startServer } from './client.js'

const MESSAGES = '/v1/sessions/chat/messages'
const MIB = 1024 * 1024
const env = { NODE_OPTIONS: SMALL_HEAP }
const headers = { 'content-type': 'application/json' }
const post = (url, body) =>
  ask(url + MESSAGES, { method: 'POST', headers: { ...headers, connection: 'keep-alive' }, body })
const bodyOf = (messages) => JSON.stringify({ messages })
const each = (cases, make) => Object.fromEntries(Object.entries(cases).map(([name, value]) => [name, make(value)]))

describe.each(engines)('under a heap of 512 MB, on $name', ({ target }) => {
  soakTest('the server refuses each body that is past a limit, stores nothing of it, and lives on', async () => {
    const { url } = await startServer(target(), 0, { env })
    const statuses = {}
    for (const [name, [, make]] of Object.entries(BODIES)) statuses[name] = (await post(url, make())).status
    expect(statuses).toEqual(each(BODIES, ([status]) => status))
    expect((await post(url, bodyOf(say('m1')))).body).toMatchObject({ appended: 1, sequence: 1 })
  })

  soakTest('the library refuses each write that is past a limit, and lives on', async () => {
    const program = fileURLToPath(new URL('oversized-appends.js', import.meta.url))
    const library = pathToFileURL(join(inject('dist'), 'index.js')).href
    const { stdout, stderr } = await outcomeOf(startNode([program, library, target()], { env }))
    expect(stderr).toBe('')
    expect(JSON.parse(stdout)).toMatchObject({
      refusals: each(RECORDS, () => ({ code: 'limit_exceeded' })),
      messages: 1,
    })
  })

  soakTest('sync keeps each line that it cannot read, reads those around it, and restores the bytes', async () => {
    const [place, root] = [target(), scratch()]
    const lines = Object.values(LINES)
    const content = Buffer.concat(
      lines.flatMap(([, make], n) => [make(), Buffer.from(`\n${JSON.stringify(say(`m${n}`))}\n`)]),
    )
    const file = write(join(root, 'chat.jsonl'), content)
    const synced = await runCli(['sync', file, '--format', 'native', '--json', '--journal', place], { env })
    expect(JSON.parse(synced.stdout).warnings.map(({ kind }) => kind)).toEqual(lines.map(([kind]) => kind))
    rmSync(file)
    const journal = await open(place)
    const [{ id }] = (await journal.sessions()).items
    expect(await texts(journal.session(id))).toEqual(lines.map((_, n) => `m${n}`))
    await journal.restore({ all: true })
    expect(readFileSync(file).equals(content)).toBe(true)
  })
})

soakTest(
  'under a heap of 512 MB, the server stores large bodies within the limits, also when they come at once',
  async () => {
    const { url } = await startServer(join(scratch(), 'journal.db'), 0, { env })
    const large = Array.from({ length: 6 }, (_, n) => bodyOf({ id: n + 1, note: String(n).repeat(40 * MIB) }))
    const answers = await Promise.all(large.map((body) => post(url, body)))
    answers.push(await post(url, bodyOf({ numbers: Array(7_000_000).fill(1) })))
    expect(answers.map(({ body }) => body.appended)).toEqual(Array(7).fill(1))
  },
)

test('a long list is checked whole, and its wrong item is named', async () => {
  const { api } = await served(':memory:')
  const tags = Array.from({ length: 2500 }, (_, n) => (n === 2100 ? 7 : `t${n}`))
  expect((await api('POST', '/v1/sessions', { tags })).body.error.message).toMatch(/^body\.tags\.2100: /)
  const messages = Array.from({ length: 2500 }, (_, n) => say(`m${n}`, '[{"'.repeat(20)))
  expect(await api.ok('POST', MESSAGES, { messages })).toMatchObject({ appended: 2500 })
})

test('a body as deep as the limits allow is stored, also when the app around has read it first', async () => {
  const app = new Hono().use((context, next) => context.req.text().then(next))
  app.route('/', createApp(await open(':memory:', { limits: { nesting: 1000 } })))
  const body = `{"messages":[{"text":"${'x'.repeat(100_000)}","a":${'['.repeat(999)}${']'.repeat(999)}}]}`
  const given = { method: 'POST', body, headers: { ...headers, 'content-length': String(body.length) } }
  expect((await app.request(MESSAGES, given)).status).toBe(200)
})

describe('uploads that stall', () => {
  /** Sixteen, which state `length` and send `sent`. Gives the statuses that they get. */
  async function stall(url, length, sent) {
    const statuses = []
    for (let n = 0; n < 16; n++) {
      const options = { method: 'POST', agent: false, headers: { ...headers, 'content-length': length } }
      const upload = request(url + MESSAGES, options, ({ statusCode }) => statuses.push(statusCode))
      onTestFinished(() => void upload.on('error', () => undefined).destroy())
      await new Promise((resolve) => upload.on('error', resolve).write(Buffer.alloc(sent, ' '), resolve))
    }
    await ask(`${url}/health`)
    return statuses
  }

  test('take no room for what they only announce', async () => {
    const { server } = await served(':memory:')
    const statuses = await stall(server.url, 65 * MIB, 1)
    const answers = [
      await post(server.url, bodyOf(say('m1'))),
      await post(server.url, bodyOf({ a: 'x'.repeat(2 * MIB) })),
    ]
    expect([answers.map(({ status }) => status), statuses]).toEqual([[200, 200], []])
  })

  test('give the room of what they sent to a small write at once, and to a large one once they are silent', async () => {
    const { server } = await served(':memory:', { maxBodyBytes: 2 * MIB })
    const statuses = await stall(server.url, 2 * MIB, 2 * MIB - 1)
    await vi.waitUntil(async () => {
      expect((await post(server.url, bodyOf(say('m1')))).status).toBe(200)
      return statuses.length > 0
    }, 10_000)
    expect(statuses).toEqual([503])

    await stall(server.url, 2 * MIB, 2 * MIB - 1)
    const large = bodyOf({ a: 'x'.repeat(2 * MIB - 100) })
    await vi.waitUntil(async () => (await post(server.url, large).catch(() => ({}))).status === 200, 20_000)
  })
})
