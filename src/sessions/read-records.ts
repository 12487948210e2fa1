import { findSession } from '../../projections/session-queries.js'
import { scanEvents } from '../log/event-queries.js'
import { decodeEvent } from '../log/event-row.js'
import { checkOptions } from '../model/check.js'
import { sessionStream } from '../model/ids.js'
import { Cursor, PAGE_RULES, type Page, type PageOptions, take } from '../model/page.js'
import type { Database } from '../model/projection.js'

type Place = [position: number, entry: number]

const cursors = new Cursor<Place>('records', 'number', 'number')

export async function readRecords(db: Database, sessionId: string, options: PageOptions): Promise<Page<unknown>> {
  checkOptions(options, PAGE_RULES)
  const { limit = Number.POSITIVE_INFINITY, cursor } = options
  const session = await findSession(db, sessionId)
  if (!session) return { items: [] }
  const found = await take(recordsAfter(db, sessionId, cursors.read(cursor) ?? [session.origin, -1]), limit + 1)
  const page = cursors.page(found, limit, ({ place }) => place)
  return { ...page, items: page.items.map(({ record }) => record) }
}

async function* recordsAfter(
  db: Database,
  sessionId: string,
  [position, entry]: Place,
): AsyncGenerator<{ place: Place; record: unknown }> {
  for await (const row of scanEvents(db, {
    stream: sessionStream(sessionId),
    type: 'messages.appended',
    after: position - 1,
  })) {
    for (const [index, { record }] of decodeEvent(row).decoded?.entries.entries() ?? []) {
      if (row.position > position || index > entry) yield { place: [row.position, index], record }
    }
  }
}
