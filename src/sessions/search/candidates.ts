import { setImmediate as yieldToEventLoop } from 'node:timers/promises'
import { type Expression, expressionBuilder, type SelectQueryBuilder, type SqlBool, sql } from 'kysely'
import {
  BOILERPLATE_GRADE,
  CROWDED_ENTRY,
  GRADES,
  type PassagePosition,
  passagesOf,
  placeOf,
  ROWS_PER_EVENT,
  rowidOf,
  searchIndex,
  tenantTerm,
} from '../../../projections/search.js'
import { matching } from '../../../projections/session-queries.js'
import { type LogReader, type LogStorage, positionsOf, scanEvents } from '../../log/event-queries.js'
import { decodeEvent } from '../../log/event-row.js'
import { sessionOfStream, sessionStream } from '../../model/ids.js'
import { type AnySchema, type Tables, untyped } from '../../model/projection.js'
import type { SessionFilters } from '../../model/session-info.js'
import { REPEATS } from '../../model/text/term-counts.js'

/** Where a search looks. */
export interface Scope {
  log: LogReader & LogStorage
  filters: SessionFilters
  /** Only this session. */
  sessionId?: string
  /** The sessions that pass the filter that only the disk can answer, when that is given. */
  sessionIds?: ReadonlySet<string>
  /** The last position when the first page was read. Later pages leave out what came since. */
  head: number
  /** The last position that the index holds, or 0 when there is none. */
  indexed: number
  /** Whether it looks in boilerplate, or in all the rest. */
  inBoilerplate: boolean
}

/** Positions, both included. */
export interface Range {
  oldest: number
  newest: number
}

/** `sessionOfStream`, in SQL. */
const SESSION_OF_EVENT: Expression<string> = sql`case when substr(events.stream, 1, 1) = '$' then substr(events.stream, 2) else events.stream end`

/** The condition that a row of `events` is in the scope. */
function inScope({ filters: { tenant, ...filters }, sessionId }: Scope): Expression<SqlBool> {
  const eb = expressionBuilder<Tables, 'events'>()
  const session = eb.selectFrom('sessions').select('key').where('sessions.sessionId', '=', SESSION_OF_EVENT)
  // The session is to be found by its id, and not among all of the tenant's.
  const own =
    tenant === undefined
      ? session
      : session.where(sql<SqlBool>`case when sessions.tenant = ${tenant} then true else false end`)
  const matches = eb.exists(own.where(matching(filters)))
  return sessionId === undefined ? matches : eb.and([eb('events.stream', '=', sessionStream(sessionId)), matches])
}

/** The part of a range that the scope's session has events in, so that the index is not walked beyond it. */
async function narrow({ log, sessionId }: Scope, range: Range): Promise<Range> {
  if (sessionId === undefined) return range
  const stream = sessionStream(sessionId)
  const [first = 1] = await positionsOf(log.db, { stream }, 1)
  const [last = 0] = await positionsOf(log.db, { stream, order: 'desc' }, 1)
  return { oldest: Math.max(range.oldest, first), newest: Math.min(range.newest, last) }
}

/** A message or a title that has all of a query's terms. */
export interface Candidate extends PassagePosition {
  sessionId: string
  score: number
}

export type Rank = Pick<Candidate, 'score' | keyof PassagePosition>

/** By grade, how often a text must say a word to earn half of that word's score. The last two are a title's and boilerplate's. */
const HALF_SCORE_TIMES = [0.4, 0.7, 1.2, 2.5, 5, 10, 0.05, 5]

/**
 * BM25's saturation, without its statistics of the whole journal. Writes between two pages therefore move no hit,
 * and a text scores the same in every engine and in memory.
 */
function scoreOf(grade: number, terms: readonly string[], has: (term: string) => boolean): number {
  const half = HALF_SCORE_TIMES[grade] as number
  return terms.reduce((score, term) => {
    const times = REPEATS.findLast(({ mark }) => has(term + mark))?.times ?? 1
    return score + times / (times + half)
  }, 0)
}

/** Among equals, the newest first. */
export function bestFirst(a: Rank, b: Rank): number {
  return b.score - a.score || b.position - a.position || b.entry - a.entry || b.grade - a.grade
}

/** Ranking costs by the candidate, so only about this many are ranked against each other. */
const WINDOW_CANDIDATES = 1000

/** The candidates of a range of whole events, best first. */
export interface Window extends Range {
  ranked: Candidate[]
}

/** All that has the terms, newest first: from the tail that the index lacks, then from the index. */
export async function* candidates(scope: Scope, terms: string[], range: Range): AsyncGenerator<Candidate> {
  const { oldest, newest } = await narrow(scope, range)
  yield* logCandidates(scope, terms, { oldest: Math.max(oldest, scope.indexed + 1), newest })
  yield* indexCandidates(scope, terms, { oldest, newest: Math.min(newest, scope.indexed) })
}

/** Ranks the candidates from `newest` back: to `oldest`, for a window that an earlier page opened, or else enough. */
export async function rankWindow(scope: Scope, terms: string[], newest: number, oldest?: number): Promise<Window> {
  const found: Candidate[] = []
  for await (const candidate of candidates(scope, terms, { oldest: oldest ?? 1, newest })) {
    if (scope.sessionIds?.has(candidate.sessionId) === false) continue
    const isFull = oldest === undefined && found.length >= WINDOW_CANDIDATES
    if (isFull && candidate.position !== found.at(-1)?.position) {
      return { oldest: candidate.position + 1, newest, ranked: found.sort(bestFirst) }
    }
    found.push(candidate)
  }
  return { oldest: oldest ?? 1, newest, ranked: found.sort(bestFirst) }
}

/** A little over a window, so that one look-up usually fills it. */
const PAGE_ROWS = 1100
const ROWID = `${searchIndex.name}.rowid`

interface Found {
  rowid: number
  sessionId: string
}

/** Newest first. */
async function* indexCandidates(scope: Scope, terms: string[], range: Range): AsyncGenerator<Candidate> {
  if (range.oldest > range.newest) return
  const first = rowidOf({ position: range.oldest })
  for (let last = rowidOf({ position: range.newest + 1 }) - 1; ; await yieldToEventLoop()) {
    const rows = await findRows(scope, terms, first, last)
    const repeated = await findRepeats(scope, terms, rows)
    for (const { rowid, sessionId } of rows) {
      const place = placeOf(rowid)
      const has = (term: string): boolean => repeated.get(term)?.has(rowid) === true
      if (place.entry !== CROWDED_ENTRY) yield { ...place, sessionId, score: scoreOf(place.grade, terms, has) }
      else yield* logCandidates(scope, terms, { oldest: place.position, newest: place.position })
      last = rowid - 1
    }
    if (rows.length < PAGE_ROWS) return
  }
}

async function findRows(scope: Scope, terms: string[], first: number, last: number): Promise<Found[]> {
  const grade = sql`${sql.ref(ROWID)} % ${sql.lit(GRADES)}`
  const entry = sql`${sql.ref(ROWID)} % ${sql.lit(ROWS_PER_EVENT)} / ${sql.lit(GRADES)}`
  const rows = await rowsWithTerms(scope, terms, first, last)
    .where((eb) =>
      eb(grade, scope.inBoilerplate ? '=' : '<>', sql.lit(BOILERPLATE_GRADE)).or(entry, '=', sql.lit(CROWDED_ENTRY)),
    )
    // SQLite never reorders a cross join, and the index must lead.
    .crossJoin('events')
    .where('events.position', '=', sql`${sql.ref(ROWID)} / ${sql.lit(ROWS_PER_EVENT)}`)
    .where(inScope(scope))
    .select(sql`${SESSION_OF_EVENT}`.as('sessionId'))
    .orderBy(ROWID, 'desc')
    .limit(PAGE_ROWS)
    .execute()
  return rows as Found[]
}

/** For each term that marks a repeat, which of the rows have it. */
async function findRepeats(scope: Scope, terms: string[], rows: Found[]): Promise<Map<string, Set<number>>> {
  const repeated = new Map<string, Set<number>>()
  const [first, last] = [rows.at(-1), rows[0]]
  if (!first || !last) return repeated
  for (const marked of terms.flatMap((term) => REPEATS.map(({ mark }) => term + mark))) {
    const found = await rowsWithTerms(scope, [marked, ...terms], first.rowid, last.rowid).execute()
    repeated.set(marked, new Set(found.map(({ rowid }) => rowid)))
  }
  return repeated
}

function rowsWithTerms(
  { log, filters: { tenant } }: Scope,
  terms: string[],
  first: number,
  last: number,
): SelectQueryBuilder<AnySchema, string, Pick<Found, 'rowid'>> {
  // PostgreSQL would walk the range, which has the other tenants' rows too, unless it is kept to the terms' index.
  const bounded =
    tenant !== undefined && log.engine.dialect === 'postgres' ? sql`${sql.ref(ROWID)} + 0` : sql.ref(ROWID)
  // A number would be bound as a real, and FTS5 seeks only to integers.
  return untyped(log.db)
    .selectFrom(searchIndex.name)
    .select(sql<number>`${sql.ref(ROWID)}`.as('rowid'))
    .where(log.engine.textIndex.hasAll(searchIndex.name, tenant === undefined ? terms : [tenantTerm(tenant), ...terms]))
    .where(bounded, '>=', BigInt(first))
    .where(bounded, '<=', BigInt(last))
}

/** Finds in the events themselves what the index would, newest first. */
async function* logCandidates(scope: Scope, terms: string[], range: Range): AsyncGenerator<Candidate> {
  if (range.oldest > range.newest) return
  const stream = scope.sessionId === undefined ? undefined : sessionStream(scope.sessionId)
  const events = scanEvents(scope.log.db, { after: range.oldest - 1, before: range.newest + 1, stream, order: 'desc' })
  const admitted = new Map<string, boolean>()
  for await (const row of events) {
    const sessionId = sessionOfStream(row.stream)
    if (sessionId === undefined) continue
    if (!admitted.has(sessionId)) admitted.set(sessionId, await admits(scope, row.position))
    if (!admitted.get(sessionId)) continue
    for (const { terms: held, ...place } of passagesOf(decodeEvent(row, scope.log.formats)).reverse()) {
      if ((place.grade === BOILERPLATE_GRADE) !== scope.inBoilerplate) continue
      const has = (term: string): boolean => ` ${held} `.includes(` ${term} `)
      if (terms.every(has)) yield { ...place, sessionId, score: scoreOf(place.grade, terms, has) }
    }
  }
}

async function admits(scope: Scope, position: number): Promise<boolean> {
  const event = scope.log.db.selectFrom('events').select('position').where('position', '=', position)
  return (await event.where(inScope(scope)).executeTakeFirst()) !== undefined
}
