import { listSessions, type SessionPlace } from '../../projections/session-queries.js'
import type { SessionRow } from '../../projections/sessions.js'
import type { SourceState } from '../../projections/sources.js'
import { listWatermarks } from '../../projections/watermarks.js'
import type { Log } from '../log/log.js'
import { checkOptions } from '../model/check.js'
import { Cursor, DEFAULT_PAGE_SIZE, PAGE_RULES, type Page, type PageOptions, take } from '../model/page.js'
import { FILTER_RULES, type SessionFilters, type SessionInfo } from '../model/session-info.js'
import { DESCRIBED, describeSessions, isMissing } from './session-info.js'

const SCAN_PAGE_SIZE = 500

const cursors = new Cursor<SessionPlace>('sessions', 'number', 'number')
const placeOf = (row: Pick<SessionRow, 'updatedAt' | 'updatedBy'>): SessionPlace => [row.updatedAt, row.updatedBy]

export async function sessionsPage(log: Log, options: SessionFilters & PageOptions): Promise<Page<SessionInfo>> {
  checkOptions(options, { ...FILTER_RULES, ...PAGE_RULES })
  const { limit = DEFAULT_PAGE_SIZE, cursor, status = 'active' } = options
  const filters = { ...options, status }
  const after = cursors.read(cursor)
  const rows =
    filters.missing === undefined
      ? await listSessions(log.db, filters, after, limit + 1, [...DESCRIBED, 'updatedBy'])
      : await take(scanSessions(log, filters, after), limit + 1)
  const page = cursors.page(rows, limit, placeOf)
  return { ...page, items: await describeSessions(log, page.items) }
}

/** All the sessions that match, newest first. */
export async function* scanSessions(
  log: Log,
  filters: SessionFilters,
  start?: SessionPlace,
): AsyncGenerator<SessionRow> {
  for (let after = start; ; ) {
    const rows = await listSessions(log.db, filters, after, SCAN_PAGE_SIZE)
    const last = rows.at(-1)
    if (!last) return
    yield* filters.missing === undefined ? rows : await whereMissing(log, rows, filters.missing)
    after = placeOf(last)
  }
}

async function whereMissing(log: Log, rows: SessionRow[], missing: boolean): Promise<SessionRow[]> {
  const sources = await listWatermarks<SourceState>(log.db, ['source', 'document'], {
    sessionIds: rows.map((row) => row.sessionId),
  })
  const bereft = new Set(sources.filter((source) => isMissing(log, source)).map((source) => source.sessionId))
  return rows.filter((row) => bereft.has(row.sessionId) === missing)
}

/** The filters for a query in SQL, with the one that only the disk can answer turned into ids. */
export async function withSessionIds<F extends SessionFilters>(
  log: Log,
  filters: F,
): Promise<F & { sessionIds?: string[] }> {
  if (filters.missing === undefined) return filters
  const rows = await take(
    scanSessions(log, { ...filters, since: undefined, until: undefined }),
    Number.POSITIVE_INFINITY,
  )
  return { ...filters, sessionIds: rows.map((row) => row.sessionId) }
}
