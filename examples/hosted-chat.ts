// The back end of a chat product with many customers, for the AI SDK's `useChat`. See docs/guides/hosting.md.
// It runs as it stands, on SQLite and a mock model. For several hosts, set DATABASE_URL to a postgres:// URL.

import assert from 'node:assert/strict'
import { randomBytes } from 'node:crypto'
import { createUIMessageStreamResponse, streamText, type UIMessage } from 'ai'
import { MockLanguageModelV3, simulateReadableStream } from 'ai/test'
import { Hono } from 'hono'
import { jwt, sign } from 'hono/jwt'
import { openJournal } from 'session-journal'
import { type ChatStore, chatStore } from 'session-journal/ai-sdk'
import { createApp } from 'session-journal/server'

const journal = await openJournal(process.env.DATABASE_URL ?? 'sessions.db')
const jwtSecret = randomBytes(32).toString('hex') // from your secret store, the same on every host

let calls = 0
const model = new MockLanguageModelV3({
  doStream: async () => ({
    stream: simulateReadableStream({
      chunks: [
        { type: 'text-start', id: 't' },
        { type: 'text-delta', id: 't', delta: `Answer ${++calls}` },
        { type: 'text-end', id: 't' },
        {
          type: 'finish',
          finishReason: { unified: 'stop', raw: 'stop' },
          usage: {
            inputTokens: { total: 10, noCache: 4, cacheRead: 6, cacheWrite: 0 },
            outputTokens: { total: 5, text: 5, reasoning: 0 },
          },
        },
      ],
    }),
  }),
})

// 1. Each request gets one customer's journal, and no route sees more.
const app = new Hono<{ Variables: { jwtPayload: { sub: string }; chats: ChatStore } }>()
app.use('/api/*', jwt({ secret: jwtSecret, alg: 'HS256' }), (c, next) => {
  const customer = journal.forTenant(c.get('jwtPayload').sub)
  c.set('chats', chatStore(customer, { chargeSaved: false }))
  return next()
})

// 2. A new prompt, an edit and a regeneration are all this route: the client sends the chat as it should be.
// It chooses every message that is saved, so refuse here what it may not say, such as a system message.
app.post('/api/chat', async (c) => {
  const { id, messages } = await c.req.json<{ id: string; messages: UIMessage[] }>()
  const { chats } = c.var
  await chats.save(id, messages)
  const stream = await chats.answer(id, async ({ session, abortSignal }) => {
    // With tool approvals, use the `messages` that `answer` hands you: only they have the call that is about to run.
    const messages = await session.context({ as: 'ai-sdk', maxTokens: 100_000 })
    return streamText({ model, messages, abortSignal }).toUIMessageStream({
      messageMetadata: ({ part }) =>
        part.type === 'finish' ? { model: model.modelId, usage: part.totalUsage } : undefined,
    })
  })
  return createUIMessageStreamResponse({ stream })
})
app.get('/api/chat/:id', async (c) => Response.json(await c.var.chats.load(c.req.param('id'))))
app.get('/api/chat/:id/stream', async (c) => {
  const stream = await c.var.chats.resume(c.req.param('id'))
  return stream ? createUIMessageStreamResponse({ stream }) : c.body(null, 204)
})
// `useChat`'s `stop()` only disconnects, so have it call this route too.
app.delete('/api/chat/:id/stream', async (c) => {
  await c.var.chats.cancel(c.req.param('id'))
  return c.body(null, 204)
})

// 3. The arrows under an answer.
app.get('/api/chat/:id/alternatives/:message', async (c) =>
  Response.json(await c.var.chats.alternatives(c.req.param('id'), c.req.param('message'))),
)
app.post('/api/chat/:id/switch/:message', async (c) =>
  Response.json(await c.var.chats.switchTo(c.req.param('id'), c.req.param('message'))),
)

// 4. Lists, search and export come from the journal's own routes. They name sessions, not chats: the second customer
// to use a chat id gets a session with a ULID. A session's `route` is `ai-sdk/<chat id>`.
app.route('/journal', createApp(journal, { jwtSecret }))

// 5. Billing goes on from the last position that it has seen. Store that in the transaction that stores the totals.
async function tokensSince(after: number): Promise<{ tokens: Record<string, number>; position: number }> {
  const tokens: Record<string, number> = Object.create(null)
  for (let position = after; ; ) {
    const { items } = await journal.ledger({ after: position })
    if (items.length === 0) return { tokens, position }
    for (const call of items) {
      const tenant = call.tenant ?? ''
      const { inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens } = call.usage
      tokens[tenant] = (tokens[tenant] ?? 0) + inputTokens + outputTokens + cacheReadTokens + cacheWriteTokens
      position = call.position
    }
  }
}

// Two customers use it. The token reads the journal's routes, and only yours write.
async function signIn(sub: string) {
  const token = await sign({ sub, scope: 'read', exp: Math.floor(Date.now() / 1000) + 600 }, jwtSecret)
  const headers = { Authorization: `Bearer ${token}` }
  return {
    get: async (path: string) => JSON.parse(await (await app.request(path, { headers })).text()),
    post: async (path: string, body = {}) =>
      (await app.request(path, { method: 'POST', headers, body: JSON.stringify(body) })).text(),
  }
}
const [acme, bolt] = [await signIn('acme'), await signIn('bolt')]
const turn = { id: 'support', messages: [{ id: 'q', role: 'user', parts: [{ type: 'text', text: 'My invoice?' }] }] }

assert.match(await acme.post('/api/chat', turn), /Answer 1/)
assert.match(await acme.post('/api/chat', turn), /Answer 2/) // regenerate
const [, answer] = await acme.get('/api/chat/support')
const [first] = await acme.get(`/api/chat/support/alternatives/${answer.id}`)
assert.match(await acme.post(`/api/chat/support/switch/${first.id}`), /Answer 1/)

assert.equal((await acme.get('/journal/v1/search?q=invoice')).items.length, 1)
assert.equal((await bolt.get('/journal/v1/search?q=invoice')).items.length, 0)
assert.deepEqual(await bolt.get('/api/chat/support'), [])

// 6. A customer leaves. The chats go, and what was paid for stays.
await journal.forTenant('acme').purge()
assert.deepEqual(await acme.get('/api/chat/support'), [])
assert.equal((await tokensSince(0)).tokens.acme, 30)
await journal.close()
