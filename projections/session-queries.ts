import { type Expression, expressionBuilder, type SqlBool, sql } from 'kysely'
import { keyFor, storable } from '../src/model/ids.js'
import { columnsOf, type Database, decodeRow, type Tables } from '../src/model/projection.js'
import type { Parent, SessionFilters } from '../src/model/session-info.js'
import { PULLED_PREFIX, PULLED_TAG_LENGTH, SHARED_PREFIX } from '../src/model/source.js'
import { type SessionRow, sessions } from './sessions.js'

/** The second number is negative among the empty sessions. */
export type SessionCursor = [updatedAt: number, updatedBy: number]

export function cursorOf(
  row: Pick<SessionRow, 'updatedAt' | 'updatedBy' | 'sourceCount' | 'messageCount'>,
): SessionCursor {
  return [row.updatedAt, row.sourceCount > 0 && row.messageCount === 0 ? -row.updatedBy : row.updatedBy]
}

/** An agent made its file, and nothing was said. One that a program has just created is about to be used. */
const IS_EMPTY = sql<SqlBool>`("sourceCount" > 0 and "messageCount" = 0)`

const eb = expressionBuilder<Tables, 'sessions'>()

/** Leaves out the pseudo-sessions that hold shared files, such as a project's memory. */
export const IS_LISTED = sql<SqlBool>`substr("sessions"."sessionId", 1, ${sql.lit(SHARED_PREFIX.length)}) <> ${sql.lit(SHARED_PREFIX)}`

/** The filters that the `sessions` table can answer. Without a status, all but deleted and purged sessions match. */
export function matching(filters: SessionFilters): Expression<SqlBool> {
  const { tenant, status = 'kept', tags, format, cwd, parent, since, until, machine, includeSubagents } = filters
  const all: Expression<SqlBool>[] = [IS_LISTED]
  if (tenant !== undefined) all.push(eb('sessions.tenant', '=', tenant))
  if (status === 'all') all.push(eb('sessions.status', '<>', 'forking'))
  else all.push(eb('sessions.status', 'in', status === 'kept' ? ['active', 'archived'] : [status]))
  for (const tag of tags ?? []) all.push(hasTag(tag))
  if (format !== undefined) all.push(eb('sessions.format', '=', storable(format)))
  if (cwd !== undefined) all.push(eb('sessions.cwd', '=', storable(cwd)))
  if (filters.project !== undefined) all.push(hasInPath(filters.project))
  if (machine !== undefined) all.push(hasFileOn(machine))
  if (parent !== undefined) all.push(eb('sessions.parentId', '=', storable(parent)))
  if (since !== undefined) all.push(eb('sessions.updatedAt', '>=', new Date(since).getTime()))
  if (until !== undefined) all.push(eb('sessions.updatedAt', '<=', new Date(until).getTime()))
  if (!(includeSubagents ?? parent !== undefined)) {
    all.push(eb.or([eb('sessions.relation', 'is', null), eb('sessions.relation', '<>', 'subagent')]))
  } else if (status !== 'all') all.push(eb.not(belongsToDeleted()))
  return eb.and(all)
}

/** Keeps the query shallow, whatever the text. */
const MOST_FOLDED_LETTERS = 100

/** In any case, and with either slash. The engines' `lower` knows only ASCII, so the text's other letters are replaced. */
function hasInPath(text: string): Expression<SqlBool> {
  const part = storable(text).toLowerCase().replaceAll('\\', '/')
  const letters = [...new Set(part.match(/(?![a-z])\p{Ll}/gu))].filter(
    (letter) => letter.toUpperCase().toLowerCase() === letter,
  )
  let path = sql`replace(lower("sessions"."cwd"), ${'\\'}, '/')`
  for (const letter of letters.slice(0, MOST_FOLDED_LETTERS))
    path = sql`replace(${path}, ${letter.toUpperCase()}, ${letter})`
  return sql`(replace(${path}, ${part}, '') <> ${path} or replace("sessions"."cwd", ${storable(text)}, '') <> "sessions"."cwd")`
}

function hasTag(tag: string): Expression<SqlBool> {
  const rows = eb.selectFrom('tags').select('tags.key').whereRef('tags.sessionId', '=', 'sessions.sessionId')
  return eb.exists(rows.where('tags.key', '=', keyFor(tag)))
}

function hasFileOn(machine: string): Expression<SqlBool> {
  const name = sql`case when host like ${`${PULLED_PREFIX}%`} then substr(host, ${sql.lit(PULLED_TAG_LENGTH + 1)}) else host end`
  const rows = eb.selectFrom('watermarks').select('key').whereRef('watermarks.sessionId', '=', 'sessions.sessionId')
  return eb.exists(rows.where('kind', 'in', ['source', 'document']).where(name, '=', storable(machine)))
}

/** Deleting a session is one event, and takes its subagents out of sight with it, at any depth. A union ends a cycle. */
function belongsToDeleted(): Expression<SqlBool> {
  return sql`case when sessions.relation = 'subagent' then exists (
    with recursive above ("parentId", relation, status) as (
      select "parentId", relation, status from sessions as parent where parent."sessionId" = sessions."parentId"
      union
      select parent."parentId", parent.relation, parent.status
      from above join sessions as parent on parent."sessionId" = above."parentId"
      where above.relation = 'subagent'
    )
    select 1 from above where status = 'deleted'
  ) else false end`
}

export async function findSession(db: Database, sessionId: string): Promise<SessionRow | undefined> {
  const row = await db.selectFrom('sessions').selectAll().where('sessionId', '=', sessionId).executeTakeFirst()
  return row && row.status !== 'forking' ? decodeRow(sessions, row) : undefined
}

/** A session, then the one whose subagent it is, and so on up, as far as the journal knows them. */
async function lineageOf(db: Database, sessionId: string): Promise<SessionRow[]> {
  const lineage: SessionRow[] = []
  for (let id: string | null = sessionId; id !== null && !lineage.some((row) => row.sessionId === id); ) {
    const session: SessionRow | undefined = await findSession(db, id)
    if (session) lineage.push(session)
    id = session?.relation === 'subagent' ? session.parentId : null
  }
  return lineage
}

/** Whether the journal's user deleted or purged a session, or one above it. */
export async function isDeleted(db: Database, sessionId: string): Promise<boolean> {
  return (await lineageOf(db, sessionId)).some(({ status }) => status === 'deleted' || status === 'purged')
}

/** Whether nothing may be stored for a session, which need not exist yet: it, or one above a subagent, was purged. */
export async function isPurged(
  db: Database,
  { sessionId, parent }: { sessionId: string; parent?: Parent },
): Promise<boolean> {
  const above = parent?.relation === 'subagent' ? await lineageOf(db, parent.id) : []
  return [await findSession(db, sessionId), ...above].some((session) => session?.status === 'purged')
}

/** Newest first, and the empty ones after the others. The time of a list goes by its columns, so a caller that needs few names them. */
export async function listSessions<Column extends keyof SessionRow = keyof SessionRow>(
  db: Database,
  filters: SessionFilters,
  after: SessionCursor | undefined,
  limit: number,
  columns?: readonly Column[],
): Promise<Pick<SessionRow, Column>[]> {
  const all = db
    .selectFrom('sessions')
    .select((columns ?? columnsOf(sessions).map(([name]) => name)) as (keyof Tables['sessions'])[])
    .where(matching(filters))
    .orderBy('updatedAt', 'desc')
    .orderBy('updatedBy', 'desc')
  const rest = after ? all.where(sql`("updatedAt", "updatedBy")`, '<', sql`(${after[0]}, ${Math.abs(after[1])})`) : all
  const isAmongEmpty = after !== undefined && after[1] < 0
  // Two queries, so that each walks the index in its order.
  const rows = isAmongEmpty ? [] : await rest.where(eb.not(IS_EMPTY)).limit(limit).execute()
  if (rows.length < limit) {
    rows.push(
      ...(await (isAmongEmpty ? rest : all)
        .where(IS_EMPTY)
        .limit(limit - rows.length)
        .execute()),
    )
  }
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
