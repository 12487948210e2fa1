import { checkOptions, is, isName } from '../model/check.js'
import { copyOf } from '../model/copy-of.js'
import type { JournalEvent } from '../model/event.js'
import {
  Cursor,
  DEFAULT_PAGE_SIZE,
  ORDER_RULE,
  type Order,
  PAGE_RULES,
  type Page,
  type PageOptions,
  take,
} from '../model/page.js'
import { type LogReader, scanCached, scanEvents, typesAfter, typesOf } from './event-queries.js'
import { decodeEvent, toJournalEvent } from './event-row.js'
import type { Log } from './log.js'

export interface EventOptions extends PageOptions {
  /** Only the events after this position. */
  after?: number
  sessionId?: string
  type?: string
  order?: Order
}

const cursors = new Cursor<[position: number]>('events', 'number')

export async function eventsPage(log: Log, options: EventOptions): Promise<Page<JournalEvent>> {
  checkOptions(options, { after: is.integer(0), sessionId: is.text, type: is.text, order: ORDER_RULE, ...PAGE_RULES })
  const { limit = DEFAULT_PAGE_SIZE, cursor, ...query } = options
  if (query.sessionId !== undefined && !isName(query.sessionId)) return { items: [] }
  const [reached] = cursors.read(cursor) ?? []
  const rest = reached === undefined ? query : { ...query, [query.order === 'desc' ? 'before' : 'after']: reached }
  const { sessionId, type, after } = query
  const isLoad = sessionId !== undefined && type === 'messages.appended' && after === undefined
  const { db, formats, cached } = isLoad ? await log.slices.readerIfReadBefore(sessionId) : (log as LogReader)
  if (cached) {
    const page = cursors.page(await take(scanCached(db, cached, rest, limit + 1), limit + 1), limit, positionOf)
    return { ...page, items: page.items.map((event) => copyOf(toJournalEvent(event))) }
  }
  const page = cursors.page(await take(scanEvents(db, rest, limit + 1), limit + 1), limit, positionOf)
  return { ...page, items: page.items.map((row) => toJournalEvent(decodeEvent(row, formats))) }
}

export async function eventTypes(log: Log, options: Pick<EventOptions, 'sessionId'>): Promise<string[]> {
  checkOptions(options, { sessionId: is.text })
  const { sessionId } = options
  if (sessionId === undefined) return allTypes(log)
  return isName(sessionId) ? typesOf(log.db, sessionId) : []
}

const typesSeen = new WeakMap<Log, { through: number; types: string[] }>()

/** No index has the types. But no event is removed or changes its type, so each is read once. */
async function allTypes(log: Log): Promise<string[]> {
  const seen = typesSeen.get(log) ?? { through: 0, types: [] }
  const newer = await typesAfter(log.db, seen.through)
  const through = newer.reduce((highest, { last }) => Math.max(highest, last), seen.through)
  const types = [...new Set([...seen.types, ...newer.map(({ type }) => type)])].sort()
  // Which events are a tenant's may change.
  if (log.tenant === undefined) typesSeen.set(log, { through, types })
  return [...types]
}

function positionOf({ position }: { position: number }): [number] {
  return [position]
}
