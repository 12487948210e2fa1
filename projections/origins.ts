import type { LogEvent } from '../src/model/event.js'
import type { Row, Rows, Table } from '../src/model/projection.js'
import type { CorePart, Folding } from './part.js'
import type { SessionRow } from './sessions.js'
import { watermarks } from './watermarks.js'

/** One row for each pulled event, under its hash in the journal that wrote it. The rows outlive a purge. */
export interface OriginRow extends Row {
  position: number
}

declare module '../src/model/projection.js' {
  interface Tables {
    origins: Stored<OriginRow>
  }
}

export const origins: Table<OriginRow> = { name: 'origins', columns: { position: 'integer' } }

export const originsPart: CorePart = {
  name: 'origins',
  version: 1,
  tables: [origins],
  ignoresReaders: true,
  everyEvent: foldOrigin,
  erasedEvent: foldOrigin,
  otherEvents: { erased: foldOrigin },
}

function foldOrigin({ rows }: Folding, { meta, position }: LogEvent): void {
  if (meta?.origin) rows.put(origins, { sessionId: '', key: meta.origin.hash, position })
}

/** For an event of the session's own stream. */
export function moveHeads(rows: Rows, session: SessionRow, { type, meta, position }: LogEvent): void {
  const origin = meta?.origin
  if (origin) session.heads = [...(origin.beside ?? []), origin.hash]
  else if (session.heads?.length) session.heads = []
  // A purge wins whatever the order.
  if (origin?.beside && type !== 'session.purged') requestMerge(rows, session.sessionId, position)
}

/** The watermark stands until a `journal.merged` has put the session in order, so that a boot can finish the work. */
export function requestMerge(rows: Rows, sessionId: string, position: number): void {
  rows.put(watermarks(), { sessionId, key: 'merge', kind: 'merge', position, host: null, path: null, detail: null })
}
