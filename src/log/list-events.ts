import { checkOptions, is, isName } from '../model/check.js'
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
import type { Database } from '../model/projection.js'
import { scanEvents } from './event-queries.js'
import { decodeEvent, toJournalEvent } from './event-row.js'

export interface EventOptions extends PageOptions {
  /** Only the events after this position. */
  after?: number
  sessionId?: string
  type?: string
  order?: Order
}

const cursors = new Cursor<[position: number]>('events', 'number')

export async function eventsPage(db: Database, options: EventOptions): Promise<Page<JournalEvent>> {
  checkOptions(options, { after: is.integer(0), sessionId: is.text, type: is.text, order: ORDER_RULE, ...PAGE_RULES })
  const { limit = DEFAULT_PAGE_SIZE, cursor, ...query } = options
  if (query.sessionId !== undefined && !isName(query.sessionId)) return { items: [] }
  const [reached] = cursors.read(cursor) ?? []
  const rest = reached === undefined ? query : { ...query, [query.order === 'desc' ? 'before' : 'after']: reached }
  const page = cursors.page(await take(scanEvents(db, rest, limit + 1), limit + 1), limit, (row) => [row.position])
  return { ...page, items: page.items.map((row) => toJournalEvent(decodeEvent(row))) }
}
