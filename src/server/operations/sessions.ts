import { z } from '@hono/zod-openapi'
import { digestOf } from '../../model/ids.js'
import { type Operation, operation, optionsOf } from '../operation.js'
import { CREATION, count, FILTERS, GUARD, jsonObject, options, PAGE, text } from '../request-schemas.js'
import { page, purged, sessionInfo, written } from '../result-schemas.js'
import { infoOf, sessionOf, WRITE_HEADERS } from '../session-of.js'

const STATUS_CHANGES = {
  archive: 'Archive a session',
  unarchive: 'Take a session out of the archive',
  undelete: 'Bring a deleted session back',
}

export const SESSIONS: Operation[] = [
  operation({
    method: 'get',
    path: '/v1/sessions',
    summary: 'List sessions, newest first',
    query: options({ ...FILTERS, ...PAGE }),
    result: page(sessionInfo),
    handle: ({ journal, query }) => journal.sessions(query),
  }),
  operation({
    method: 'post',
    path: '/v1/sessions',
    summary: 'Create a session',
    body: options(CREATION),
    headers: ['Idempotency-Key'],
    result: written.extend({ id: text }),
    async handle({ journal, body: { id, ...creation }, idempotencyKey }) {
      // The key's receipt is kept with the session, so a retry must arrive at the same one.
      const session = journal.session(id ?? (idempotencyKey && digestOf(`session ${idempotencyKey}`)))
      return { id: session.id, ...(await session.create({ ...creation, idempotencyKey })) }
    },
  }),
  operation({
    method: 'get',
    path: '/v1/resolve',
    summary: 'Find a session by its id, in any case, or by the start of its id',
    query: z.strictObject({ text }),
    result: sessionInfo,
    handle: async ({ journal, query }) => infoOf(await journal.resolve(query.text)),
  }),
  operation({
    method: 'get',
    path: '/v1/sessions/{id}',
    summary: 'Describe a session',
    result: sessionInfo,
    handle: ({ journal, id }) => infoOf(journal.session(id)),
  }),
  operation({
    method: 'patch',
    path: '/v1/sessions/{id}',
    summary: "Change a session's title, tags, flags or metadata",
    body: options({
      ...GUARD,
      title: z.string(),
      titleSource: z.enum(['manual', 'auto']),
      addTags: z.array(text),
      removeTags: z.array(text),
      pinned: z.boolean(),
      private: z.boolean(),
      cwd: text,
      metadata: jsonObject,
    }),
    headers: WRITE_HEADERS,
    result: written,
    handle: (call) => sessionOf(call).update(optionsOf(call)),
  }),
  operation({
    method: 'delete',
    path: '/v1/sessions/{id}',
    summary: 'Delete a session. Its content stays, for undelete',
    query: options({ expectedSequence: count }),
    headers: WRITE_HEADERS,
    result: written,
    handle: (call) => sessionOf(call).delete({ ...call.query, ...optionsOf(call) }),
  }),
  ...(Object.keys(STATUS_CHANGES) as (keyof typeof STATUS_CHANGES)[]).map((change) =>
    operation({
      method: 'post',
      path: `/v1/sessions/{id}/${change}`,
      summary: STATUS_CHANGES[change],
      body: options(GUARD),
      headers: WRITE_HEADERS,
      result: written,
      handle: (call) => sessionOf(call)[change](optionsOf(call)),
    }),
  ),
  operation({
    method: 'post',
    path: '/v1/sessions/{id}/end',
    summary: 'Note that a conversation is over',
    body: options({ ...GUARD, reason: z.string() }),
    headers: WRITE_HEADERS,
    result: written,
    handle: (call) => sessionOf(call).end(optionsOf(call)),
  }),
  operation({
    method: 'post',
    path: '/v1/sessions/{id}/fork',
    summary: 'Copy a session, up to a message',
    body: options({ ...GUARD, id: text, at: text }),
    headers: WRITE_HEADERS,
    result: sessionInfo,
    handle: async (call) => infoOf(await sessionOf(call).fork(optionsOf(call))),
  }),
  operation({
    method: 'post',
    path: '/v1/sessions/{id}/purge',
    summary: "Erase a session's content for good",
    body: options(GUARD),
    headers: WRITE_HEADERS,
    result: purged,
    handle: (call) => sessionOf(call).purge(optionsOf(call)),
  }),
]
