import { z } from '@hono/zod-openapi'
import { type Operation, operation, optionsOf } from '../operation.js'
import { GUARD, options, order, PAGE, RECORD_OPTIONS, records, text } from '../request-schemas.js'
import { pageOrAll, respond, streamOf } from '../responses.js'
import { appended, message, page, written } from '../result-schemas.js'
import { sessionOf, WRITE_HEADERS } from '../session-of.js'

const EXPORTS = {
  jsonl: { type: 'application/x-ndjson', extension: 'jsonl' },
  json: { type: 'application/json', extension: 'json' },
  markdown: { type: 'text/markdown', extension: 'md' },
  html: { type: 'text/html', extension: 'html' },
}

const forApi = options({ as: z.enum(['anthropic', 'openai', 'ai-sdk']) })
const context = z.array(z.unknown()).describe('Messages, or with `as`, what that API accepts')

export const MESSAGES: Operation[] = [
  operation({
    method: 'get',
    path: '/v1/sessions/{id}/messages',
    summary: 'Read the transcript. With no limit, all of it',
    query: options({ ...PAGE, order, includeRewound: z.boolean(), ids: z.array(text), raw: z.boolean() }),
    result: page(message),
    handle: ({ journal, id, query: { raw = true, ...query } }) =>
      pageOrAll(query, async (place) => {
        const found = await journal.session(id).transcript({ ...query, ...place })
        return raw ? found : { ...found, items: found.items.map((item) => ({ ...item, raw: undefined })) }
      }),
  }),
  operation({
    method: 'post',
    path: '/v1/sessions/{id}/messages',
    summary: 'Append messages. The answer comes once they are on disk',
    body: options(RECORD_OPTIONS).extend({ messages: records }),
    headers: WRITE_HEADERS,
    result: appended,
    handle(call) {
      const { messages, ...given } = optionsOf(call)
      return sessionOf(call).append(messages, given)
    },
  }),
  operation({
    method: 'get',
    path: '/v1/sessions/{id}/records',
    summary: 'Read every record as it was given. With no limit, all of them',
    query: options(PAGE),
    result: page(z.unknown()),
    handle: ({ journal, id, query }) => pageOrAll(query, (place) => journal.session(id).records(place)),
  }),
  operation({
    method: 'get',
    path: '/v1/sessions/{id}/context',
    summary: 'Read what the model sees next',
    query: forApi,
    result: context,
    handle: ({ journal, id, query }) => journal.session(id).context(query),
  }),
  operation({
    method: 'get',
    path: '/v1/sessions/{id}/resume',
    summary: 'Read the context after a crash, with a result for each tool call',
    query: forApi,
    result: z.object({
      status: z.enum(['clean', 'interrupted_prompt', 'interrupted_turn', 'degraded_history']),
      messages: context,
      repairs: z.array(z.object({ kind: text, messageId: z.string() })),
    }),
    handle: ({ journal, id, query }) => journal.session(id).resume(query),
  }),
  operation({
    method: 'post',
    path: '/v1/sessions/{id}/rewind',
    summary: 'Take a message and all after it out of the transcript',
    body: options({ ...RECORD_OPTIONS, append: records }).extend({ from: text }),
    headers: WRITE_HEADERS,
    result: written,
    handle: (call) => sessionOf(call).rewind(optionsOf(call)),
  }),
  operation({
    method: 'post',
    path: '/v1/sessions/{id}/clear',
    summary: 'Rewind every message',
    body: options(GUARD),
    headers: WRITE_HEADERS,
    result: written,
    handle: (call) => sessionOf(call).clear(optionsOf(call)),
  }),
  operation({
    method: 'post',
    path: '/v1/sessions/{id}/compact',
    summary: 'Put a summary in the place of earlier messages in the context',
    body: options({ ...RECORD_OPTIONS, keepFrom: text }).extend({ summary: z.union([text, records]) }),
    headers: WRITE_HEADERS,
    result: written,
    handle: (call) => sessionOf(call).compact(optionsOf(call)),
  }),
  operation({
    method: 'get',
    path: '/v1/sessions/{id}/export',
    summary: 'Download a session',
    query: z.strictObject({ format: z.enum(['jsonl', 'json', 'markdown', 'html']), redact: z.boolean().optional() }),
    types: Object.values(EXPORTS).map(({ type }) => type),
    result: z.unknown(),
    async handle({ journal, id, query }) {
      const { type, extension } = EXPORTS[query.format]
      const pieces = journal.session(id).export(query)[Symbol.asyncIterator]()
      return respond(await streamOf(pieces), `${type}; charset=utf-8`, 200, {
        'Content-Disposition': `attachment; filename="${id.replace(/[^\w-]+/g, '_').slice(0, 100)}.${extension}"`,
        'Content-Security-Policy': 'sandbox',
      })
    },
  }),
]
