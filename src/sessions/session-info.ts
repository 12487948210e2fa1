import { existsSync } from 'node:fs'
import { metadataOf } from '../../projections/lifecycle.js'
import type { SessionRow } from '../../projections/sessions.js'
import type { SourceState, SourceWatermark } from '../../projections/sources.js'
import { listWatermarks } from '../../projections/watermarks.js'
import type { Log } from '../log/log.js'
import { ensure } from '../model/ensure.js'
import type { SessionInfo } from '../model/session-info.js'

export const DESCRIBED = [
  ...(['sessionId', 'status', 'format', 'title', 'cwd', 'tags', 'pinned', 'hasMetadata', 'route', 'parentId'] as const),
  ...(['relation', 'messageCount', 'sourceCount', 'createdAt', 'updatedAt', 'lastRecordedAt', 'sequence'] as const),
  ...(['inputTokens', 'outputTokens', 'cacheReadTokens', 'cacheWriteTokens'] as const),
]

type DescribedRow = Pick<SessionRow, (typeof DESCRIBED)[number]>

/** Whether a file is gone is asked of the disk, so the answer is never stale. Another host's files are not judged. */
export function isMissing(log: Log, { host, path, detail }: SourceWatermark): boolean {
  return (
    (log.hostScope === undefined || log.hostScope === host) &&
    ((detail as { absent?: true }).absent ?? !existsSync(path as string))
  )
}

export async function describeSessions(log: Log, rows: DescribedRow[]): Promise<SessionInfo[]> {
  const sessionIds = rows.filter((row) => row.sourceCount > 0).map((row) => row.sessionId)
  const sources = new Map<string, SessionInfo['sources']>()
  const watermarks = await listWatermarks<SourceState>(log.db, ['source', 'document'], { sessionIds })
  for (const source of watermarks.sort((a, b) => a.detail.source - b.detail.source)) {
    const own = ensure(sources, source.sessionId, () => [])
    // A file can be both kept as bytes and read as a document.
    if (source.kind === 'source' || !own.some(({ path }) => path === source.path))
      own.push({ path: source.path as string, missing: isMissing(log, source) })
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
  if (row.title !== null) info.title = row.title
  if (row.route !== null) info.route = row.route
  if (row.cwd !== null) info.cwd = row.cwd
  if (row.parentId !== null && row.relation !== null) info.parent = { id: row.parentId, relation: row.relation }
  return info
}
