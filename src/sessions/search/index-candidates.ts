import { setImmediate as yieldToEventLoop } from 'node:timers/promises'
import { type SelectQueryBuilder, sql } from 'kysely'
import { CROWDED_GRADE, placeOf, ROWS_PER_EVENT, rowidOf, searchIndex } from '../../../projections/search.js'
import type { AnySchema } from '../../model/projection.js'
import { REPEATS } from '../../model/text/terms.js'
import { logCandidates } from './log-candidates.js'
import { type Candidate, scoreOf } from './rank.js'
import { inScope, type Range, type Scope, SESSION_OF_EVENT } from './scope.js'

/** A little over a window, so that one look-up usually fills it. */
const PAGE_ROWS = 1100
const ROWID = `${searchIndex.name}.rowid`

interface Found {
  rowid: number
  sessionId: string
}

/** Newest first. */
export async function* indexCandidates(scope: Scope, terms: string[], range: Range): AsyncGenerator<Candidate> {
  if (range.oldest > range.newest) return
  const first = rowidOf({ position: range.oldest })
  for (let last = rowidOf({ position: range.newest + 1 }) - 1; ; await yieldToEventLoop()) {
    const rows = await findRows(scope, terms, first, last)
    const repeated = await findRepeats(scope, terms, rows)
    for (const { rowid, sessionId } of rows) {
      const place = placeOf(rowid)
      const has = (term: string): boolean => repeated.get(term)?.has(rowid) === true
      if (place.grade !== CROWDED_GRADE) yield { ...place, sessionId, score: scoreOf(place.grade, terms, has) }
      else yield* logCandidates(scope, terms, { oldest: place.position, newest: place.position })
      last = rowid - 1
    }
    if (rows.length < PAGE_ROWS) return
  }
}

async function findRows(scope: Scope, terms: string[], first: number, last: number): Promise<Found[]> {
  const rows = await holding(scope, terms, first, last)
    // SQLite never reorders a cross join, and the index must lead.
    .crossJoin('events')
    .where('events.position', '=', sql`${sql.ref(ROWID)} / ${sql.lit(ROWS_PER_EVENT)}`)
    .where((eb) => inScope(eb, scope))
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
    const found = await holding(scope, [marked, ...terms], first.rowid, last.rowid).execute()
    repeated.set(marked, new Set(found.map(({ rowid }) => rowid)))
  }
  return repeated
}

function holding(
  { log }: Scope,
  terms: string[],
  first: number,
  last: number,
): SelectQueryBuilder<AnySchema, string, Pick<Found, 'rowid'>> {
  // A number would be bound as a real, and FTS5 seeks only to integers.
  return log.db
    .selectFrom(searchIndex.name)
    .select(sql<number>`${sql.ref(ROWID)}`.as('rowid'))
    .where(log.engine.textIndex.hasAll(searchIndex.name, terms))
    .where(ROWID, '>=', BigInt(first))
    .where(ROWID, '<=', BigInt(last))
}
