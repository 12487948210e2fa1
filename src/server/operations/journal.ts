import { z } from '@hono/zod-openapi'
import { USAGE_GROUPINGS } from '../../model/cost.js'
import { isStalledProjection } from '../../recovery/health.js'
import { healthInTime } from '../metrics.js'
import { type Operation, operation, ownerOperation } from '../operation.js'
import { jsonResponse, respond } from '../responses.js'
import {
  auditReport,
  cost,
  count,
  FILTERS,
  health,
  options,
  PAGE,
  page,
  purged,
  searchHit,
  text,
  usage,
} from '../schemas.js'

/** None takes a path or a URL: backups, restores to another place, repairs and sinks are for the owner's command line. */
export const JOURNAL: Operation[] = [
  ownerOperation({
    method: 'get',
    path: '/health',
    summary: 'Report active runs, what is behind the log, and storage',
    description: 'A purge or a vacuum, pending or running, shows in the body and leaves the answer at 200.',
    call: 'Journal.health',
    result: health,
    also: { 503: 'A projection is stalled, or the database takes over 3 s' },
    async handle({ journal }) {
      const report = await healthInTime(journal)
      // Not for an unfinished purge: any tenant can begin one, and a load balancer would drop the server.
      return report.watermarks.projections.some(isStalledProjection) ? jsonResponse(report, 503) : report
    },
  }),
  ownerOperation({
    method: 'get',
    path: '/metrics',
    summary: 'Give metrics to Prometheus',
    description: 'They are the position, lags, runs and storage, and the time of requests.',
    types: ['text/plain'],
    result: z.string(),
    handle: async ({ metrics }) => respond(await metrics.render(), metrics.contentType),
  }),
  operation({
    method: 'get',
    path: '/v1/search',
    summary: 'Search messages and titles. Any text is a valid query',
    call: 'Journal.search',
    query: options({ ...FILTERS, ...PAGE, sessionId: text }).extend({ q: z.string() }),
    result: page(searchHit),
    handle: ({ journal, query: { q, ...query } }) => journal.search(q, query),
  }),
  operation({
    method: 'get',
    path: '/v1/usage',
    summary: 'Count tokens, and their cost in US dollars at list prices',
    call: 'Journal.usage',
    query: options({ ...FILTERS, by: z.enum(USAGE_GROUPINGS), model: text, timezone: text }),
    result: cost.extend({ total: usage, groups: z.array(cost.extend({ key: z.string(), usage })) }),
    handle: ({ journal, query }) => journal.usage(query),
  }),
  operation({
    method: 'get',
    path: '/v1/ledger',
    summary: 'List paid calls, oldest first. A row never changes',
    call: 'Journal.ledger',
    query: options({ ...PAGE, after: count, tenant: text, since: text, until: text }),
    result: page(
      options({ tenant: text, runId: text, model: z.string() }).extend({
        position: count,
        recordedAt: text,
        sessionId: text,
        usage,
      }),
    ),
    handle: ({ journal, query }) => journal.ledger(query),
  }),
  ownerOperation({
    method: 'get',
    path: '/v1/audit',
    summary: 'Look for faults in the journal and in the folders that it follows',
    call: 'Journal.audit',
    query: options({ deep: z.boolean() }),
    result: auditReport,
    handle: ({ journal, query, stopping }) => journal.audit({ ...query, signal: stopping }),
  }),
  ownerOperation({
    method: 'post',
    path: '/v1/sync',
    summary: 'Journal the tails of the sources that are known already',
    call: 'Journal.sync',
    result: z.object({
      sources: count,
      changed: count,
      events: count,
      missing: count,
      warnings: z.array(z.object({ kind: text, path: text, line: count.optional(), message: text })),
    }),
    handle: ({ journal, stopping }) => journal.sync(undefined, { signal: stopping }),
  }),
  ownerOperation({
    method: 'post',
    path: '/v1/rebuild',
    summary: 'Replay the log into new projections',
    call: 'Journal.rebuild',
    body: options({ projections: z.array(text), downgrade: z.boolean() }),
    result: z.object({ projections: z.array(text), superseded: z.array(text).optional(), events: count }),
    handle: ({ journal, body, stopping }) => journal.rebuild({ ...body, signal: stopping }),
  }),
  ownerOperation({
    method: 'post',
    path: '/v1/vacuum',
    summary: 'Remove from the disk the bytes that purges and erasures have left there',
    call: 'Journal.vacuum',
    result: purged.pick({ pending: true }),
    handle: ({ journal }) => journal.vacuum(),
  }),
  ownerOperation({
    method: 'post',
    path: '/v1/prune',
    summary: 'Delete or purge old sessions. A dry run without yes',
    call: 'Journal.prune',
    body: options({ purge: z.boolean(), yes: z.boolean() }).extend({ olderThan: z.union([text, count]) }),
    result: z.array(
      z.object({
        ...purged.partial().shape,
        id: text,
        updatedAt: text,
        action: z.enum(['delete', 'purge']),
        done: z.boolean(),
        error: z.object({ code: text, message: text }).optional(),
      }),
    ),
    handle: ({ journal, body, stopping }) => journal.prune({ ...body, signal: stopping }),
  }),
]
