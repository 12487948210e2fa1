import { listWatermarks } from '../../projections/watermarks.js'
import type { Agent } from '../agents/agent.js'
import { Mutex } from '../engines/mutex.js'
import type { Log } from '../log/log.js'
import { checkOptions, is, WORK_RULES } from '../model/check.js'
import type { WorkOptions } from '../model/progress.js'
import { finishPurges } from '../sessions/lifecycle/purge.js'
import { checkHandoverOptions, type Handover, type HandoverOptions, handover } from './handover/handover.js'
import { ingest, ingestionOf } from './ingest/ingest.js'
import { settleOffloads } from './offload/aside.js'
import { type OffloadOptions, type OffloadReport, offload } from './offload/offload.js'
import { emptyReport, type SyncReport } from './report.js'
import { putBack } from './restore/put-back.js'
import type { RestoreOptions, RestoreReport } from './restore/restoration.js'
import { checkRestoreOptions, restore } from './restore/restore.js'
import { describePlaces, discoverFolders, registerRoots, type SourceSpec } from './scan/roots.js'
import { newestFirst, scan } from './scan/scan.js'
import type { Ingestion } from './stores/store-kind.js'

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
  readonly agents: readonly Agent[]
  readonly ingestion: Ingestion
  readonly #log: Log
  readonly #mutex = new Mutex()
  #triedPurge = 0

  constructor(log: Log, agents: readonly Agent[]) {
    this.agents = agents
    this.ingestion = ingestionOf(log, agents)
    this.#log = log
  }

  async sync(given: SourceSpec | readonly SourceSpec[] | undefined, options: SyncOptions): Promise<SyncReport> {
    checkOptions(options, SYNC_RULES)
    this.#log.checkWritable()
    const { agents, ingestion } = this
    const { discover, onProgress } = options

    return this.exclusive(options.signal, async (signal) => {
      const everywhere = given === undefined
      const report = emptyReport()
      const specs = [everywhere ? [] : given, discover ? discoverFolders(agents, report.warnings) : []].flat()
      const registered = await registerRoots(ingestion, specs)
      const roots = everywhere ? await ingestion.known.roots() : registered.roots
      report.events = registered.events

      await settleOffloads(ingestion, signal)
      await ingest(ingestion, await scan(ingestion, roots, everywhere, report), { report, onProgress, signal })
      await this.#log.followers.feedAll(signal)
      await this.finishPurges(signal)
      return discover ? { ...report, places: await describePlaces(agents, ingestion.known) } : report
    })
  }

  /** Finds the tails of all known sources, and begins to replay them. */
  async reconcile(report: ReconcileReport): Promise<{ done: Promise<void> }> {
    const { ingestion } = this
    await settleOffloads(ingestion, this.#log.signal())
    const files = newestFirst(ingestion.stores, await scan(ingestion, await ingestion.known.roots(), true, report))
    report.pending = files.length
    const onPending = (count: number): void => {
      report.pending = count
    }
    return { done: this.exclusive(undefined, (signal) => ingest(ingestion, files, { report, signal, onPending })) }
  }

  async restore(options: RestoreOptions): Promise<RestoreReport> {
    checkRestoreOptions(options)
    if (options.force && !options.dryRun) this.#log.checkWritable()
    return this.exclusive(options.signal, (signal) =>
      restore(this.#log, this.ingestion, this.agents, { ...options, signal }),
    )
  }

  async putBack(id: string, callers: AbortSignal): Promise<RestoreReport> {
    this.#log.checkWritable()
    return this.exclusive(callers, (signal) => putBack(this.#log, this.ingestion, this.agents, id, signal))
  }

  async handover(id: string, options: HandoverOptions): Promise<Handover> {
    checkHandoverOptions(options)
    if (!options.dryRun) this.#log.checkWritable()
    return this.exclusive(options.signal, (signal) =>
      handover(this.#log, this.ingestion, this.agents, id, { ...options, signal }),
    )
  }

  async offload(options: OffloadOptions): Promise<OffloadReport> {
    checkOptions(options, { olderThan: is.anything, yes: is.boolean, ...WORK_RULES })
    if (options.yes) this.#log.checkWritable()
    return this.exclusive(options.signal, (signal) => offload(this.ingestion, this.agents, { ...options, signal }))
  }

  /** Finishes the purges that a sync or a hook began. Each is tried once, so that a long reader does not hold up every sync. */
  async finishPurges(signal: AbortSignal): Promise<void> {
    const newest = (await listWatermarks(this.#log.db, ['purge', 'vacuum'])).at(-1)?.position ?? 0
    if (newest <= this.#triedPurge) return
    this.#triedPurge = newest
    await finishPurges(this.#log, signal, { isAwaited: false })
  }

  exclusive<T>(callers: AbortSignal | undefined, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    return this.#log.task(callers, (signal) => this.#mutex.run(() => work(signal)))
  }
}
