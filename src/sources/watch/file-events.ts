import { basename } from 'node:path'
import type { FSWatcher } from 'chokidar'
import { messageOf } from '../../model/journal-error.js'
import type { Warning } from '../report.js'
import type { KnownRoot } from '../roots.js'
import { rootOf } from '../sync-paths.js'
import { isPassedOver } from '../walk.js'

/** Past this many, one walk of the roots is quicker than a look-up of each file. */
const MOST_PATHS = 500

/** A database's commits go to its WAL, and may not reach the file for hours. */
const fileBehind = (path: string): string => path.replace(/\.db-wal$/, '.db')

/** Collects the files that the system says have changed. */
export class FileEvents {
  readonly #journal: string
  readonly #paths = new Set<string>()
  #watcher: FSWatcher | undefined
  #failure: Warning | undefined

  /** `journal` is never a source, though it may lie in a root and be named like one. */
  constructor(journal: string) {
    this.#journal = journal
  }

  /** Listens to these roots instead, and resolves once no change in them goes unheard. */
  async listenTo(roots: readonly KnownRoot[], signal: AbortSignal): Promise<void> {
    await this.close()
    if (roots.length === 0) return
    const { watch } = await import('chokidar')
    const paths = roots.map(({ path }) => path)
    const isSource = (path: string): boolean => path !== this.#journal && rootOf(path, roots) !== undefined
    const watcher = watch(paths, {
      ignoreInitial: true,
      followSymlinks: false,
      ignored: (path, stats) =>
        stats?.isFile() ? !isSource(fileBehind(path)) : isPassedOver(basename(path)) && !paths.includes(path),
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
  }
}
