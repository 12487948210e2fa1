import { setTimeout as sleep } from 'node:timers/promises'
import type { Log } from '../log/log.js'
import { isAbsence, isSystemError, JournalError, throwIfAborted } from '../model/journal-error.js'
import type { WorkOptions } from '../model/progress.js'
import { fullPath } from '../model/source.js'
import { syncDocuments } from './documents/sync-documents.js'
import { FileHistories } from './file-histories.js'
import { MoveFinder } from './find-moved.js'
import { Intake } from './intake.js'
import { recordReturns } from './offload/record.js'
import { type SyncReport, warner } from './report.js'
import { followRotations } from './rotations.js'
import { type Found, findKnown, isOnlyDocument } from './scan.js'
import { SourceFile } from './source-file.js'
import { type FileSync, syncFile } from './sync-file.js'
import { unreadable } from './walk.js'

const LONGEST_PAUSE_MS = 1000

export interface FilesOptions extends WorkOptions {
  signal: AbortSignal
  /** Hears how many of the files are not yet in the journal. */
  onPending?(files: number): void
}

/** Journals the tails of files, in their order, and adds to the report as it goes. */
export async function syncFiles(
  log: Log,
  files: readonly Found[],
  report: SyncReport,
  options: FilesOptions,
): Promise<void> {
  const { signal, onProgress, onPending } = options
  const documents = await syncDocuments(
    log,
    files.filter(({ document }) => document),
    report,
    signal,
  )
  const rest = files.filter(({ document, known, location }) => {
    const path = fullPath(location)
    return !document && !(documents.has(path) && isOnlyDocument(path, known !== undefined))
  })
  const total = rest.reduce((sum, { stats }) => sum + stats.size, 0)
  const jobs = rest.map((found) => new FileJob(found, report))
  onPending?.(jobs.length)
  let done = 0
  const onMove = (): void => {
    report.missing = Math.max(0, report.missing - 1)
  }

  await followRotations(log, jobs)
  for (let left = jobs, round = 0; left.length > 0; round++) {
    const intake = new Intake(log)
    const histories = new FileHistories(log.db)
    const moves = new MoveFinder(log, histories)
    for (const [index, job] of left.entries()) {
      throwIfAborted(signal)
      const onOffset = (offset: number): void =>
        onProgress?.({ done: Math.min(done + offset, total), total, unit: 'bytes' })
      await job.run({ log, intake, histories, moves, signal, onOffset, onMove }, round > 0)
      done += job.found.stats.size
      if (await intake.flushIfFull()) onPending?.(left.length - index - 1)
    }
    await intake.flush()
    left = left.filter(({ sessionId }) => sessionId !== undefined && intake.contested.has(sessionId))
    onPending?.(left.length)
    // Another process is reading the same files. Let it get ahead, rather than verify the same bytes in turns.
    if (left.length > 0) await sleep(Math.random() * Math.min(20 * 2 ** round, LONGEST_PAUSE_MS))
  }
  await recordReturns(
    log,
    rest.flatMap(({ known }) => known ?? []),
  )
  onProgress?.({ done: total, total, unit: 'bytes' })
}

/** One file's part in a sync, which may take several attempts. */
class FileJob {
  found: Found
  sessionId: string | undefined
  readonly #report: SyncReport
  readonly #path: string
  #changed = false

  constructor(found: Found, report: SyncReport) {
    this.found = found
    this.#report = report
    this.#path = fullPath(found.location)
  }

  async run(shared: Omit<FileSync, 'warn' | 'onEvent'>, again: boolean): Promise<void> {
    const { log, intake } = shared
    const warn = warner(this.#report, this.#path)
    if (again)
      this.found = {
        ...this.found,
        known: await findKnown(log, this.#path, (this.found.claim ?? this.found.said).sessionId),
      }
    try {
      this.sessionId = await SourceFile.use(this.#path, (file) =>
        syncFile({ ...shared, warn, onEvent: () => this.countEvent() }, this.found, file),
      )
    } catch (error) {
      // A fault of the whole journal ends the sync; a fault of one file, or of one session's events, does not.
      if (intake.failed || !(isSystemError(error) || isDamage(error))) throw error
      if (isDamage(error)) warn({ kind: 'unreadable', message: `${this.#subject} cannot be synced. ${error.message}` })
      else if (!isAbsence(error)) warn(unreadable(this.#path, error))
      this.sessionId = undefined
      return
    }
    if (this.sessionId !== undefined && !again) this.#report.sources++
  }

  get #subject(): string {
    return this.found.known ? `The session "${this.found.known.sessionId}"` : 'The file'
  }

  countEvent(): void {
    this.#report.events++
    if (!this.#changed) this.#report.changed++
    this.#changed = true
  }
}

function isDamage(error: unknown): error is JournalError {
  return error instanceof JournalError && error.code === 'journal_corrupt'
}
