import { EVENT_COLUMNS, type EventRow } from '../../engines/engine.js'
import type { WorkOptions } from '../../model/progress.js'
import { verifies } from '../event-source.js'
import type { DamagedCopy } from './damaged-copy.js'
import { type ScannedRecord, scanRecords } from './scan-records.js'

/** The serial types that an event's record begins with: the position, which is the rowid; version 1; two ULIDs. */
const FIRST_TYPES = Buffer.from([0, 9, 65, 65])

/** One copy of an event. A WAL holds many. */
export interface Sighting extends Pick<ScannedRecord, 'standing' | 'frame'> {
  row: EventRow
}

/** The rows of a journal's log that verify, in no order. */
export async function* sightEvents(copy: DamagedCopy, options: WorkOptions): AsyncGenerator<Sighting> {
  for await (const { rowid, cells, standing, frame } of scanRecords(copy, { ...options, carve: FIRST_TYPES })) {
    if (cells.length !== EVENT_COLUMNS.length) continue
    const row = Object.fromEntries(EVENT_COLUMNS.map((column, at) => [column, cells[at]])) as unknown as EventRow
    row.position = rowid
    // One flipped bit in its type makes text of a payload, and text has the same hash.
    if (Buffer.isBuffer(row.payload) && verifies(row)) yield { row, standing, frame }
  }
}
