import { core } from '../../../projections/core.js'
import { markKey } from '../../log/projection-mark.js'
import type { EventSource } from '../event-source.js'
import { indexRecords } from './cells.js'
import type { DamagedCopy } from './damaged-copy.js'
import { decodeRecord, type Value } from './record.js'
import { STANDING } from './wal-history.js'
import { walkPages } from './walk-pages.js'

const CORE_MARK = markKey('projection', core)

/**
 * How far the log reached, by three witnesses: the rows' commit markers, the log's indexes, and the core watermark. Only
 * the watermark, which every commit moves, can say that nothing came later. It has no checksum, so another must agree.
 */
export async function findLogEnd(
  { pages }: DamagedCopy,
  lastCommitEnd: number,
  signal?: AbortSignal,
): Promise<Pick<EventSource, 'end' | 'endIsCertain'>> {
  let reached = lastCommitEnd
  let watermark = 0
  for await (const page of walkPages(pages, { signal })) {
    if (page.standing !== STANDING.committed) continue
    for (const record of indexRecords(pages.read(page))) {
      const values = decodeRecord(record) ?? []
      reached = Math.max(reached, indexedPosition(values))
      if (page.current) watermark = Math.max(watermark, markedPosition(values))
    }
  }
  return { end: Math.max(reached, watermark), endIsCertain: watermark === reached && !pages.endsInDoubt }
}

/** An entry of the log's indexes has the position twice, as a column and as the rowid, so damage shows. */
function indexedPosition([stream, position, rowid, ...rest]: Value[]): number {
  return typeof stream === 'string' && rest.length === 0 && position === rowid ? asPosition(position) : 0
}

function markedPosition([sessionId, key, kind, position]: Value[]): number {
  return sessionId === '' && key === CORE_MARK && kind === 'projection' ? asPosition(position) : 0
}

function asPosition(value: Value | undefined): number {
  return Number.isSafeInteger(value) ? (value as number) : 0
}
