import type { EventRow } from '../engines/engine.js'
import type { LogEvent } from '../model/event.js'
import type { Database, Projection } from '../model/projection.js'
import { breathe } from './breathe.js'
import { damagedEvent } from './damaged-log.js'
import { readPage } from './event-queries.js'
import { decodeEvent } from './event-row.js'
import { lostRanges, undeclared } from './lost-ranges.js'
import type { RowCache } from './row-cache.js'

/** The next page to fold. Folding across a gap that no recovery declared would give answers that look whole. */
export async function rowsAfter(db: Database, after: number, before?: number): Promise<EventRow[]> {
  const rows = await readPage(db, { after, before })
  const ends = rows.length === 0 && before !== undefined ? [{ position: before }] : rows
  await checkGaps(db, after, ends)
  return rows
}

/** The same, decoded. It yields to the host, so it is not for use under the lock. */
export async function eventsAfter(db: Database, after: number, before?: number): Promise<LogEvent[]> {
  const events: LogEvent[] = []
  for (const row of await rowsAfter(db, after, before)) {
    await breathe()
    events.push(decodeEvent(row))
  }
  return events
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
    await breathe()
    projection.prepare(event)
  }
}

export async function foldInto(rows: RowCache, projection: Projection, events: readonly LogEvent[]): Promise<void> {
  for (const event of events) projection.want(rows, event)
  for (const event of events) await projection.fold(rows, event)
  rows.save()
}
