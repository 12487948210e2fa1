import { setTimeout as sleep } from 'node:timers/promises'
import type { Log } from '../../log/log.js'
import { checkOptions, is } from '../../model/check.js'
import type { SyncReport } from '../report.js'
import { registerRoots, type SourceSpec } from '../roots.js'
import { type Sources, SYNC_RULES, type SyncOptions } from '../sources.js'
import { Watcher } from './watcher.js'

const DEFAULT_RESCAN_MS = 60_000
/** Long enough for a burst of writes, or both halves of a rename, to be taken together. */
const SHORTEST_PAUSE_MS = 50
const LONGEST_PAUSE_MS = 2000

export interface WatchOptions extends SyncOptions {
  /** Files or folders to register first. All that are known are watched. */
  sources?: SourceSpec | readonly SourceSpec[]
  /** How often everything is synced in full, since file events get lost. A minute by default. */
  rescanMs?: number
  /** Hears of each sync. One that failed has a warning of the kind `failed`, and is tried again. */
  onSync?(report: SyncReport): void
}

/** Resolves when the signal aborts or the journal closes. */
export async function watch(log: Log, sources: Sources, options: WatchOptions): Promise<void> {
  checkOptions(options, { sources: is.anything, rescanMs: is.integer(1), onSync: is.function, ...SYNC_RULES })
  log.checkWritable()
  const { sources: given = [], rescanMs = DEFAULT_RESCAN_MS, onSync = warnOfFailures, ...rest } = options

  return log.task(options.signal, async (signal) => {
    if (!signal.aborted) await registerRoots(log, [given].flat())
    const watcher = new Watcher(log, sources, { ...rest, rescanMs, signal })
    try {
      while (!signal.aborted) {
        const start = performance.now()
        const report = await watcher.step()
        if (report) onSync(report)
        // Resting as long as the work took keeps a busy database from costing a whole core.
        const pauseMs = Math.min(Math.max(performance.now() - start, SHORTEST_PAUSE_MS), LONGEST_PAUSE_MS)
        await sleep(pauseMs, undefined, { signal }).catch(() => undefined)
      }
    } finally {
      await watcher.close()
    }
  })
}

function warnOfFailures({ warnings }: SyncReport): void {
  for (const { kind, path, message } of warnings) if (kind === 'failed') process.emitWarning(`${path}: ${message}`)
}
