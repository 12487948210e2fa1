import { setImmediate as yieldToEventLoop } from 'node:timers/promises'
import { EVENT_COLUMNS, type EventRow } from '../engines/engine.js'
import type { LogEvent } from '../model/event.js'
import { sessionStream, storable } from '../model/ids.js'
import { MIB } from '../model/limits.js'
import type { Order } from '../model/page.js'
import type { Database } from '../model/projection.js'
import type { Entry } from '../model/reading.js'
import { damagedEvent } from './damaged-log.js'
import { decodeEvent, type Envelope } from './event-row.js'

const PAGE_EVENTS = 500
const PAGE_BYTES = MIB

const ENVELOPE_COLUMNS = EVENT_COLUMNS.filter((column) => column !== 'payload')

export interface EventQuery {
  /** Positions, both left out, whatever the order. */
  after?: number
  before?: number
  stream?: string
  /** The session's own stream, and those that belong to it. */
  sessionId?: string
  type?: string
  order?: Order
}

export async function lastPosition(db: Database): Promise<number> {
  const last = await db.selectFrom('events').select('position').orderBy('position', 'desc').limit(1).executeTakeFirst()
  return last?.position ?? 0
}

async function select<R extends { position: number }>(
  db: Database,
  columns: readonly string[],
  { after, before, stream, sessionId, type, order = 'asc' }: EventQuery,
  limit: number,
): Promise<R[]> {
  let query = db.selectFrom('events').select(columns).orderBy('position', order).limit(limit)
  if (after !== undefined) query = query.where('position', '>', after)
  if (before !== undefined) query = query.where('position', '<', before)
  if (stream !== undefined) query = query.where('stream', '=', stream)
  if (type !== undefined) query = query.where('type', '=', storable(type))
  if (sessionId === undefined) return (await query.execute()) as R[]
  // Each half has an index in this order; an OR would sort all of the session's events. One statement, so one snapshot.
  const half = (column: string) =>
    db.selectFrom(query.where(column, '=', sessionStream(sessionId)).as(column)).selectAll()
  return (await half('stream').unionAll(half('owner')).orderBy('position', order).limit(limit).execute()) as R[]
}

/** The next events: as many as fit the limits of a page, and at least one if there is any. */
export async function readPage(db: Database, query: EventQuery, limit: number = PAGE_EVENTS): Promise<EventRow[]> {
  const sizes = await select<{ position: number; size: number }>(
    db,
    ['position', 'size'],
    query,
    Math.min(limit, PAGE_EVENTS),
  )
  let bytes = 0
  const fitting = sizes.filter(({ size }) => {
    bytes += size
    return bytes - size < PAGE_BYTES
  })
  return fitting.length > 0 ? select<EventRow>(db, EVENT_COLUMNS, query, fitting.length) : []
}

async function* scan<R extends { position: number }>(
  query: EventQuery,
  read: (query: EventQuery) => Promise<R[]>,
): AsyncGenerator<R> {
  for (let rows = await read(query); rows.length > 0; ) {
    yield* rows
    await yieldToEventLoop()
    rows = await read({ ...query, [query.order === 'desc' ? 'before' : 'after']: rows.at(-1)?.position })
  }
}

export function scanEvents(db: Database, query: EventQuery, pageSize?: number): AsyncGenerator<EventRow> {
  return scan(query, (rest) => readPage(db, rest, pageSize))
}

export function scanEnvelopes(db: Database, query: EventQuery): AsyncGenerator<Envelope> {
  return scan(query, (rest) => select<Envelope>(db, ENVELOPE_COLUMNS, rest, PAGE_EVENTS))
}

export async function eventAt(db: Database, position: number): Promise<EventRow> {
  const row = await db.selectFrom('events').selectAll().where('position', '=', position).executeTakeFirst()
  if (!row) throw damagedEvent(position, 'is missing')
  return row as EventRow
}

/** The records of the slices at these positions. An erased slice has none. */
export async function entriesAt(db: Database, positions: readonly number[]): Promise<Map<number, Entry[]>> {
  const rows = await db.selectFrom('events').selectAll().where('position', 'in', positions).execute()
  const slices = new Map(rows.map((row) => [row.position, decodeEvent(row as EventRow).decoded?.entries ?? []]))
  const missing = positions.find((position) => !slices.has(position))
  if (missing !== undefined) throw damagedEvent(missing, 'is missing')
  return slices
}

/** Says whether a purge has erased one of a page's events since they were read. */
export async function isErasedSince(db: Database, page: readonly LogEvent[]): Promise<boolean> {
  const { count } = await db
    .selectFrom('events')
    .select(db.fn.countAll().as('count'))
    .where('position', '>=', page[0]?.position ?? 0)
    .where('position', '<=', page.at(-1)?.position ?? 0)
    .where('codec', '=', 'erased')
    .executeTakeFirstOrThrow()
  return Number(count) > page.filter(({ erased }) => erased).length
}
