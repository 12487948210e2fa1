import type { Log } from '../../log/log.js'
import { toJournalError } from '../../model/journal-error.js'
import { discoverFolders } from '../discover.js'
import { emptyReport, type SyncReport } from '../report.js'
import { type KnownRoot, knownRoots, registerRoots } from '../roots.js'
import type { Sources, SyncOptions } from '../sources.js'
import { syncPaths } from '../sync-paths.js'
import { statsOf } from '../walk.js'
import { FileEvents } from './file-events.js'

const ROOT_CHECK_MS = 1000
const RETRY_MS = 1000

export interface WatcherOptions extends SyncOptions {
  signal: AbortSignal
  rescanMs: number
}

/** Decides what a watch does next: sync the files that changed, rescan everything, or nothing. */
export class Watcher {
  readonly #log: Log
  readonly #sources: Sources
  readonly #options: WatcherOptions
  readonly #events: FileEvents
  #roots: KnownRoot[] = []
  #listeningTo: string | undefined
  #rootCheckAt = 0
  #rescanAt = 0

  constructor(log: Log, sources: Sources, options: WatcherOptions) {
    this.#log = log
    this.#sources = sources
    this.#options = options
    this.#events = new FileEvents(log.engine.location)
  }

  /** Never fails. A failure is a warning in the report, and a rescan soon makes up for it. */
  async step(): Promise<SyncReport | undefined> {
    try {
      if (performance.now() >= this.#rootCheckAt) await this.#followRoots()
      const { paths, overflowed, failure } = this.#events.take()
      const report = await (overflowed || performance.now() >= this.#rescanAt ? this.#rescan() : this.#sync(paths))
      return failure ? { ...(report ?? emptyReport()), warnings: [failure, ...(report?.warnings ?? [])] } : report
    } catch (error) {
      if (this.#options.signal.aborted) return undefined
      this.#rescanAt = performance.now() + RETRY_MS
      const { message } = toJournalError(error)
      return { ...emptyReport(), warnings: [{ kind: 'failed', path: this.#log.engine.location, message }] }
    }
  }

  close(): Promise<void> {
    return this.#events.close()
  }

  /** Any process may register a root, and a folder may appear, or be replaced, at any time. */
  async #followRoots(): Promise<void> {
    this.#rootCheckAt = performance.now() + ROOT_CHECK_MS
    if (this.#options.discover) await registerRoots(this.#log, discoverFolders())
    this.#roots = await knownRoots(this.#log)
    const present = this.#roots
      .map((root) => ({ ...root, inode: statsOf(root.path)?.ino }))
      .filter((root) => root.inode !== undefined)
    if (JSON.stringify(present) === this.#listeningTo) return
    await this.#events.listenTo(present, this.#options.signal)
    this.#listeningTo = JSON.stringify(present)
    this.#rescanAt = 0
  }

  async #rescan(): Promise<SyncReport> {
    const { rescanMs, ...options } = this.#options
    const report = await this.#sources.sync(undefined, options)
    this.#rescanAt = performance.now() + rescanMs
    return report
  }

  async #sync(paths: string[]): Promise<SyncReport | undefined> {
    if (paths.length === 0) return undefined
    const { signal, onProgress } = this.#options
    return this.#sources.exclusive(signal, () => syncPaths(this.#log, this.#roots, paths, { signal, onProgress }))
  }
}
