import type { DocumentWatermark } from '../../../projections/documents.js'
import { eventAt, scanEvents } from '../../log/event-queries.js'
import { decodeEvent } from '../../log/event-row.js'
import { unpack } from '../../log/payload.js'
import type { DocumentChange, DocumentHeader } from '../../model/document.js'
import { ensure } from '../../model/ensure.js'
import type { Database } from '../../model/projection.js'
import type { Stored } from './document-kind.js'
import { streamOf } from './write-change.js'

interface Place {
  key: string
  at?: number
  position: number
  line: number
}

/** One session's items of a document, from the log: as last synced, or at the end of an earlier generation. */
export async function storedItems(
  db: Database,
  watermark: DocumentWatermark,
  generation: number = Number.POSITIVE_INFINITY,
): Promise<Stored[]> {
  const { sessionId, position, detail } = watermark
  const places = new Map<string, Place>()
  for await (const row of scanEvents(db, {
    stream: streamOf(sessionId),
    type: 'document.changed',
    before: position + 1,
  })) {
    const event = decodeEvent(row)
    const header = event.header as DocumentHeader
    if (header.document !== detail.document || header.generation > generation) continue
    const { items = [], removed = [] } = event.body as DocumentChange
    for (const { key, at, value } of items) {
      const place = value ? { position: row.position - value[0], line: value[1] } : places.get(key)
      if (place) places.set(key, { ...place, key, at })
    }
    for (const key of removed) places.delete(key)
  }

  const byEvent = new Map<number, Place[]>()
  for (const place of places.values()) ensure(byEvent, place.position, () => []).push(place)
  const stored: Stored[] = []
  for (const [eventPosition, inEvent] of byEvent) {
    const lines = unpack(await eventAt(db, eventPosition))
      .toString()
      .split('\n')
    for (const { key, at, line } of inEvent) stored.push({ key, at, value: JSON.parse(lines[line] as string) })
  }
  return stored
}
