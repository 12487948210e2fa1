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
  /** Null when the call changed nothing. */
  eventId: string | null
}

/** The event that carries the receipt of a call that changed nothing. Its header has the sequence that the call saw. */
export const KEY_USED = 'journal.key_used'

export const receipts: Table<ReceiptRow> = {
  name: 'receipts',
  columns: { fingerprint: 'text', stream: 'text', about: 'text', sequence: 'integer', eventId: 'text' },
}

export function foldReceipt(rows: Rows, event: LogEvent): void {
  const receipt = event.meta?.receipt
  if (!receipt) return
  const { stream, sessionId: about = null } = event
  const { scope: sessionId, key, fingerprint } = receipt
  const outcome =
    event.type === KEY_USED
      ? { sequence: (event.header as { sequence: number }).sequence, eventId: null }
      : { sequence: event.sequence, eventId: eventId(event) }
  rows.put(receipts, { sessionId, key, fingerprint, stream, about, ...outcome })
}
