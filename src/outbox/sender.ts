import { getSession } from '../../projections/sessions.js'
import { afterPurge, cache, listCached, type Pacing } from '../log/cache.js'
import type { Commit } from '../log/commit.js'
import type { LogStorage } from '../log/event-queries.js'
import type { LogWriter } from '../log/log.js'
import { DAY_MS } from '../model/check.js'
import { asSoleHolder, type SoleHolder } from '../sessions/sole-holder.js'

/** No session can have this id. */
const OWNER = '\u0001outbox'

/** The right to call one sink, which one process has at a time. */
export type Sender = SoleHolder

/** Runs `work` as the sink's only sender. Gives `undefined` at once if another is at work. */
export function asSender<T>(
  log: LogWriter,
  name: string,
  callerSignal: AbortSignal,
  work: (sender: Sender) => Promise<T>,
): Promise<T | undefined> {
  return asSoleHolder(log, { owner: OWNER, key: name, name: `the sink "${name}"` }, callerSignal, work)
}

const FIRST_PAUSE_MS = 250
const LONGEST_PAUSE_MS = 5 * 60_000
const LONGEST_RETRY_AFTER_MS = DAY_MS

const keyOf = (name: string): string => `pacing:${name}`

export async function pacingOf(log: LogStorage, name: string): Promise<Pacing> {
  const [row] = await listCached<Pacing>(log, { kind: 'pacing', key: keyOf(name) })
  return row?.detail ?? { notBefore: 0, failures: 0 }
}

export async function savePacing({ rows }: Commit, name: string, pacing: Pacing): Promise<void> {
  const failed = pacing.failedOn === undefined ? undefined : await getSession(rows, pacing.failedOn)
  const detail = failed?.status === 'purged' ? afterPurge(pacing) : pacing
  rows.put(cache(), { sessionId: '', key: keyOf(name), kind: 'pacing', host: null, path: null, detail })
}

export function forgetPacing({ rows }: Commit, name: string): void {
  rows.delete(cache(), '', keyOf(name))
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
