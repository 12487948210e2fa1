import assert from 'node:assert/strict'
import { defineProjection, JournalError, type Message, openJournal } from 'session-journal'
import { serve } from 'session-journal/server'
import { webhook } from 'session-journal/sinks'

// A user's program. scripts/check-package.js compiles it strictly against the installed package, and runs it.
const turns = defineProjection({
  name: 'turns',
  version: 1,
  columns: { count: 'integer' },
  keys: () => ['all'],
  evolve: (rows, event) => rows.put('all', { count: (rows.get('all')?.count ?? 0) + event.messages.length }),
})

const journal = await openJournal('app.db', { projections: [turns] })
const chat = journal.session('chat-42')
await chat.append({ id: 'm1', role: 'user', content: 'Hello' })

const messages: Message[] = (await chat.transcript()).items
assert.equal(messages[0]?.text, 'Hello')
assert.equal((await chat.resume({ as: 'anthropic' })).status, 'interrupted_prompt')
assert.equal((await journal.read(turns).select('count').executeTakeFirstOrThrow()).count, 1)
await assert.rejects(chat.append([], { expectedSequence: 0 }), JournalError)
assert.equal(webhook({ url: 'https://hooks.example/turns' }).name, 'webhook')

// These load libraries that the package carries.
assert.ok(await journal.usage())
assert.ok(await journal.secrets())
assert.match((await chat.export({ format: 'html' }).toArray()).join(''), /Hello/)

const server = await serve(journal, { port: 0 })
assert.equal((await fetch(`${server.url}/viewer.js`)).status, 200)
for (const path of ['metrics', 'openapi.json']) assert.equal((await fetch(`${server.url}/${path}`)).status, 200)
await server.close()
await chat.purge()
await journal.close()
