import { Mutex } from '../engines/mutex.js'
import type { Log } from '../log/log.js'
import { checkOptions, is, WORK_RULES } from '../model/check.js'
import type { WorkOptions } from '../model/progress.js'
import { describePlaces, discoverFolders } from './discover.js'
import { emptyReport, type SyncReport } from './report.js'
import { checkRestoreOptions, type RestoreOptions, type RestoreReport, restore } from './restore.js'
import { knownRoots, registerRoots, type SourceSpec } from './roots.js'
import { newestFirst, scan } from './scan.js'
import { syncFiles } from './sync-files.js'

export interface SyncOptions extends WorkOptions {
  /** Takes each agent's standard folder too. Nothing else ever looks there. */
  discover?: boolean
}

export const SYNC_RULES = { discover: is.boolean, ...WORK_RULES }

export interface ReconcileReport extends SyncReport {
  /** How many files are still being read in the background. The report follows that work until it is 0. */
  pending: number
}

/** All the work on agents' files. One piece runs at a time, so that none finds another's half-done state. */
export class Sources {
  readonly #log: Log
  readonly #mutex = new Mutex()

  constructor(log: Log) {
    this.#log = log
  }

  async sync(given: SourceSpec | readonly SourceSpec[] | undefined, options: SyncOptions): Promise<SyncReport> {
    checkOptions(options, SYNC_RULES)
    const log = this.#log
    log.checkWritable()
    const { discover, onProgress } = options
    return this.exclusive(options.signal, async (signal) => {
      const everywhere = given === undefined
      const report = emptyReport()
      const specs = [everywhere ? [] : given, discover ? discoverFolders(report.warnings) : []].flat()
      const registered = await registerRoots(log, specs)
      const roots = everywhere ? await knownRoots(log) : registered.roots
      report.events = registered.events
      await syncFiles(log, await scan(log, roots, everywhere, report), report, { onProgress, signal })
      await log.followers.feedAll(signal)
      return discover ? { ...report, places: await describePlaces(log) } : report
    })
  }

  /** Finds the tails of all known sources, and begins to replay them. */
  async reconcile(report: ReconcileReport): Promise<{ done: Promise<void> }> {
    const files = newestFirst(await scan(this.#log, await knownRoots(this.#log), true, report))
    report.pending = files.length

    const onPending = (count: number): void => {
      report.pending = count
    }
    return { done: this.exclusive(undefined, (signal) => syncFiles(this.#log, files, report, { signal, onPending })) }
  }

  async restore(options: RestoreOptions): Promise<RestoreReport> {
    checkRestoreOptions(options)
    if (options.force && !options.dryRun) this.#log.checkWritable()
    return this.exclusive(options.signal, (signal) => restore(this.#log, { ...options, signal }))
  }

  exclusive<T>(callers: AbortSignal | undefined, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    return this.#log.task(callers, (signal) => this.#mutex.run(() => work(signal)))
  }
}
