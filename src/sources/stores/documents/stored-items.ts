import type { DocumentWatermark } from '../../../../projections/documents.js'
import { eventAt, type LogReader, scanEvents } from '../../../log/event-queries.js'
import { decodeEvent, unpack } from '../../../log/event-row.js'
import { ensure } from '../../../model/ensure.js'
import { parseExact } from '../../../model/exact-json.js'
import { ownStream, sessionStream } from '../../../model/ids.js'
import type { Item, SqliteStore, StoredItem } from '../store.js'

interface ItemAddress {
  key: string
  at?: number
  position: number
  line: number
}

/** One session's items of a document, from the log: as last synced, or at the end of an earlier generation. */
export async function storedItems(
  log: LogReader,
  watermark: DocumentWatermark,
  generation?: number,
): Promise<StoredItem[]> {
  return valuesAt(log, (await addressesOf(log, watermark, generation)).held)
}

/**
 * What stays of a session that has left a database. Its tables are emptied one after the other, and a sync can come
 * between them, so each table counts as it was when it last had a row.
 */
export async function remainsOf(log: LogReader, store: SqliteStore, watermark: DocumentWatermark): Promise<Item[]> {
  const { held, lastRemoved } = await addressesOf(log, watermark)
  for (const { key } of held) lastRemoved.delete(tableOf(key))
  return store.remains?.(await valuesAt(log, [held, ...lastRemoved.values()].flat())) ?? []
}

/** In a database's part, each key starts with its table's name. */
export const tableOf = (key: string): string => key.split(' ', 1)[0] as string

async function addressesOf(
  log: LogReader,
  watermark: DocumentWatermark,
  generation: number = Number.POSITIVE_INFINITY,
): Promise<{ held: ItemAddress[]; lastRemoved: Map<string, ItemAddress[]> }> {
  const lastRemoved = new Map<string, ItemAddress[]>()
  const { sessionId, position, detail } = watermark
  const addresses = new Map<string, ItemAddress>()
  for await (const row of scanEvents(log.db, {
    stream: streamOf(sessionId),
    type: 'document.changed',
    before: position + 1,
  })) {
    const { type, header, body } = decodeEvent(row, log.formats)
    if (type !== 'document.changed' || header.document !== detail.document || header.generation > generation) continue
    if (header.inherits !== undefined) {
      const before = { ...watermark, position: row.position - 1, detail: { ...detail, document: header.inherits } }
      for (const address of (await addressesOf(log, before)).held) addresses.set(address.key, address)
    }
    const { items = [], removed = [] } = body
    for (const { key, at, value } of items) {
      const address = value ? { position: row.position - value[0], line: value[1] } : addresses.get(key)
      if (address) addresses.set(key, { ...address, key, at })
    }
    for (const key of removed) lastRemoved.set(tableOf(key), [])
    for (const key of removed) {
      const address = addresses.get(key)
      if (address) lastRemoved.get(tableOf(key))?.push(address)
      addresses.delete(key)
    }
  }
  return { held: [...addresses.values()], lastRemoved }
}

async function valuesAt({ db }: LogReader, addresses: readonly ItemAddress[]): Promise<StoredItem[]> {
  const byEvent = new Map<number, ItemAddress[]>()
  for (const address of addresses) ensure(byEvent, address.position, () => []).push(address)
  const stored: StoredItem[] = []
  for (const [eventPosition, inEvent] of byEvent) {
    const lines = unpack(await eventAt(db, eventPosition))
      .toString()
      .split('\n')
    for (const { key, at, line } of inEvent) stored.push({ key, at, value: parseExact(lines[line] as string) })
  }
  return stored
}

export const streamOf = (sessionId: string): string =>
  sessionId === '' ? ownStream('sources') : sessionStream(sessionId)
