import type { EventRow } from '../engines/engine.js'
import type { LogEvent } from '../model/event.js'
import type { Database, Projection } from '../model/projection.js'
import type { Formats } from '../model/reading.js'
import {
  type LogReader,
  loadedAt,
  lostRanges,
  PAGE_BYTES,
  PAGE_EVENTS,
  readPage,
  scanEnvelopes,
  undeclared,
} from './event-queries.js'
import { damagedEvent, decodeEvent } from './event-row.js'
import { mergeOrder } from './merge-order.js'
import { addPinnedPlaces } from './pending-refold.js'
import type { RowCache } from './row-cache.js'
import { yieldWhenDue } from './yield-when-due.js'

/** The next page to fold. Folding across a gap that no recovery declared would give answers that look whole. */
export async function rowsAfter(db: Database, after: number, before?: number): Promise<EventRow[]> {
  const rows = await readPage(db, { after, before })
  const ends = rows.length === 0 && before !== undefined ? [{ position: before }] : rows
  await checkGaps(db, after, ends)
  return rows
}

/** The same, decoded. */
export async function eventsAfter(log: LogReader, after: number, before?: number): Promise<LogEvent[]> {
  return decodeForFold(log, await rowsAfter(log.db, after, before), yieldWhenDue)
}

/** `pause` comes before each event, unless the lock is held. */
export async function decodeForFold(
  { db, formats }: LogReader,
  rows: readonly EventRow[],
  pause?: () => Promise<void>,
): Promise<LogEvent[]> {
  const events: LogEvent[] = []
  for (const row of rows) {
    await pause?.()
    const event = decodeEvent(row, formats)
    if (event.type === 'journal.merged')
      event.history = mergedHistory({ db, formats }, event.sessionId as string, event.position)
    events.push(event)
  }
  await addPinnedPlaces(db, events)
  return events
}

/** The `history` of a `journal.merged` at a position. */
export function mergedHistory(log: LogReader, sessionId: string, before: number): () => AsyncIterable<LogEvent[]> {
  return async function* () {
    const order = await mergeOrder(scanEnvelopes(log.db, { sessionId, before }))
    const ranks = new Map<number, number>()
    let bytes = 0
    for (const [rank, { position, size }] of order.entries()) {
      ranks.set(position, rank)
      bytes += size
      if (ranks.size < PAGE_EVENTS && bytes < PAGE_BYTES && rank < order.length - 1) continue
      const rows = (await loadedAt(log.db, [...ranks.keys()])).filter(({ type }) => type !== 'journal.merged')
      rows.sort((a, b) => (ranks.get(a.position) as number) - (ranks.get(b.position) as number))
      yield await decodeForFold(log, rows)
      ranks.clear()
      bytes = 0
    }
  }
}

async function checkGaps(db: Database, after: number, rows: Pick<EventRow, 'position'>[]): Promise<void> {
  const gaps = rows
    .map((row, index) => ({ from: (rows[index - 1]?.position ?? after) + 1, to: row.position - 1 }))
    .filter(({ from, to }) => from <= to)
  const declared = gaps.length > 0 ? await lostRanges(db) : []
  const [missing] = gaps.flatMap((gap) => undeclared(gap, declared))
  if (missing) throw damagedEvent(missing.from, 'is missing')
}

/** The part of a fold that needs no lock. */
export async function prepare(projection: Projection, events: readonly LogEvent[]): Promise<void> {
  if (!projection.prepare) return
  for (const event of events) {
    await yieldWhenDue()
    projection.prepare(event)
  }
}

export async function foldInto(
  rows: RowCache,
  projection: Projection,
  events: readonly LogEvent[],
  formats: Formats,
): Promise<void> {
  for (const event of events) projection.want(rows, event)
  for (const event of events) await projection.fold(rows, event, formats)
  rows.save()
}
