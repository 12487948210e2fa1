import { setTimeout as sleep } from 'node:timers/promises'
import { lastPosition } from '../log/event-queries.js'
import type { Log } from '../log/log.js'
import { addFlag } from '../model/advice.js'
import { toJournalError } from '../model/journal-error.js'
import { isBucket } from '../recovery/places/place.js'
import { findRemote } from './setting.js'
import type { RemoteSyncReport } from './sync.js'

/** How soon a new event is sent. What comes meanwhile shares its upload. */
const TICK_MS = 3000
/** A bucket charges for each request. */
const ASK_MS = { folder: 10_000, bucket: 30_000 }
/** Each look at a backup that is stuck downloads a segment again, so those get rarer. Pushes do not. */
const MOST_STALLED_ROUNDS = 10
const LONGEST_BACKOFF_MS = 5 * 60_000

export interface FollowRemoteOptions {
  /** How often the remote is asked for the others' events: by default a folder every 10 s, and a bucket every 30 s. */
  remoteMs?: number
  /** Hears of each sync with the remote. One that failed has a warning of the kind `failed`, and is tried again. */
  onRemoteSync?(report: RemoteSyncReport): void
}

/** Syncs with the remote, from when any process adds one. Nothing that goes wrong with that ends it. */
export function followRemote(log: Log, callers: AbortSignal, options: FollowRemoteOptions): Promise<void> {
  const { remoteMs, onRemoteSync = warnOfFailures } = options
  const tickMs = Math.min(TICK_MS, remoteMs ?? TICK_MS)
  return log.task(callers, async (signal) => {
    let [askAt, failures] = [0, 0]
    let stalls = 0
    let place: string | undefined

    async function step(): Promise<RemoteSyncReport | undefined> {
      const setting = await findRemote(log.db)
      if (setting?.path !== place) [place, askAt, failures] = [setting?.path, 0, 0]
      if (!setting) return undefined
      const isDue = performance.now() >= askAt
      if (!isDue && (failures > 0 || (await lastPosition(log.db)) <= setting.position)) return undefined
      const onlyPushes = !isDue && stalls > 0
      const report = await (await import('./sync.js')).syncRemote(log, { signal, onlyPushes })
      failures = 0
      if (onlyPushes) return report
      stalls = report.warnings.length > 0 && report.pulled === 0 ? stalls + 1 : 0
      const askMs = remoteMs ?? ASK_MS[isBucket(setting.path) ? 'bucket' : 'folder']
      askAt = performance.now() + askMs * Math.min(Math.max(stalls, 1), MOST_STALLED_ROUNDS)
      return report
    }

    while (!signal.aborted) {
      const report = await step().catch((error): RemoteSyncReport | undefined => {
        if (signal.aborted) return undefined
        askAt = performance.now() + Math.min(tickMs * 2 ** failures++, LONGEST_BACKOFF_MS)
        const message = `The sync with the remote failed, and is tried again. ${toJournalError(error).message}`
        return { pushed: 0, pulled: 0, warnings: [{ kind: 'failed', message }] }
      })
      if (report) onRemoteSync(addFlag(report, log.flag))
      await sleep(tickMs, undefined, { signal }).catch(() => undefined)
    }
  })
}

function warnOfFailures({ warnings }: RemoteSyncReport): void {
  for (const { kind, message } of warnings) if (kind === 'failed') process.emitWarning(message)
}
