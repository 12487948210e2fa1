import type { LogEvent } from '../src/model/event.js'
import { eventId } from '../src/model/event.js'
import type { Rows } from '../src/model/projection.js'
import type { Row, Table } from '../src/model/table.js'

/** One row for each idempotency key that a session has seen. */
export interface ReceiptRow extends Row {
  /** Tells a repeat of the call from another call under the same key. */
  fingerprint: string
  sequence: number
  eventId: string
}

export const receipts: Table<ReceiptRow> = {
  name: 'receipts',
  columns: { fingerprint: 'text', sequence: 'integer', eventId: 'text' },
}

export function foldReceipt(rows: Rows, event: LogEvent): void {
  const receipt = event.meta?.receipt
  if (!receipt) return
  rows.put(receipts, {
    sessionId: event.sessionId ?? '',
    ...receipt,
    sequence: event.sequence,
    eventId: eventId(event),
  })
}
