import { z } from '@hono/zod-openapi'
import { JournalError } from '../../model/journal-error.js'
import { type Operation, operation, optionsOf } from '../operation.js'
import { CREATION, count, GUARD, options, PAGE, text } from '../request-schemas.js'
import { nothing, page, sessionInfo } from '../result-schemas.js'
import { infoOf } from '../session-of.js'

export const ROUTES: Operation[] = [
  operation({
    method: 'get',
    path: '/v1/routes',
    summary: 'List the routes that lead to a session',
    query: options({ ...PAGE, prefix: z.string() }),
    result: page(z.object({ key: text, sessionId: text, sequence: count })),
    handle: ({ journal, query }) => journal.routes(query),
  }),
  operation({
    method: 'get',
    path: '/v1/routes/{id}',
    summary: "Describe a key's current session",
    result: sessionInfo,
    async handle({ journal, id }) {
      const session = await journal.route(id).current()
      if (!session) throw new JournalError('session_not_found', `The route "${id}" leads nowhere. Reset it first.`)
      return infoOf(session)
    },
  }),
  operation({
    method: 'post',
    path: '/v1/routes/{id}/reset',
    summary: 'Create a session, and lead the key to it',
    body: options(CREATION),
    headers: ['Idempotency-Key'],
    result: sessionInfo,
    handle: async (call) => infoOf(await call.journal.route(call.id).reset(optionsOf(call))),
  }),
  operation({
    method: 'put',
    path: '/v1/routes/{id}',
    summary: 'Lead the key to a session that exists',
    body: options(GUARD).extend({ sessionId: text }),
    headers: ['Idempotency-Key'],
    result: sessionInfo,
    async handle(call) {
      const { sessionId, ...given } = optionsOf(call)
      return infoOf(await call.journal.route(call.id).switchTo(sessionId, given))
    },
  }),
  operation({
    method: 'delete',
    path: '/v1/routes/{id}',
    summary: 'Lead the key nowhere. Its session stays',
    query: options(GUARD),
    headers: ['Idempotency-Key'],
    result: nothing,
    async handle(call) {
      await call.journal.route(call.id).clear({ ...call.query, ...optionsOf(call) })
      return {}
    },
  }),
]
