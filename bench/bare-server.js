import { serve } from '@hono/node-server'
import { Hono } from 'hono'
import { bare } from './stores/bare.js'

// The limit over HTTP: one route that parses a body, and answers once its bare insert is in a group commit.
const store = bare(process.argv[2])
const waiting = []

function commit() {
  const batch = waiting.splice(0)
  store.appendAtOnce(batch)
  for (const { resolve } of batch) resolve()
}

const app = new Hono().post('/v1/sessions/:id/messages', async (context) => {
  const { messages: message } = await context.req.json()
  await new Promise((resolve) => {
    if (waiting.push({ sessionId: context.req.param('id'), message, resolve }) === 1) setImmediate(commit)
  })
  return context.json({ appended: 1 })
})

serve({ fetch: app.fetch, hostname: '127.0.0.1', port: 0 }, ({ port }) => console.log(`http://127.0.0.1:${port}`))
process.on('SIGTERM', () => {
  store.close()
  process.exit()
})
