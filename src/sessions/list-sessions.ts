import { existsSync } from 'node:fs'
import { metadataOf } from '../../projections/labels.js'
import { cursorOf, listSessions, type SessionCursor } from '../../projections/session-queries.js'
import type { SessionRow } from '../../projections/sessions.js'
import type { SourceState, SourceWatermark } from '../../projections/sources.js'
import { listWatermarks } from '../../projections/watermarks.js'
import type { HostReader } from '../log/event-queries.js'
import { checkOptions, is } from '../model/check.js'
import { ensure } from '../model/ensure.js'
import { Cursor, DEFAULT_PAGE_SIZE, PAGE_RULES, type Page, type PageOptions, take } from '../model/page.js'
import { FILTER_RULES, type SessionFilters, type SessionInfo } from '../model/session-info.js'
import { isOnThisMachine, machineOf } from '../model/source.js'
import { sessionCosts } from './usage/costs.js'

const SCAN_PAGE_SIZE = 500

export const sessionCursors = new Cursor<SessionCursor>('sessions', 'number', 'number')

export interface ListOptions extends SessionFilters, PageOptions {
  /** Adds `costUsd` and `unpriced` to each session. */
  costs?: boolean
}

export async function sessionsPage(log: HostReader, options: ListOptions): Promise<Page<SessionInfo>> {
  checkOptions(options, { ...FILTER_RULES, ...PAGE_RULES, costs: is.boolean })
  const { limit = DEFAULT_PAGE_SIZE, cursor, status = 'active' } = options
  const filters = { ...options, status }
  const after = sessionCursors.read(cursor)
  const rows =
    filters.missing === undefined
      ? await listSessions(log.db, filters, after, limit + 1, [...DESCRIBED, 'updatedBy'])
      : await take(scanSessions(log, filters, after), limit + 1)
  const page = sessionCursors.page(rows, limit, cursorOf)
  const items = await describeSessions(log, page.items)
  if (!options.costs) return { ...page, items }
  const costs = await sessionCosts(
    log.db,
    items.map(({ id }) => id),
  )
  return { ...page, items: items.map((info) => ({ ...info, ...costs.get(info.id) })) }
}

/** All the sessions that match, newest first. */
export async function* scanSessions(
  log: HostReader,
  filters: SessionFilters,
  start?: SessionCursor,
): AsyncGenerator<SessionRow> {
  for (let after = start; ; ) {
    const rows = await listSessions(log.db, filters, after, SCAN_PAGE_SIZE)
    const last = rows.at(-1)
    if (!last) return
    yield* filters.missing === undefined ? rows : await whereMissing(log, rows, filters.missing)
    after = cursorOf(last)
  }
}

async function whereMissing(log: HostReader, rows: SessionRow[], missing: boolean): Promise<SessionRow[]> {
  const sources = await listWatermarks<SourceState>(log.db, ['source', 'document'], {
    sessionIds: rows.map((row) => row.sessionId),
  })
  const withMissingFile = new Set(sources.filter((source) => isMissing(log, source)).map((source) => source.sessionId))
  return rows.filter((row) => withMissingFile.has(row.sessionId) === missing)
}

/** The filters for a query in SQL, with the one that only the disk can answer turned into ids. */
export async function withSessionIds<F extends SessionFilters>(
  log: HostReader,
  filters: F,
): Promise<F & { sessionIds?: string[] }> {
  if (filters.missing === undefined) return filters
  const rows = await take(
    scanSessions(log, { ...filters, since: undefined, until: undefined }),
    Number.POSITIVE_INFINITY,
  )
  return { ...filters, sessionIds: rows.map((row) => row.sessionId) }
}

const DESCRIBED = [
  ...(['sessionId', 'status', 'format', 'title', 'cwd', 'tags', 'pinned', 'hasMetadata', 'route', 'parentId'] as const),
  ...(['relation', 'messageCount', 'sourceCount', 'createdAt', 'updatedAt', 'lastRecordedAt', 'sequence'] as const),
  ...(['inputTokens', 'outputTokens', 'cacheReadTokens', 'cacheWriteTokens', 'tenant'] as const),
]

type DescribedRow = Pick<SessionRow, (typeof DESCRIBED)[number]>

/** Whether a file is gone is asked of the disk, so the answer is never stale. Another host's files are not judged. */
export function isMissing(log: HostReader, { host, path, detail }: SourceWatermark): boolean {
  return isOnThisMachine(log, host) && ((detail as { absent?: true }).absent ?? !existsSync(path as string))
}

export async function describeSessions(log: HostReader, rows: DescribedRow[]): Promise<SessionInfo[]> {
  const sessionIds = rows.filter((row) => row.sourceCount > 0).map((row) => row.sessionId)
  const sources = new Map<string, SessionInfo['sources']>()
  const watermarks = await listWatermarks<SourceState>(log.db, ['source', 'document'], { sessionIds })
  const listed = new Set<string>()
  for (const source of watermarks.sort((a, b) => a.detail.source - b.detail.source)) {
    const { sessionId, kind, host, path } = source
    const place = JSON.stringify([sessionId, isOnThisMachine(log, host) || host, path])
    // A file can be both kept as bytes and read as a document.
    if (kind === 'document' && listed.has(place)) continue
    listed.add(place)
    const described = { path: path as string, machine: machineOf(host), missing: isMissing(log, source) }
    ensure(sources, sessionId, () => []).push(described)
  }
  const metadata = await metadataOf(log.db, rows)
  return rows.map((row) => toInfo(row, metadata.get(row.sessionId) ?? {}, sources.get(row.sessionId) ?? []))
}

function toInfo(row: DescribedRow, metadata: SessionInfo['metadata'], sources: SessionInfo['sources']): SessionInfo {
  const { inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens } = row
  const info: SessionInfo = {
    id: row.sessionId,
    status: row.status as SessionInfo['status'],
    format: row.format,
    tags: row.tags,
    pinned: row.pinned,
    metadata,
    sources,
    messageCount: row.messageCount,
    usage: { inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens },
    createdAt: new Date(row.createdAt).toISOString(),
    updatedAt: new Date(row.updatedAt).toISOString(),
    lastRecordedAt: new Date(row.lastRecordedAt).toISOString(),
    sequence: row.sequence,
  }
  if (row.tenant !== null) info.tenant = row.tenant
  if (row.title !== null) info.title = row.title
  if (row.route !== null) info.route = row.route
  if (row.cwd !== null) info.cwd = row.cwd
  if (row.parentId !== null && row.relation !== null) info.parent = { id: row.parentId, relation: row.relation }
  return info
}
