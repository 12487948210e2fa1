import { setImmediate as yieldToEventLoop } from 'node:timers/promises'
import { type Engine, EVENT_COLUMNS, type EventRow } from '../engines/engine.js'
import type { EventType, HeaderOf, LogEvent, LostRange } from '../model/event.js'
import { ownStream, sessionStream, storable } from '../model/ids.js'
import { MIB } from '../model/limits.js'
import type { Order } from '../model/page.js'
import { preparedQuery } from '../model/prepared-query.js'
import type { Database } from '../model/projection.js'
import type { Entry, Formats } from '../model/reading.js'
import {
  damagedEvent,
  decodeEvent,
  type Envelope,
  isOpaque,
  type LoadedRow,
  mediaBytesOf,
  openEnvelope,
} from './event-row.js'
import { loadMedia } from './media.js'
import { loadReplacements, replacementPosition } from './replacements.js'
import { withoutViews } from './views.js'

/** A page of events ends at either of these. */
export const PAGE_EVENTS = 500
export const PAGE_BYTES = MIB

export const ENVELOPE_COLUMNS = EVENT_COLUMNS.filter((column) => column !== 'payload')

/** What it takes to read events: the database, and the readers of their records. */
export interface LogReader {
  readonly db: Database
  readonly formats: Formats
  readonly cached?: CachedSlices
}

/** One read's way into the cache. The events are shared with later reads, so a caller gets only copies. */
export interface CachedSlices {
  eventsAt(positions: readonly number[]): Promise<LogEvent[]>
  forget(sessionId?: string): void
}

/** For work on the database itself: its clock, its tables, and transactions that append no event. */
export interface LogStorage {
  readonly db: Database
  readonly engine: Engine
  readonly readOnly: boolean
}

/** For finding this machine's files among the journal's. */
export interface HostReader {
  readonly db: Database
  readonly hostScope: string | undefined
}

export interface EventQuery {
  /** Positions, both left out, whatever the order. */
  after?: number
  before?: number
  stream?: string
  /** The session's own stream, and those that belong to it. */
  sessionId?: string
  type?: string | readonly string[]
  order?: Order
}

export async function positionsOf(db: Database, query: EventQuery, limit: number): Promise<number[]> {
  return (await select(db, ['position'], query, limit)).map(({ position }) => position)
}

export async function lastPosition(db: Database): Promise<number> {
  return (await positionsOf(db, { order: 'desc' }, 1))[0] ?? 0
}

export async function typesOf(db: Database, sessionId: string): Promise<string[]> {
  const all = db.selectFrom('events').select('type').distinct()
  const half = (column: 'stream' | 'owner', id: string) => all.where(column, '=', sessionStream(id))
  const query = half('stream', sessionId).union(half('owner', sessionId))
  return (await query.execute()).map(({ type }) => type).sort()
}

/** Each type among the events after a position, with the position of its last. */
export function typesAfter(db: Database, after: number): Promise<{ type: string; last: number }[]> {
  return db
    .selectFrom('events')
    .select(({ fn }) => ['type', fn.max('position').as('last')])
    .where('position', '>', after)
    .groupBy('type')
    .execute()
}

async function select<Column extends keyof EventRow>(
  db: Database,
  columns: readonly Column[],
  { after, before, stream, sessionId, type, order = 'asc' }: EventQuery,
  limit: number,
): Promise<Pick<EventRow, Column>[]> {
  let query = db.selectFrom('events').select<keyof EventRow>(columns).orderBy('position', order).limit(limit)
  if (after !== undefined) query = query.where('position', '>', after)
  if (before !== undefined) query = query.where('position', '<', before)
  if (stream !== undefined) query = query.where('stream', '=', stream)
  if (type !== undefined) query = query.where('type', 'in', [type].flat().map(storable))
  if (sessionId === undefined) return query.execute()
  // Each half has an index in this order; an OR would sort all of the session's events. One statement, so one snapshot.
  const half = (column: 'stream' | 'owner') =>
    db.selectFrom(query.where(column, '=', sessionStream(sessionId)).as(column)).selectAll()
  return half('stream').unionAll(half('owner')).orderBy('position', order).limit(limit).execute()
}

/** The next events: as many as fit the limits of a page, and at least one if there is any. */
export async function readPage(db: Database, query: EventQuery, limit: number = PAGE_EVENTS): Promise<LoadedRow[]> {
  return load(db, await readStored(db, query, limit))
}

/** Every read passes here, to follow what its rows refer to. */
async function load(db: Database, rows: EventRow[]): Promise<LoadedRow[]> {
  if (rows.some(({ codec }) => codec === 'replaced')) await loadReplacements(db, rows)
  return loadMedia(db, rows, lostRanges)
}

async function readStored(db: Database, query: EventQuery, limit: number): Promise<EventRow[]> {
  const { length } = await outlinePage(db, query, limit)
  return length > 0 ? select(db, EVENT_COLUMNS, query, length) : []
}

type Outline = Pick<EventRow, 'position' | 'size' | 'codec'>

async function outlinePage(db: Database, query: EventQuery, limit: number): Promise<Outline[]> {
  const outlines = await select(db, ['position', 'size', 'codec', 'meta'], query, Math.min(limit, PAGE_EVENTS))
  let bytes = 0
  return outlines.filter((outline) => {
    const size = outline.size + (mediaBytesOf(outline) ?? 0)
    bytes += size
    return bytes - size < PAGE_BYTES
  })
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

export function scanEvents(db: Database, query: EventQuery, pageSize?: number): AsyncGenerator<LoadedRow> {
  return scan(query, (rest) => readPage(db, rest, pageSize))
}

/** The rows as they are stored, to copy or verify. They cannot be decoded. */
export function scanStored(db: Database, query: EventQuery): AsyncGenerator<EventRow> {
  return scan(query, (rest) => readStored(db, rest, PAGE_EVENTS))
}

/** One session's slices, from the cache where it has them. */
export function scanCached(
  db: Database,
  cached: CachedSlices,
  query: EventQuery,
  pageSize: number,
): AsyncGenerator<LogEvent> {
  return scan(query, async (rest) => {
    const page = await outlinePage(db, rest, pageSize)
    if (page.some(({ codec }) => codec === 'erased')) cached.forget(query.sessionId)
    const events = await cached.eventsAt(page.map(({ position }) => position))
    return events.sort((a, b) => (a.position - b.position) * (query.order === 'desc' ? -1 : 1))
  })
}

export async function* scanDecoded({ db, formats }: LogReader, query: EventQuery): AsyncGenerator<LogEvent> {
  for await (const row of scanEvents(db, query)) yield decodeEvent(row, formats)
}

export function scanEnvelopes(db: Database, query: EventQuery): AsyncGenerator<Envelope> {
  return scan(query, (rest) => select(db, ENVELOPE_COLUMNS, rest, PAGE_EVENTS))
}

export async function eventAt(db: Database, position: number): Promise<LoadedRow> {
  const row = await db.selectFrom('events').selectAll().where('position', '=', position).executeTakeFirst()
  if (!row) throw damagedEvent(position, 'is missing')
  await load(db, [row])
  return row
}

/** A turn's events mostly lie together. */
const eventsBetween = preparedQuery((db, first: number, last: number) =>
  db.selectFrom('events').select(EVENT_COLUMNS).where('position', '>=', first).where('position', '<=', last),
)

function rowsAt(db: Database, positions: readonly number[]): Promise<EventRow[]> {
  const [first = 0] = positions
  const isRun = positions.every((position, index) => position === first + index)
  if (isRun) return eventsBetween(db, first, first + positions.length - 1)
  return db.selectFrom('events').select(EVENT_COLUMNS).where('position', 'in', positions).execute()
}

/** The events at these positions, in any order. */
export async function eventsAt({ db, formats }: LogReader, positions: readonly number[]): Promise<LogEvent[]> {
  return (await loadedAt(db, positions)).map((row) => decodeEvent(row, formats))
}

/** The same, not yet decoded. */
export async function loadedAt(db: Database, positions: readonly number[]): Promise<LoadedRow[]> {
  if (positions.length === 0) return []
  const rows = await load(db, await rowsAt(db, positions))
  const found = rows.length < positions.length && new Set(rows.map(({ position }) => position))
  const missing = found ? positions.find((position) => !found.has(position)) : undefined
  if (missing !== undefined) throw damagedEvent(missing, 'is missing')
  return rows
}

/** The records of the slices at these positions. An erased slice has none. */
export async function entriesAt(log: LogReader, positions: readonly number[]): Promise<Map<number, Entry[]>> {
  const events = await (log.cached?.eventsAt(positions) ?? eventsAt(log, positions))
  return new Map(events.map(({ position, decoded }) => [position, decoded?.entries ?? []]))
}

/** Says whether a purge or an erasure has changed one of a page's events since they were read. */
export async function isErasedSince(db: Database, page: readonly LogEvent[]): Promise<boolean> {
  const positions = page.map(({ position }) => position)
  const [first = 0] = positions
  const last = positions.at(-1) ?? 0
  const blank = db.selectFrom('events').select(['position', 'codec']).where('codec', 'in', ['erased', 'replaced'])
  const rows = await (last - first >= page.length && page.length > 0
    ? blank.where('position', 'in', positions)
    : blank.where('position', '>=', first).where('position', '<=', last)
  ).execute()
  for (const { position, codec } of rows) {
    const event = page[positions.indexOf(position)]
    if (!event || event.type === 'erased') continue
    if (codec === 'erased') return true
    if (!isOpaque(event.type) && (await replacementPosition(db, position)) !== event.replacement?.position) return true
  }
  return false
}

/** The headers of a stream's events of one type, oldest first. */
export async function headersOf<Type extends EventType>(
  db: Database,
  stream: string,
  type: Type,
): Promise<HeaderOf<Type>[]> {
  const headers: (object | undefined)[] = []
  for await (const row of scanEnvelopes(db, { stream, type })) headers.push(openEnvelope(row).header)
  return headers as HeaderOf<Type>[]
}

export const RECOVERED = 'journal.recovered'

/** The only gaps that a log may have. Each recovery declares all that are left, so the last one counts. */
export async function lostRanges(db: Database): Promise<LostRange[]> {
  return (await headersOf(withoutViews(db), ownStream('journal'), RECOVERED)).at(-1)?.lost ?? []
}

/** The parts of a range that none of the sorted `declared` ones cover. */
export function undeclared(
  { from, to }: Omit<LostRange, 'sessions'>,
  declared: readonly LostRange[],
): Omit<LostRange, 'sessions'>[] {
  const left = []
  let next = from
  for (const range of declared) {
    if (range.to < next || range.from > to) continue
    if (range.from > next) left.push({ from: next, to: range.from - 1 })
    next = range.to + 1
  }
  return next <= to ? [...left, { from: next, to }] : left
}
