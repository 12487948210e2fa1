import { basename } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import type { FSWatcher } from 'chokidar'
import type { Log } from '../../log/log.js'
import { addFlag } from '../../model/advice.js'
import { checkOptions, is } from '../../model/check.js'
import { messageOf, toJournalError } from '../../model/journal-error.js'
import { ingestPaths } from '../ingest/ingest.js'
import type { KnownRoot } from '../known-sources.js'
import { statsOf } from '../paths.js'
import { emptyReport, type SyncReport, type Warning } from '../report.js'
import { discoverFolders, registerRoots, type SourceSpec } from '../scan/roots.js'
import { rootOf } from '../scan/scan.js'
import { isPassedOver } from '../scan/walk.js'
import { type Sources, SYNC_RULES, type SyncOptions } from '../sources.js'
import { mayBeDatabase } from '../stores/documents/sqlite.js'
import { STORE_KINDS } from '../stores/kinds.js'
import type { Stores } from '../stores/stores.js'

const DEFAULT_RESCAN_MS = 60_000
const LONGEST_RESCAN_MS = 15 * 60_000
/** With very many files the default grows, so that rescans which find nothing take this share of a core. */
const RESCAN_SHARE = 0.003
/** Long enough for a burst of writes, or both halves of a rename, to be taken together. */
const BURST_MS = 50
const LONGEST_PAUSE_MS = 2000

export interface WatchOptions extends SyncOptions {
  /** Files or folders to register first. All that are known are watched. */
  sources?: SourceSpec | readonly SourceSpec[]
  /** How often everything is synced in full, since file events get lost. A minute by default, or longer for very many files. */
  rescanMs?: number
  /** Hears of each sync. One that failed has a warning of the kind `failed`, and is tried again. */
  onSync?(report: SyncReport): void
}

/** Resolves when the signal aborts or the journal closes. */
export async function watch(log: Log, sources: Sources, options: WatchOptions): Promise<void> {
  checkOptions(options, { sources: is.anything, rescanMs: is.integer(1), onSync: is.function, ...SYNC_RULES })
  log.checkWritable()
  const { sources: given = [], onSync = warnOfFailures, ...rest } = options

  return log.task(options.signal, async (signal) => {
    if (!signal.aborted) await registerRoots(sources.ingestion, [given].flat())
    const watcher = new SourceWatcher(log.engine.location, sources, { ...rest, signal })
    try {
      while (!signal.aborted) {
        const start = performance.now()
        const report = await watcher.step()
        if (report) onSync(addFlag(report, log.flag))
        // Resting as long as the work took keeps a busy database from costing a whole core.
        if (report) await pause(Math.min(performance.now() - start, LONGEST_PAUSE_MS), signal)
        await watcher.untilDue()
      }
    } finally {
      await watcher.close()
    }
  })
}

const pause = (ms: number, signal: AbortSignal): Promise<void> =>
  sleep(ms, undefined, { signal }).catch(() => undefined)

function warnOfFailures({ warnings }: SyncReport): void {
  for (const { kind, path, message } of warnings) if (kind === 'failed') process.emitWarning(`${path}: ${message}`)
}

const ROOT_CHECK_MS = 2000
const RETRY_MS = 1000

interface SourceWatcherOptions extends SyncOptions {
  signal: AbortSignal
  rescanMs?: number
}

/** Decides what a watch does next: sync the files that changed, rescan everything, or nothing. */
class SourceWatcher {
  readonly #journal: string
  readonly #sources: Sources
  readonly #options: SourceWatcherOptions
  readonly #events: FileEvents
  #roots: KnownRoot[] = []
  #listeningTo: string | undefined
  #rootCheckAt = 0
  #rescanAt = 0

  constructor(journal: string, sources: Sources, options: SourceWatcherOptions) {
    this.#journal = journal
    this.#sources = sources
    this.#options = options
    this.#events = new FileEvents(sources.ingestion.stores, journal)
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
      return { ...emptyReport(), warnings: [{ kind: 'failed', path: this.#journal, message }] }
    }
  }

  /** Sleeps until a file changes, or until the next look at the roots or rescan. */
  async untilDue(): Promise<void> {
    const { signal } = this.#options
    const waitMs = Math.min(this.#rootCheckAt, this.#rescanAt) - performance.now()
    if (await this.#events.hears(Math.ceil(Math.max(waitMs, 0)), signal)) await pause(BURST_MS, signal)
  }

  close(): Promise<void> {
    return this.#events.close()
  }

  /** Any process may register a root, and a folder may appear, or be replaced, at any time. */
  async #followRoots(): Promise<void> {
    this.#rootCheckAt = performance.now() + ROOT_CHECK_MS
    const { agents, ingestion } = this.#sources
    if (this.#options.discover) await registerRoots(ingestion, discoverFolders(agents))
    this.#roots = ingestion.stores.withSideFolders(await ingestion.known.roots())
    // A database that is a root of its own changes in a file beside it.
    const present = this.#roots
      .flatMap((root) =>
        root.isFile && mayBeDatabase(root.path) ? [root, { ...root, path: `${root.path}-wal` }] : root,
      )
      .map((root) => ({ ...root, inode: statsOf(root.path)?.ino }))
      .filter((root) => root.inode !== undefined)
    if (JSON.stringify(present) === this.#listeningTo) return
    await this.#events.listenTo(present, this.#options.signal)
    this.#listeningTo = JSON.stringify(present)
    this.#rescanAt = 0
  }

  async #rescan(): Promise<SyncReport> {
    const { rescanMs, ...options } = this.#options
    const [start, before] = [performance.now(), process.cpuUsage()]
    const report = await this.#sources.sync(undefined, options)
    const { user, system } = process.cpuUsage(before)
    const costMs = report.changed > 0 ? 0 : Math.min((user + system) / 1000, performance.now() - start)
    const usualMs = Math.min(Math.max(costMs / RESCAN_SHARE, DEFAULT_RESCAN_MS), LONGEST_RESCAN_MS)
    this.#rescanAt = performance.now() + (rescanMs ?? usualMs)
    return report
  }

  async #sync(paths: string[]): Promise<SyncReport | undefined> {
    if (paths.length === 0) return undefined
    const { signal, onProgress } = this.#options
    return this.#sources.exclusive(signal, () =>
      ingestPaths(this.#sources.ingestion, this.#roots, paths, { signal, onProgress }),
    )
  }
}

/** Past this many, one walk of the roots is quicker than a look-up of each file. */
const MOST_PATHS = 500

const fileBehind = (path: string): string => STORE_KINDS.map((kind) => kind.fileBehind?.(path)).find(Boolean) ?? path

/** Collects the files that the system says have changed. */
class FileEvents {
  readonly #stores: Stores
  readonly #journal: string
  readonly #paths = new Set<string>()
  #watcher: FSWatcher | undefined
  #failure: Warning | undefined
  #wake: (() => void) | undefined

  /** `journal` is never a source, though it may lie in a root and be named like one. */
  constructor(stores: Stores, journal: string) {
    this.#stores = stores
    this.#journal = journal
  }

  /** Listens to these roots instead, and resolves once no change in them goes unheard. */
  async listenTo(roots: readonly KnownRoot[], signal: AbortSignal): Promise<void> {
    await this.close()
    if (roots.length === 0) return
    const { watch } = await import('chokidar')
    const paths = roots.map(({ path }) => path)
    const isSource = (path: string): boolean =>
      path !== this.#journal && rootOf(this.#stores, path, roots) !== undefined
    const watcher = watch(paths, {
      ignoreInitial: true,
      followSymlinks: false,
      ignored: (path, stats) =>
        stats?.isFile()
          ? !isSource(fileBehind(path))
          : (isPassedOver(basename(path)) || this.#stores.passesOver(path)) && !paths.includes(path),
    })
    this.#watcher = watcher
    for (const event of ['add', 'change'] as const) watcher.on(event, (path) => this.#hear(fileBehind(path)))
    watcher.on('error', (error) => {
      const message = `Some changes are noticed only at the next rescan (${messageOf(error)}).`
      this.#failure = { kind: 'failed', path: (error as NodeJS.ErrnoException).path ?? paths.join(', '), message }
    })
    await new Promise<void>((resolve) => {
      const finish = (): void => {
        signal.removeEventListener('abort', finish)
        resolve()
      }
      watcher.once('ready', finish)
      signal.addEventListener('abort', finish)
      if (signal.aborted) finish()
    })
  }

  /** Resolves as soon as there is a change to take, or else with false. */
  async hears(waitMs: number, signal: AbortSignal): Promise<boolean> {
    if (this.#paths.size === 0 && !signal.aborted)
      await new Promise<void>((resolve) => {
        const wake = (): void => {
          clearTimeout(timer)
          signal.removeEventListener('abort', wake)
          this.#wake = undefined
          resolve()
        }
        const timer = setTimeout(wake, waitMs)
        signal.addEventListener('abort', wake)
        this.#wake = wake
      })
    return this.#paths.size > 0
  }

  /** What was heard since the last call. */
  take(): { paths: string[]; overflowed: boolean; failure?: Warning } {
    const heard = { paths: [...this.#paths], overflowed: this.#paths.size === MOST_PATHS, failure: this.#failure }
    this.#paths.clear()
    this.#failure = undefined
    return heard
  }

  async close(): Promise<void> {
    await this.#watcher?.close()
    this.#watcher = undefined
  }

  #hear(path: string): void {
    if (this.#paths.size < MOST_PATHS) this.#paths.add(path)
    this.#wake?.()
  }
}
