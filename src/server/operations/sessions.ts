import { z } from '@hono/zod-openapi'
import { digestOf, newId } from '../../model/ids.js'
import { invalidInput, JournalError } from '../../model/journal-error.js'
import type { SessionInfo } from '../../model/session-info.js'
import { sessionNotFound } from '../../sessions/resolve-session.js'
import type { Session } from '../../sessions/session.js'
import {
  type Call,
  leaseKey,
  type Operation,
  operation,
  optionsOf,
  sessionOf,
  sessionOperation,
  WRITE_HEADERS,
} from '../operation.js'
import {
  CREATION,
  count,
  DEFAULT_TTL_MS,
  FILTERS,
  GUARD,
  jsonObject,
  options,
  PAGE,
  page,
  purged,
  sessionInfo,
  text,
  ttlMs,
  written,
} from '../schemas.js'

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
    call: 'Journal.sessions',
    query: options({ ...FILTERS, ...PAGE, costs: z.boolean() }),
    result: page(sessionInfo),
    handle: ({ journal, query }) => journal.sessions(query),
  }),
  operation({
    method: 'get',
    path: '/v1/projects',
    summary: 'List the folders in which sessions ran',
    call: 'Journal.projects',
    query: options(FILTERS),
    result: z.array(text),
    handle: ({ journal, query }) => journal.projects(query),
  }),
  operation({
    method: 'post',
    path: '/v1/sessions',
    summary: 'Create a session',
    call: 'Session.create',
    body: options(CREATION),
    headers: ['Idempotency-Key'],
    result: written.extend({ id: text }),
    async handle({ journal, body: { id, ...creation }, idempotencyKey, tenant }) {
      // The key's receipt is kept with the session, so a retry must arrive at the same one.
      const owner = tenant === undefined ? '' : `${tenant}\n`
      const session = journal.session(id ?? (idempotencyKey && digestOf(`${owner}session ${idempotencyKey}`)))
      return { id: session.id, ...(await session.create({ ...creation, idempotencyKey })) }
    },
  }),
  operation({
    method: 'get',
    path: '/v1/resolve',
    summary: 'Find a session by its id, in any case, or by the start of its id',
    call: 'Journal.resolve',
    query: z.strictObject({ text }),
    result: sessionInfo,
    handle: async ({ journal, query }) => infoOf(await journal.resolve(query.text)),
  }),
  operation({
    method: 'get',
    path: '/v1/sessions/{id}',
    summary: 'Describe a session',
    description: '`costs=true` adds its cost.',
    call: 'Session.info',
    query: options({ costs: z.boolean() }),
    result: sessionInfo,
    handle: async ({ journal, id, query }) => ({
      ...(await infoOf(journal.session(id))),
      ...(query.costs && (await journal.sessionCost(id))),
    }),
  }),
  operation({
    method: 'patch',
    path: '/v1/sessions/{id}',
    summary: "Change a session's title, tags, flags or metadata",
    call: 'Session.update',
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
    call: 'Session.delete',
    query: options({ expectedSequence: count }),
    headers: WRITE_HEADERS,
    result: written,
    handle: (call) => sessionOf(call).delete({ ...call.query, ...optionsOf(call) }),
  }),
  ...(Object.keys(STATUS_CHANGES) as (keyof typeof STATUS_CHANGES)[]).map((change) =>
    sessionOperation(change, {
      summary: STATUS_CHANGES[change],
      call: `Session.${change}`,
      body: options(GUARD),
      result: written,
      handle: (session, given) => session[change](given),
    }),
  ),
  sessionOperation('end', {
    summary: 'Note that a conversation is over',
    call: 'Session.end',
    body: options({ ...GUARD, reason: z.string() }),
    result: written,
    handle: (session, given) => session.end(given),
  }),
  sessionOperation('fork', {
    summary: 'Copy a session, up to a message',
    call: 'Session.fork',
    body: options({ ...GUARD, id: text, at: text }),
    result: sessionInfo,
    handle: async (session, given) => infoOf(await session.fork(given)),
  }),
  sessionOperation('erase', {
    summary: 'Mask the content of some messages for good',
    call: 'Session.erase',
    body: options({}).extend({ messageIds: z.array(text) }),
    result: z.object({ ...purged.shape, count, unmasked: z.array(text).optional() }),
    handle: (session, { messageIds }) => session.erase({ messageIds }),
  }),
  sessionOperation('purge', {
    summary: "Erase a session's content for good",
    call: 'Session.purge',
    body: options(GUARD),
    result: purged,
    handle: (session, given) => session.purge(given),
  }),
]

function leaseIdOf({ leaseId }: Call<unknown, unknown>): string {
  if (leaseId === undefined) throw invalidInput('Name the lease in the header Lease-Id.')
  return leaseId
}

export const LEASES: Operation[] = [
  operation({
    method: 'post',
    path: '/v1/sessions/{id}/lease',
    summary: "Become a session's only writer. Send the leaseId as Lease-Id with each write",
    call: 'Session.acquireLease',
    body: options({ ...GUARD, ttlMs }),
    headers: ['Idempotency-Key'],
    result: z.object({ leaseId: text, ttlMs }),
    async handle(call) {
      const { journal, leases, id, idempotencyKey } = call
      const { ttlMs = DEFAULT_TTL_MS, ...given } = optionsOf(call)
      const lease = await journal.session(id).acquireLease(given)
      const leaseId = idempotencyKey === undefined ? newId() : digestOf(idempotencyKey)
      leases.add(leaseKey(id, leaseId), lease, ttlMs)
      return { leaseId, ttlMs }
    },
  }),
  operation({
    method: 'put',
    path: '/v1/sessions/{id}/lease',
    summary: 'Renew a lease, as each write under it does',
    headers: ['Lease-Id'],
    headersRequired: true,
    async handle(call) {
      sessionOf({ ...call, leaseId: leaseIdOf(call), idempotencyKey: undefined })
    },
  }),
  operation({
    method: 'delete',
    path: '/v1/sessions/{id}/lease',
    summary: 'Release a lease',
    headers: ['Lease-Id'],
    headersRequired: true,
    async handle(call) {
      const key = leaseKey(call.id, leaseIdOf(call))
      // The server forgets the lease only once it is free, so that a release which fails can be sent again.
      await call.leases.use(key)?.release()
      await call.leases.release(key)
    },
  }),
]

export const ROUTES: Operation[] = [
  operation({
    method: 'get',
    path: '/v1/routes',
    summary: 'List the routes that lead to a session',
    call: 'Journal.routes',
    query: options({ ...PAGE, prefix: z.string() }),
    result: page(z.object({ key: text, sessionId: text, sequence: count })),
    handle: ({ journal, query }) => journal.routes(query),
  }),
  operation({
    method: 'get',
    path: '/v1/routes/{id}',
    summary: "Describe a key's current session",
    call: 'Route.current',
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
    call: 'Route.reset',
    body: options(CREATION),
    headers: ['Idempotency-Key'],
    result: sessionInfo,
    handle: async (call) => infoOf(await call.journal.route(call.id).reset(optionsOf(call))),
  }),
  operation({
    method: 'put',
    path: '/v1/routes/{id}',
    summary: 'Lead the key to a session that exists',
    call: 'Route.switchTo',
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
    call: 'Route.clear',
    query: options(GUARD),
    headers: ['Idempotency-Key'],
    handle: (call) => call.journal.route(call.id).clear({ ...call.query, ...optionsOf(call) }),
  }),
]

async function infoOf(session: Session): Promise<SessionInfo> {
  const info = await session.info()
  if (!info) throw sessionNotFound(session.id)
  return info
}
