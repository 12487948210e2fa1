import { z } from '@hono/zod-openapi'
import { RUN_STATUSES } from '../../projections/runs.js'
import { isObject, type JsonObject } from '../model/json.js'
import { MESSAGE_STATES } from '../model/message.js'
import { RELATIONS, STATUSES } from '../model/session-info.js'

/** Passed on as it is: a copy could lose a key such as `__proto__`. */
export const jsonObject = z.custom<JsonObject>(isObject, 'expected an object').openapi({ type: 'object' })

export const jsonValue = z.unknown().refine((value) => value !== undefined, 'expected a JSON value')
export const text = z.string().min(1)
export const count = z.int().min(0)
export const order = z.enum(['asc', 'desc'])
const parent = z.object({ id: text, relation: z.enum(RELATIONS) }).openapi('Parent')
export const records = z
  .union([z.array(jsonObject), jsonObject], 'expected an object, or a list of objects')
  .openapi('Records')

export const DEFAULT_TTL_MS = 30_000
export const ttlMs = z
  .int()
  .min(100)
  .max(3_600_000)
  .describe('How long the client may be silent. 30 seconds by default.')

/** An object whose fields may all be left out. An unknown one is refused, since a misspelt guard would guard nothing. */
export function options<Shape extends z.ZodRawShape>(
  shape: Shape,
): z.ZodObject<{ -readonly [Name in keyof Shape]: z.ZodOptional<Shape[Name]> }, z.core.$strict> {
  return z.strictObject(shape).partial()
}

export const PAGE = { limit: z.int().min(1).max(1000), cursor: text }
export const GUARD = { expectedSequence: count }
export const RECORD_OPTIONS = { ...GUARD, format: text, usage: jsonObject, model: text, charge: z.boolean() }
export const CREATION = {
  ...GUARD,
  id: text,
  title: z.string(),
  tags: z.array(text),
  metadata: jsonObject,
  cwd: text,
  parent,
}
export const FILTERS = {
  tenant: text,
  status: z.enum([...STATUSES, 'kept', 'all']),
  format: text,
  cwd: text,
  project: text,
  tags: z.array(text),
  parent: text,
  since: text,
  until: text,
  missing: z.boolean(),
  machine: text,
  includeSubagents: z.boolean(),
}

const string = z.string()
const strings = z.array(string)
const time = z.iso.datetime()
const role = z.enum(['user', 'assistant', 'tool', 'system'])
const optional = string.optional()

export const failure = z.object({ error: z.object({ code: string, message: string }) }).openapi('Failure')

export function page<Item extends z.ZodType>(
  item: Item,
): z.ZodObject<{ items: z.ZodArray<Item>; nextCursor: typeof optional }> {
  return z.object({ items: z.array(item), nextCursor: optional })
}

export const usage = z
  .object({ inputTokens: count, outputTokens: count, cacheReadTokens: count, cacheWriteTokens: count })
  .openapi('Usage')

export const cost = z.object({ costUsd: z.number(), unpriced: strings })

export const sessionInfo = z
  .object({
    id: string,
    tenant: optional,
    status: z.enum(STATUSES),
    format: string,
    title: optional,
    cwd: optional,
    tags: strings,
    pinned: z.boolean(),
    metadata: z.record(string, z.unknown()),
    route: optional,
    parent: parent.optional(),
    sources: z.array(z.object({ path: string, machine: string, missing: z.boolean() })),
    messageCount: count,
    usage,
    ...cost.partial().shape,
    createdAt: time,
    updatedAt: time,
    lastRecordedAt: time,
    sequence: count,
  })
  .openapi('SessionInfo')

const part = z
  .union([
    z.object({ type: z.enum(['text', 'reasoning']), text: string }),
    z.object({ type: z.literal('tool_call'), callId: string, name: string, input: z.unknown() }),
    z.object({ type: z.literal('tool_result'), callId: string, output: z.unknown(), isError: z.boolean() }),
    z.object({ type: z.literal('media'), mediaType: optional, data: optional, url: optional }),
    z.object({ type: z.literal('unknown'), value: z.unknown() }),
  ])
  .openapi('Part')

export const message = z
  .object({
    id: string,
    role,
    text: string,
    parts: z.array(part),
    state: z.enum(MESSAGE_STATES),
    timestamp: optional,
    model: optional,
    usage: usage.optional(),
    partial: z.literal(true).optional(),
    synthetic: z.literal(true).optional(),
    transcriptOnly: z.literal(true).optional(),
    queued: z.literal(true).optional(),
    error: z.literal(true).optional(),
    boilerplate: z
      .array(z.object({ part: count, start: count, end: count, label: string, typed: optional }))
      .optional(),
    raw: z.unknown().optional(),
  })
  .openapi('Message')

export const written = z.object({ sequence: count, eventId: optional }).openapi('WriteResult')
export const appended = z.object({ ...written.shape, appended: count, duplicates: count }).openapi('AppendResult')

export const journalEvent = z
  .object({
    id: string,
    slice: optional,
    position: count,
    stream: string,
    sessionId: optional,
    sequence: count,
    type: string,
    data: z.unknown(),
    recordedAt: time,
    hash: string,
    machine: optional,
  })
  .openapi('JournalEvent')

export const searchHit = z
  .object({
    sessionId: string,
    messageId: optional,
    role: role.optional(),
    snippet: string,
    format: string,
    title: optional,
    cwd: optional,
    timestamp: string,
  })
  .openapi('SearchHit')

export const runInfo = z
  .object({
    id: string,
    sessionId: string,
    status: z.enum(RUN_STATUSES),
    phase: optional,
    error: optional,
    chunks: count,
    startedAt: time,
    endedAt: time.optional(),
  })
  .openapi('RunInfo')

export const purged = z
  .object({
    remaining: z.object({ files: strings, forks: strings, sinks: strings, backups: strings }),
    pending: z.literal(true).optional(),
  })
  .openapi('PurgeResult')

const sinkStatus = z
  .object({
    name: string,
    status: z.enum(['ok', 'paused']),
    error: optional,
    retryAt: time.optional(),
    waiting: z.object({ sessions: count, slices: count, messages: count }),
    refused: z.array(z.object({ sessionId: string, slice: string, reason: string })),
  })
  .openapi('SinkStatus')

export const health = z
  .object({
    status: z.enum(['ok', 'degraded']),
    position: count,
    activeRuns: count,
    runs: z.array(runInfo),
    oldestRunAgeSeconds: z.number().nullable(),
    lastRunFinishedAt: time.nullable(),
    idleSecondsSinceLastRun: z.number().nullable(),
    watermarks: z.object({
      projections: z.array(
        z.object({
          name: string,
          position: count,
          lag: count,
          error: optional,
          superseded: z.literal(true).optional(),
        }),
      ),
      sources: z.object({ known: count, behind: count, behindBytes: count, missing: count }),
      pendingPurges: count,
      vacuumPendingSince: time.optional(),
    }),
    backups: z.array(z.object({ path: string, position: count, lag: z.int(), ageSeconds: z.number() })),
    outbox: z.array(sinkStatus),
    storage: z.object({
      engine: string,
      location: string,
      flag: string.optional(),
      bytes: count,
      walBytes: count.optional(),
    }),
  })
  .openapi('Health')

export const auditReport = z
  .object({
    status: z.enum(['ok', 'warn', 'needs_manual_review']),
    summary: z.object({ ok: count, repairable: count, unsafeToRepair: count }),
    items: z.array(
      z.object({
        kind: string,
        category: z.enum(['repairable', 'unsafe_to_repair', 'note']),
        sessionId: optional,
        path: optional,
        line: count.optional(),
        position: count.optional(),
        recommendation: string,
      }),
    ),
  })
  .openapi('AuditReport')
