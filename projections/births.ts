import type { SelectQueryBuilder } from 'kysely'
import type { AnySchema, Database, Rows } from '../src/model/projection.js'
import type { Entry } from '../src/model/reading.js'
import { decodeRow } from '../src/model/table.js'
import { getSession, type SessionRow } from './sessions.js'
import { type Pointer, type TranscriptRow, transcript } from './transcript.js'

const ENTRIES_PER_EVENT = 2 ** 16

/** Orders messages by when the log first had them. Unlike an ordinal, it never changes. */
export function bornAt([position, entry]: readonly [number, number, ...unknown[]]): number {
  return position * ENTRIES_PER_EVENT + Math.min(entry, ENTRIES_PER_EVENT - 1)
}

/** A subagent works on what its parent was told. */
export async function isPrivate(rows: Rows, session: SessionRow): Promise<boolean> {
  const seen = new Set<string>()
  for (let at: SessionRow | undefined = session; at && !seen.has(at.sessionId); ) {
    if (at.private) return true
    seen.add(at.sessionId)
    at = at.relation === 'subagent' ? await getSession(rows, at.parentId as string) : undefined
  }
  return false
}

/** Decides whether a message may ever go to a sink. One that was written or revised in private never does. */
export function noteBirth(
  session: SessionRow,
  row: TranscriptRow,
  arrival: { entry: Entry; pointer: Pointer; inPrivate: boolean; ordinal?: number },
  isNew: boolean,
): void {
  const { entry, pointer, inPrivate } = arrival
  const isSummary = arrival.ordinal !== undefined
  // Summaries and a fork's copies repeat other messages, private ones among them.
  const repeatsOthers = entry.copied || (entry.message?.role === 'user' && !entry.humanTurn) || isSummary
  if (inPrivate) row.born = null
  else if (isNew && row.kind === 'message' && row.state !== 'rewound' && !repeatsOthers) {
    row.born = bornAt(pointer)
    session.lastBorn = row.born
  }
}

function sendable(db: Database, sessionId: string, after: number): SelectQueryBuilder<AnySchema, 'transcript', object> {
  return db.selectFrom('transcript').where('sessionId', '=', sessionId).where('born', '>', after)
}

export async function bornAfter(
  db: Database,
  sessionId: string,
  after: number,
  upTo: number,
  limit: number,
): Promise<TranscriptRow[]> {
  const rows = await sendable(db, sessionId, after)
    .where('born', '<=', upTo)
    .selectAll()
    .orderBy('born')
    .limit(limit)
    .execute()
  return rows.map((row) => decodeRow(transcript, row))
}

export async function countBornAfter(db: Database, sessionId: string, after: number): Promise<number> {
  return Number(
    (await sendable(db, sessionId, after).select(db.fn.countAll().as('count')).executeTakeFirstOrThrow()).count,
  )
}
