import type { LogEvent } from '../src/model/event.js'
import type { Row, Table } from '../src/model/projection.js'
import type { CorePart, Folding } from './part.js'

/**
 * One row for each digest under which an appended record has reported a call, so that a copy in another session is not
 * charged again. The rows are the journal's own, and outlive a purge.
 */
export const reports: Table<Row & { position: number }> = { name: 'reports', columns: { position: 'integer' } }

/** The key of the row which says that a pulled event has the charge for a report. */
export const chargedKey = (report: string): string => `charged:${report}`

export const reportsPart: CorePart = {
  name: 'reports',
  version: 1,
  tables: [reports],
  ignoresReaders: true,
  sessionEvents: { 'messages.appended': foldReports },
  otherEvents: { 'journal.charged': foldReports, 'journal.passed': foldReports },
  erasedEvent: foldReports,
}

function foldReports({ rows }: Folding, { meta, position }: LogEvent): void {
  if (meta?.reports) for (const key of meta.reports) rows.put(reports, { sessionId: '', key, position })
  if (meta?.origin && meta.charge?.report)
    rows.put(reports, { sessionId: '', key: chargedKey(meta.charge.report), position })
}
