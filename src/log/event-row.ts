import type { EventRow } from '../engines/engine.js'
import { decodeSlice } from '../formats/slice-reader.js'
import { eventId, type JournalEvent, type LogEvent, type SliceHeader } from '../model/event.js'
import { sessionOfStream } from '../model/ids.js'
import { defined } from '../model/json.js'
import { damagedEvent } from './damaged-log.js'
import { sha256, unpack } from './payload.js'

export type Envelope = Omit<EventRow, 'payload'>

/** Covers the stream's previous hash, the envelope and the exact payload, but not the codec, which a purge changes. */
export function rowHash(row: Omit<Envelope, 'hash' | 'codec'>): string {
  return sha256(
    JSON.stringify([
      row.previousHash,
      [row.version, row.journalId, row.commitId, row.commitStart, row.commitEnd, row.position],
      [
        row.stream,
        row.sequence,
        row.owner,
        row.type,
        row.slice,
        row.digest,
        row.recordedAt,
        row.header,
        row.meta,
        row.size,
      ],
      row.payloadHash,
    ]),
  )
}

/** The event without its payload, checked against its hash. */
export function openEnvelope(row: Envelope): LogEvent {
  if (rowHash(row) !== row.hash) throw damagedEvent(row.position, 'does not match its hash')
  const { position, stream, sequence, type, digest, recordedAt, size } = row
  return {
    position,
    stream,
    sessionId: sessionOfStream(row.owner ?? stream),
    sequence,
    type,
    slice: row.slice ?? undefined,
    digest,
    recordedAt,
    size,
    header: row.header === null ? undefined : JSON.parse(row.header),
    meta: row.meta === null ? undefined : JSON.parse(row.meta),
    erased: row.codec === 'erased',
    hash: row.hash,
  }
}

/** Its payload is kept for a restore, and shown nowhere. */
function isOpaque(type: string): boolean {
  return type === 'source.stored' || type === 'document.stored'
}

export function decodeEvent(row: EventRow): LogEvent {
  const event = openEnvelope(row)
  if (event.erased || isOpaque(event.type)) return event
  const bytes = unpack(row)
  if (event.type === 'messages.appended') event.decoded = decodeSlice(event.header as SliceHeader, bytes, event)
  else if (bytes.length > 0) event.body = JSON.parse(bytes.toString())
  return event
}

export function toJournalEvent(event: LogEvent): JournalEvent {
  const { slice, position, stream, sessionId, sequence, type } = event
  const recordedAt = new Date(event.recordedAt).toISOString()
  const data = dataOf(event)
  return defined({
    id: eventId(event),
    slice,
    position,
    stream,
    sessionId,
    sequence,
    type,
    data,
    recordedAt,
    hash: event.hash ?? '',
  })
}

function dataOf({ erased, header, decoded, body, type, size }: LogEvent): unknown {
  if (erased) return null
  if (decoded) return { ...header, records: decoded.entries.map((entry) => entry.record) }
  if (isOpaque(type)) return { ...header, bytes: size }
  return header || body === undefined ? { ...header, ...(body as object) } : body
}
