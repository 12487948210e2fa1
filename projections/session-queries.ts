import { type Expression, type SqlBool, sql } from 'kysely'
import { keyFor, storable } from '../src/model/ids.js'
import type { Conditions, Database } from '../src/model/projection.js'
import type { Parent, SessionFilters } from '../src/model/session-info.js'
import { columnsOf, decodeRow } from '../src/model/table.js'
import { type SessionRow, sessions } from './sessions.js'

export type SessionPlace = [updatedAt: number, updatedBy: number]

/** The filters that the `sessions` table can answer. Without a status, all but deleted and purged sessions match. */
export function matching(eb: Conditions, filters: SessionFilters): Expression<SqlBool> {
  const { status, tags, format, cwd, parent, since, until, includeSubagents } = filters
  const all: Expression<SqlBool>[] = []
  if (status === 'all') all.push(eb('sessions.status', '<>', 'forking'))
  else all.push(eb('sessions.status', 'in', status === undefined ? ['active', 'archived'] : [status]))
  for (const tag of tags ?? []) all.push(hasTag(eb, tag))
  if (format !== undefined) all.push(eb('sessions.format', '=', storable(format)))
  if (cwd !== undefined) all.push(eb('sessions.cwd', '=', storable(cwd)))
  if (parent !== undefined) all.push(eb('sessions.parentId', '=', storable(parent)))
  if (since !== undefined) all.push(eb('sessions.updatedAt', '>=', new Date(since).getTime()))
  if (until !== undefined) all.push(eb('sessions.updatedAt', '<=', new Date(until).getTime()))
  if (!(includeSubagents ?? parent !== undefined)) {
    all.push(eb.or([eb('sessions.relation', 'is', null), eb('sessions.relation', '<>', 'subagent')]))
  } else if (status !== 'all') all.push(eb.not(belongsToDeleted(eb)))
  return eb.and(all)
}

function hasTag(eb: Conditions, tag: string): Expression<SqlBool> {
  const rows = eb.selectFrom('tags').select('tags.key').whereRef('tags.sessionId', '=', 'sessions.sessionId')
  return eb.exists(rows.where('tags.key', '=', keyFor(tag)))
}

/** Deleting a session is one event, and takes its subagents out of sight with it. */
function belongsToDeleted(eb: Conditions): Expression<SqlBool> {
  const parent = eb
    .selectFrom('sessions as parent')
    .select('parent.status')
    .whereRef('parent.sessionId', '=', 'sessions.parentId')
  return eb.exists(parent.where('sessions.relation', '=', 'subagent').where('parent.status', '=', 'deleted'))
}

export async function findSession(db: Database, sessionId: string): Promise<SessionRow | undefined> {
  const row = await db.selectFrom('sessions').selectAll().where('sessionId', '=', sessionId).executeTakeFirst()
  return row && row.status !== 'forking' ? decodeRow(sessions, row) : undefined
}

/** Whether nothing may be stored for a session, which need not exist yet: it, or the parent of a subagent, was purged. */
export async function isPurged(
  db: Database,
  { sessionId, parent }: { sessionId: string; parent?: Parent },
): Promise<boolean> {
  const family = parent?.relation === 'subagent' ? [sessionId, parent.id] : [sessionId]
  return (await Promise.all(family.map((id) => findSession(db, id)))).some((session) => session?.status === 'purged')
}

/** Newest first. The time of a list goes by its columns, so a caller that needs few names them. */
export async function listSessions<Column extends keyof SessionRow = keyof SessionRow>(
  db: Database,
  filters: SessionFilters,
  after: SessionPlace | undefined,
  limit: number,
  columns?: readonly Column[],
): Promise<Pick<SessionRow, Column>[]> {
  let query = db
    .selectFrom('sessions')
    .select(columns ?? columnsOf(sessions).map(([name]) => name))
    .where((eb) => matching(eb, filters))
  if (after) query = query.where(sql`("updatedAt", "updatedBy")`, '<', sql`(${after[0]}, ${after[1]})`)
  const rows = await query.orderBy('updatedAt', 'desc').orderBy('updatedBy', 'desc').limit(limit).execute()
  return rows.map((row) => decodeRow(sessions, row))
}

/** The sessions whose id starts with the text, but for case. */
export async function sessionsStartingWith(db: Database, text: string): Promise<SessionRow[]> {
  const start = sql`substr("sessionId", 1, ${sql.lit([...text].length)})`
  const rows = await db
    .selectFrom('sessions')
    .selectAll()
    .where(
      sql`lower(${start})`,
      '=',
      text.replace(/[A-Z]/g, (letter) => letter.toLowerCase()),
    )
    .where('status', '<>', 'forking')
    .orderBy('sessionId')
    .limit(10_000)
    .execute()
  return rows.map((row) => decodeRow(sessions, row))
}

/** A session's children of one kind, and theirs. */
export async function descendantsOf(
  db: Database,
  sessionId: string,
  relation: Parent['relation'],
): Promise<SessionRow[]> {
  const found = new Map<string, SessionRow>()
  const parents = [sessionId]
  for (const parent of parents) {
    const rows = await db
      .selectFrom('sessions')
      .selectAll()
      .where('parentId', '=', parent)
      .where('relation', '=', relation)
      .orderBy('sessionId')
      .execute()
    for (const row of rows.map((stored) => decodeRow(sessions, stored))) {
      if (row.sessionId === sessionId || found.has(row.sessionId)) continue
      found.set(row.sessionId, row)
      parents.push(row.sessionId)
    }
  }
  return [...found.values()]
}
