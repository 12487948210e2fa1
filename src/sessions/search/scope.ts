import { type Expression, type SqlBool, sql } from 'kysely'
import { search } from '../../../projections/search.js'
import { matching } from '../../../projections/session-queries.js'
import type { Log } from '../../log/log.js'
import { sessionStream } from '../../model/ids.js'
import type { Conditions } from '../../model/projection.js'
import type { SessionFilters } from '../../model/session-info.js'

/** Where a search looks. */
export interface Scope {
  log: Log
  filters: SessionFilters
  /** Only this session. */
  sessionId?: string
  /** The sessions that pass the filter that only the disk can answer, when that is given. */
  sessionIds?: ReadonlySet<string>
  /** The last position when the first page was read. Later pages leave out what came since. */
  head: number
  /** The last position that the index holds, or 0 when there is none. */
  indexed: number
}

/** Positions, both included. */
export interface Range {
  oldest: number
  newest: number
}

/** Catches the index up where that is allowed, and says how far it is. */
export async function indexedPosition(log: Log): Promise<number> {
  if (!log.readOnly) await log.followers.catchUp(search)
  const mark = await log.projector.markOf(search)
  return mark?.detail.version === search.version ? mark.position : 0
}

/** `sessionOfStream`, in SQL. */
export const SESSION_OF_EVENT: Expression<string> = sql`case when substr(events.stream, 1, 1) = '$' then substr(events.stream, 2) else events.stream end`

/** The condition that a row of `events` is in the scope. */
export function inScope(eb: Conditions, { filters, sessionId }: Scope): Expression<SqlBool> {
  const session = eb.selectFrom('sessions').select('key').where('sessions.sessionId', '=', SESSION_OF_EVENT)
  const matches = eb.exists(session.where((inner) => matching(inner, filters)))
  return sessionId === undefined ? matches : eb.and([eb('events.stream', '=', sessionStream(sessionId)), matches])
}

/** The part of a range that the scope's session has events in, so that the index is not walked beyond it. */
export async function narrow({ log, sessionId }: Scope, range: Range): Promise<Range> {
  if (sessionId === undefined) return range
  const events = log.db.selectFrom('events').select('position').where('stream', '=', sessionStream(sessionId)).limit(1)
  const first = await events.orderBy('position', 'asc').executeTakeFirst()
  const last = await events.orderBy('position', 'desc').executeTakeFirst()
  return { oldest: Math.max(range.oldest, first?.position ?? 1), newest: Math.min(range.newest, last?.position ?? 0) }
}
