import { z } from '@hono/zod-openapi'
import { APIS } from '../../model/apis.js'
import { attachment } from '../attachment.js'
import { type Operation, operation, sessionOperation } from '../operation.js'
import { pageOrAll, respond, streamOf } from '../responses.js'
import {
  appended,
  GUARD,
  message,
  options,
  order,
  PAGE,
  page,
  RECORD_OPTIONS,
  records,
  text,
  written,
} from '../schemas.js'

const EXPORTS = {
  jsonl: { type: 'application/x-ndjson', extension: 'jsonl' },
  json: { type: 'application/json', extension: 'json' },
  markdown: { type: 'text/markdown', extension: 'md' },
  html: { type: 'text/html', extension: 'html' },
}

const forApi = options({ as: z.enum(APIS), maxTokens: z.int().min(1) })
const context = z.array(z.unknown()).describe('Messages, or with `as`, what that API accepts')

export const MESSAGES: Operation[] = [
  operation({
    method: 'get',
    path: '/v1/sessions/{id}/messages',
    summary: 'Read the transcript. With no limit, all of it',
    description: '`raw=false` leaves out the records.',
    call: 'Session.transcript',
    query: options({ ...PAGE, order, includeRewound: z.boolean(), ids: z.array(text), branch: text, raw: z.boolean() }),
    result: page(message),
    handle: ({ journal, id, query: { raw = true, ...query } }) =>
      pageOrAll(query, async (paging) => {
        const found = await journal.session(id).transcript({ ...query, ...paging })
        return raw ? found : { ...found, items: found.items.map((item) => ({ ...item, raw: undefined })) }
      }),
  }),
  sessionOperation('messages', {
    summary: 'Append messages. The answer comes once they are on disk',
    call: 'Session.append',
    body: options(RECORD_OPTIONS).extend({ messages: records }),
    result: appended,
    handle: (session, { messages, ...given }) => session.append(messages, given),
  }),
  operation({
    method: 'get',
    path: '/v1/sessions/{id}/records',
    summary: 'Read every record as it was given. With no limit, all of them',
    call: 'Session.records',
    query: options(PAGE),
    result: page(z.unknown()),
    handle: ({ journal, id, query }) => pageOrAll(query, (paging) => journal.session(id).records(paging)),
  }),
  operation({
    method: 'get',
    path: '/v1/sessions/{id}/context',
    summary: 'Read what the model sees next',
    call: 'Session.context',
    query: forApi,
    result: context,
    handle: ({ journal, id, query }) => journal.session(id).context(query),
  }),
  operation({
    method: 'get',
    path: '/v1/sessions/{id}/resume',
    summary: 'Read the context after a crash, with a result for each tool call',
    call: 'Session.resume',
    query: forApi,
    result: z.object({
      status: z.enum(['clean', 'interrupted_prompt', 'interrupted_turn', 'degraded_history']),
      messages: context,
      repairs: z.array(z.object({ kind: text, messageId: z.string() })),
    }),
    handle: ({ journal, id, query }) => journal.session(id).resume(query),
  }),
  sessionOperation('rewind', {
    summary: 'Take a message and all after it out of the transcript',
    call: 'Session.rewind',
    body: options({ ...RECORD_OPTIONS, append: records }).extend({ from: text }),
    result: written,
    handle: (session, given) => session.rewind(given),
  }),
  sessionOperation('clear', {
    summary: 'Rewind every message',
    call: 'Session.clear',
    body: options(GUARD),
    result: written,
    handle: (session, given) => session.clear(given),
  }),
  sessionOperation('compact', {
    summary: 'Put a summary in the place of earlier messages in the context',
    call: 'Session.compact',
    body: options({ ...RECORD_OPTIONS, keepFrom: text }).extend({ summary: z.union([text, records]) }),
    result: written,
    handle: (session, given) => session.compact(given),
  }),
  operation({
    method: 'get',
    path: '/v1/sessions/{id}/export',
    summary: 'Download a session',
    call: 'Session.export',
    query: z.strictObject({ format: z.enum(['jsonl', 'json', 'markdown', 'html']), redact: z.boolean().optional() }),
    types: Object.values(EXPORTS).map(({ type }) => type),
    result: z.unknown(),
    async handle({ journal, id, query }) {
      const { type, extension } = EXPORTS[query.format]
      const session = journal.session(id)
      const disposition = await attachment(
        (await session.info())?.title || id,
        query.redact ? `masked.${extension}` : extension,
      )
      const pieces = session.export(query)[Symbol.asyncIterator]()
      return respond(await streamOf(pieces), `${type}; charset=utf-8`, 200, {
        'Content-Disposition': disposition,
        'Content-Security-Policy': 'sandbox',
      })
    },
  }),
]
