import { findWatermark, watermarks } from '../../projections/watermarks.js'
import type { Commit } from '../log/commit.js'
import { DAY_MS } from '../model/age.js'
import type { Database } from '../model/projection.js'

const FIRST_PAUSE_MS = 250
const LONGEST_PAUSE_MS = 5 * 60_000
const LONGEST_RETRY_AFTER_MS = DAY_MS

/** When a sink may next be called. It is shared by all processes, but is no event: losing it costs one early call. */
export interface Pacing {
  /** By the rate limit, or because the service asked. */
  notBefore: number
  /** By the journal's own back-off, which a drain that a person asks for does not wait out. */
  retryAt?: number
  failures: number
  error?: string
  /** How often each slice has failed in a way that its content may have caused. */
  suspects?: Record<string, number>
}

const keyOf = (name: string): string => `pacing:${name}`

export async function pacingOf(db: Database, name: string): Promise<Pacing> {
  return (await findWatermark<Pacing>(db, '', keyOf(name)))?.detail ?? { notBefore: 0, failures: 0 }
}

export function savePacing({ rows }: Commit, name: string, detail: Pacing): void {
  rows.put(watermarks<Pacing>(), {
    sessionId: '',
    key: keyOf(name),
    kind: 'pacing',
    position: 0,
    host: null,
    path: null,
    detail,
  })
}

export function forgetPacing({ rows }: Commit, name: string): void {
  rows.delete(watermarks(), '', keyOf(name))
}

export function afterFailure(
  { failures, notBefore, suspects }: Pacing,
  now: number,
  error: string,
  retryAfterMs = 0,
): Pacing {
  const pauseMs = Math.min(FIRST_PAUSE_MS * 2 ** failures, LONGEST_PAUSE_MS)
  return {
    notBefore: Math.max(notBefore, now + Math.min(retryAfterMs, LONGEST_RETRY_AFTER_MS)),
    retryAt: now + Math.round(pauseMs * (0.5 + Math.random() / 2)),
    failures: failures + 1,
    error,
    suspects,
  }
}
