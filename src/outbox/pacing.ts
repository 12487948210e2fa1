import { afterPurge, type Pacing, pacings } from '../../projections/pacing.js'
import { getSession } from '../../projections/sessions.js'
import { findWatermark } from '../../projections/watermarks.js'
import type { Commit } from '../log/commit.js'
import { DAY_MS } from '../model/age.js'
import type { Database } from '../model/projection.js'

const FIRST_PAUSE_MS = 250
const LONGEST_PAUSE_MS = 5 * 60_000
const LONGEST_RETRY_AFTER_MS = DAY_MS

const keyOf = (name: string): string => `pacing:${name}`

export async function pacingOf(db: Database, name: string): Promise<Pacing> {
  return (await findWatermark<Pacing>(db, '', keyOf(name)))?.detail ?? { notBefore: 0, failures: 0 }
}

export async function savePacing({ rows }: Commit, name: string, pacing: Pacing): Promise<void> {
  const failed = pacing.failedOn === undefined ? undefined : await getSession(rows, pacing.failedOn)
  rows.put(pacings, {
    sessionId: '',
    key: keyOf(name),
    kind: 'pacing',
    position: 0,
    host: null,
    path: null,
    detail: failed?.status === 'purged' ? afterPurge(pacing) : pacing,
  })
}

export function forgetPacing({ rows }: Commit, name: string): void {
  rows.delete(pacings, '', keyOf(name))
}

export function afterFailure(
  { failures, notBefore, suspects }: Pacing,
  now: number,
  { error, failedOn }: Pick<Pacing, 'error' | 'failedOn'>,
  retryAfterMs = 0,
): Pacing {
  const pauseMs = Math.min(FIRST_PAUSE_MS * 2 ** failures, LONGEST_PAUSE_MS)
  return {
    notBefore: Math.max(notBefore, now + Math.min(retryAfterMs, LONGEST_RETRY_AFTER_MS)),
    retryAt: now + Math.round(pauseMs * (0.5 + Math.random() / 2)),
    failures: failures + 1,
    error,
    failedOn,
    suspects,
  }
}
