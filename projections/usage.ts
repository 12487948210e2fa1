import { sql } from 'kysely'
import { DAY_MS } from '../src/model/age.js'
import type { LogEvent } from '../src/model/event.js'
import { digestOf, keyFor } from '../src/model/ids.js'
import type { Database, Rows } from '../src/model/projection.js'
import type { Entry } from '../src/model/reading.js'
import type { SessionFilters } from '../src/model/session-info.js'
import type { Row, Table } from '../src/model/table.js'
import { addUsage, NO_USAGE, type Usage } from '../src/model/usage.js'
import { matching } from './session-queries.js'
import { type SessionRow, USAGE_COLUMNS } from './sessions.js'
import { transcript } from './transcript.js'

const MODEL_LENGTH = 200

/** One row for each API call of each session. */
export interface UsageRow extends Row, Usage {
  /** Equal in the sessions that hold a copy of the call. */
  sharedKey: string | null
  model: string
  at: number
}

export const usage: Table<UsageRow> = {
  name: 'usage',
  columns: { sharedKey: 'text', model: 'text', at: 'integer', ...USAGE_COLUMNS },
}

export function wantCalls(rows: Rows, sessionId: string, entries: readonly Entry[]): void {
  for (const entry of entries) if (entry.call) rows.want(usage, sessionId, callKey(entry, 0))
}

/** A message that is sent again after a rewind was paid for again. */
export function callKey({ call, key }: Entry, predecessors: number): string {
  return call?.key === undefined ? `${predecessors}${key}` : `k${keyFor(call.key)}`
}

export async function foldUsage(rows: Rows, session: SessionRow, event: LogEvent): Promise<void> {
  const { sessionId } = session
  for (const entry of event.decoded?.entries ?? []) {
    const { call, timestamp } = entry
    if (!call) continue
    const message = call.key === undefined && entry.key ? await rows.get(transcript, sessionId, entry.key) : undefined
    const key = callKey(entry, message?.predecessors ?? 0)
    const earlier = await rows.get(usage, sessionId, key)
    Object.assign(session, addUsage(addUsage(session, call.usage), earlier ?? NO_USAGE, -1))
    rows.put(usage, {
      sessionId,
      key,
      sharedKey: call.sharedKey ? digestOf(call.sharedKey) : null,
      model: call.model?.slice(0, MODEL_LENGTH) ?? 'unknown',
      at: timestamp ? Date.parse(timestamp) : event.recordedAt,
      ...call.usage,
    })
  }
}

export type UsageGrouping = 'day' | 'model' | 'session'

export interface UsageGroup {
  key: string
  usage: Usage
}

export interface UsageQuery extends SessionFilters {
  /** Only these sessions. */
  sessionIds?: string[]
  model?: string
}

const TOKENS = Object.keys(USAGE_COLUMNS) as (keyof Usage)[]

const GROUP_KEYS = { day: sql`"at" / ${sql.lit(DAY_MS)}`, model: sql.ref('model'), session: sql.ref('sessionId') }

/** A call that several sessions hold counts once, except by session, where each has its own. `since` and `until` bound the calls. */
export async function sumUsage(db: Database, by: UsageGrouping, query: UsageQuery): Promise<UsageGroup[]> {
  const { since, until, sessionIds, model, ...filters } = query
  if (sessionIds?.length === 0) return []
  const ownKey = sql`"usage"."sessionId" || ' ' || "usage"."key"`
  let calls = db
    .selectFrom('usage')
    .innerJoin('sessions', 'sessions.sessionId', 'usage.sessionId')
    .select((eb) => ['sessionId', 'model', 'at', ...TOKENS].map((column) => eb.fn.max(`usage.${column}`).as(column)))
    .where((eb) => matching(eb, filters))
    .groupBy(by === 'session' ? ownKey : sql`coalesce("sharedKey", ${ownKey})`)
  if (since !== undefined) calls = calls.where('at', '>=', new Date(since).getTime())
  if (until !== undefined) calls = calls.where('at', '<=', new Date(until).getTime())
  if (model !== undefined) calls = calls.where('model', '=', model)
  if (sessionIds) calls = calls.where('usage.sessionId', 'in', sql`(${sql.join(sessionIds)})`)

  const sums = await db
    .selectFrom(calls.as('calls'))
    .select([GROUP_KEYS[by].as('key'), ...TOKENS.map((column) => sql`sum(${sql.ref(column)})`.as(column))])
    .groupBy(GROUP_KEYS[by])
    .orderBy(GROUP_KEYS[by])
    .execute()
  return (sums as Record<string, unknown>[]).map((sum) => ({
    key: by === 'day' ? new Date(Number(sum.key) * DAY_MS).toISOString().slice(0, 10) : String(sum.key),
    usage: Object.fromEntries(TOKENS.map((column) => [column, Number(sum[column])])) as unknown as Usage,
  }))
}
