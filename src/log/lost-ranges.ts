import { ownStream } from '../model/ids.js'
import type { Database } from '../model/projection.js'
import { scanEnvelopes } from './event-queries.js'
import { openEnvelope } from './event-row.js'

export const RECOVERED = 'journal.recovered'

/** Positions that no input of a recovery had, both ends included. */
export interface LostRange {
  from: number
  to: number
  /** The sessions that are known to lack an event from about here. Others may, too. */
  sessions: string[]
}

/** Of `journal.recovered`. */
export interface RecoveredHeader {
  /** The id of the journal that wrote the last event that was recovered. */
  parent?: string
  lost: LostRange[]
  until?: number
}

/** Of `journal.recovered`. */
export interface RecoveredMeta {
  /** The backups and journals that it was made from. No purge reaches them. */
  inputs: string[]
}

/** The only gaps that a log may have. Each recovery declares all that are left, so the last one counts. */
export async function lostRanges(db: Database): Promise<LostRange[]> {
  let ranges: LostRange[] = []
  for await (const row of scanEnvelopes(db, { stream: ownStream('journal'), type: RECOVERED })) {
    ranges = (openEnvelope(row).header as RecoveredHeader).lost
  }
  return ranges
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
