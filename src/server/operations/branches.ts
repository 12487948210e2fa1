import { z } from '@hono/zod-openapi'
import { type Operation, operation, sessionOperation } from '../operation.js'
import { GUARD, message, options, text, written } from '../schemas.js'

export const BRANCHES: Operation[] = [
  operation({
    method: 'get',
    path: '/v1/sessions/{id}/alternatives',
    summary: 'List every message that has stood at the place of one, oldest first',
    call: 'Session.alternatives',
    query: z.strictObject({ messageId: text }),
    result: z.array(message),
    handle: ({ journal, id, query }) => journal.session(id).alternatives(query.messageId),
  }),
  operation({
    method: 'get',
    path: '/v1/sessions/{id}/branch-points',
    summary: 'List the places that have more than one alternative',
    call: 'Session.branchPoints',
    result: z.array(z.object({ messageIds: z.array(z.string()) })),
    handle: ({ journal, id }) => journal.session(id).branchPoints(),
  }),
  sessionOperation('switch', {
    summary: 'Make a message, and what last followed it, the active history',
    call: 'Session.switchTo',
    body: options(GUARD).extend({ messageId: text }),
    result: written,
    handle: (session, { messageId, ...given }) => session.switchTo(messageId, given),
  }),
]
