import type { LogEvent } from '../src/model/event.js'
import { eventId } from '../src/model/event.js'
import type { Rows } from '../src/model/projection.js'
import type { Row, Table } from '../src/model/table.js'

/** One row for each idempotency key that a session has seen. */
export interface ReceiptRow extends Row {
  /** Tells a repeat of the call from another call under the same key. */
  fingerprint: string
  /** Of the call's last event. */
  stream: string
  about: string | null
  sequence: number
  eventId: string
}

export const receipts: Table<ReceiptRow> = {
  name: 'receipts',
  columns: { fingerprint: 'text', stream: 'text', about: 'text', sequence: 'integer', eventId: 'text' },
}

export function foldReceipt(rows: Rows, event: LogEvent): void {
  const receipt = event.meta?.receipt
  if (!receipt) return
  const { stream, sessionId: about = null, sequence } = event
  const { scope: sessionId, key, fingerprint } = receipt
  rows.put(receipts, { sessionId, key, fingerprint, stream, about, sequence, eventId: eventId(event) })
}
