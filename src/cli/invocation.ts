import type { Journal, JournalOptions } from '../index.js'
import { codeOf, JournalError, messageOf } from '../model/journal-error.js'
import { journalFlag } from '../model/journal-name.js'
import type { WorkOptions } from '../model/progress.js'
import type { Output } from './output/output.js'
import { createProgressBar } from './output/progress-bar.js'
import { HOW_TO_BEGIN } from './output/wording.js'

const STOP_SIGNALS = ['SIGINT', 'SIGTERM'] as const

/** What one run of a command works with. The journal that it opens is closed for it. */
export class Invocation<in Json = never> {
  readonly output: Output<Json>
  readonly target: string
  #journal?: Journal

  constructor(target: string, output: Output<Json>) {
    this.target = target
    this.output = output
    output.flag = journalFlag(target)
  }

  async open(options: JournalOptions): Promise<Journal> {
    // Help and wrong usage answer without loading the library.
    const { openJournal } = await import('../index.js')
    try {
      this.#journal = await openJournal(this.target, options)
      return this.#journal
    } catch (error) {
      if (codeOf(error) !== 'journal_not_found') throw error
      throw new JournalError('journal_not_found', `${messageOf(error)} ${HOW_TO_BEGIN}`, error)
    }
  }

  /** Opens a journal that must exist, for writing, and leaves the tails of its sources to `sync`. A dry run only reads. */
  openToChange({ dryRun }: { dryRun?: boolean } = {}): Promise<Journal> {
    return this.open(dryRun ? { readOnly: true } : { reconcile: false, create: false })
  }

  /** Whether the journal that was opened syncs with other machines. */
  async hasRemote(): Promise<boolean> {
    return Boolean(await this.#journal?.remote.place())
  }

  /** Runs long work under a progress bar. */
  async work<T>(label: string, task: (options: WorkOptions) => Promise<T>): Promise<T> {
    const bar = await createProgressBar(label)
    try {
      return await this.untilStopped((signal) => task({ onProgress: bar?.update, signal }))
    } finally {
      bar?.stop()
    }
  }

  /** The first Ctrl-C stops the task cleanly, and a second ends the process. */
  async untilStopped<T>(task: (signal: AbortSignal) => Promise<T>, also?: AbortSignal): Promise<T> {
    const controller = new AbortController()
    const abort = (): void => controller.abort()
    for (const name of STOP_SIGNALS) process.once(name, abort)
    if (also?.aborted) abort()
    also?.addEventListener('abort', abort, { once: true })
    try {
      return await task(controller.signal)
    } finally {
      for (const name of STOP_SIGNALS) process.off(name, abort)
    }
  }

  async close(): Promise<void> {
    await this.#journal?.close()
  }
}
