import { lstatSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { asRead, type SourceState, type SourceWatermark } from '../../../../projections/sources.js'
import { linesOf, SliceReader } from '../../../formats/slice-reader.js'
import { isSplittable, NEWLINE } from '../../../formats/split-records.js'
import { yieldWhenDue } from '../../../log/yield-when-due.js'
import type { FileOffset, SliceHeader } from '../../../model/event.js'
import { isAbsence, isSystemError, JournalError, throwIfAborted } from '../../../model/journal-error.js'
import { defined } from '../../../model/json.js'
import { SLICE_BYTES, SLICE_RECORDS } from '../../../model/limits.js'
import { fullPath, type Location } from '../../../model/source.js'
import { isNamedVaguely } from '../../paths.js'
import { emptyReport, type SyncReport, unknownVersion, unreadable, warner } from '../../report.js'
import type { Claim } from '../store.js'
import type { FoundFile, Ingestion, IngestRun } from '../store-kind.js'
import { type Binding, bindFile, formOf, wasLeftUnread } from './bind-file.js'
import { DecodedText, isCompressed, isEncoded } from './decoded-text.js'
import { type HeadReading, whyPrivate } from './file-head.js'
import { FileHistories } from './file-histories.js'
import { followRotations, MoveFinder } from './moves.js'
import { recordReturns } from './offload-marks.js'
import { notePurgedFiles } from './purged-files.js'
import { SourceFile } from './source-file.js'
import { Intake, type Piece, type SourceWriter } from './source-writer.js'
import { TailMasks } from './tail-masks.js'

const LONGEST_PAUSE_MS = 1000

/** Journals the tails of files, in their order, and adds to the report as it goes. */
export async function ingestFiles(
  ingestion: Ingestion,
  files: readonly FoundFile[],
  run: IngestRun,
): Promise<Set<string>> {
  const { log } = ingestion
  const { report, signal, onProgress, onPending } = run
  const total = files.reduce((sum, { stats }) => sum + stats.size, 0)
  const jobs = files.map((found) => new FileJob(found, report))
  onPending?.(jobs.length)
  let done = 0
  const onMove = (): void => {
    report.missing = Math.max(0, report.missing - 1)
  }

  await followRotations(ingestion, jobs)
  for (let left = jobs, round = 0; left.length > 0; round++) {
    const intake = new Intake(log)
    const histories = new FileHistories(log.db)
    const moves = new MoveFinder(ingestion, histories)
    for (const [index, job] of left.entries()) {
      throwIfAborted(signal)
      const onOffset = (offset: number): void =>
        onProgress?.({ done: Math.min(done + offset, total), total, unit: 'bytes' })
      await job.run(
        { log, known: ingestion.known, stores: ingestion.stores, intake, histories, moves, signal, onOffset, onMove },
        round > 0,
      )
      done += job.found.stats.size
      if (await intake.flushIfFull()) onPending?.(left.length - index - 1)
    }
    await intake.flush()
    left = left.filter(({ sessionId }) => sessionId !== undefined && intake.contested.has(sessionId))
    onPending?.(left.length)
    // Another process is reading the same files. Let it get ahead, rather than verify the same bytes in turns.
    if (left.length > 0) await sleep(Math.random() * Math.min(20 * 2 ** round, LONGEST_PAUSE_MS))
  }
  const known = files.flatMap((file) => file.known ?? [])
  await recordReturns(log, known)
  await notePurgedFiles(
    log,
    jobs.filter(({ isPurged, found }) => isPurged && !found.claim).map(({ found }) => found),
  )
  onProgress?.({ done: total, total, unit: 'bytes' })
  return new Set()
}

/** One file's part in a sync, which may take several attempts. */
class FileJob {
  found: FoundFile
  sessionId: string | undefined
  isPurged = false
  readonly #report: SyncReport
  readonly #path: string
  #changed = false

  constructor(found: FoundFile, report: SyncReport) {
    this.found = found
    this.#report = report
    this.#path = fullPath(found.location)
  }

  async run(shared: Omit<TailRead, 'warn' | 'onEvent' | 'onPurged'>, again: boolean): Promise<void> {
    const { known, intake } = shared
    const warn = warner(this.#report, this.#path)
    const onPurged = (): void => {
      this.isPurged = true
    }
    const { sessionId } = this.found.claim ?? this.found.root
    if (again) this.found = { ...this.found, known: await known.fileAt(this.#path, sessionId) }
    try {
      this.sessionId = await SourceFile.use(this.#path, (file) =>
        readTail({ warn, onPurged, onEvent: () => this.countEvent(), ...shared }, this.found, file),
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

/** Syncs one file into the session that the claim names, and gives its watermark. Fails if it cannot be read. */
export async function ingestFile(
  ingestion: Ingestion,
  location: Location,
  claim: Claim,
  signal: AbortSignal,
): Promise<SourceWatermark | undefined> {
  const path = fullPath(location)
  const known = await ingestion.known.fileAt(path, claim.sessionId)
  const found = {
    location: known?.detail ?? location,
    stats: lstatSync(path),
    known,
    root: {},
    claim: known ? { ...claim, displaced: known.detail.displaced } : claim,
  }
  const report = emptyReport()
  await ingestFiles(ingestion, [found], { report, signal })
  const failure = report.warnings.find(({ kind }) => kind === 'unreadable')
  if (failure) throw new JournalError('io_error', failure.message)
  return ingestion.known.fileAt(path, claim.sessionId)
}

export interface TailRead extends Binding {
  signal: AbortSignal
  onOffset(offset: number): void
}

/** Journals what one file has gained or changed. Gives its session, or `undefined` for a file that is not a source. */
async function readTail(sync: TailRead, found: FoundFile, bytes: SourceFile): Promise<string | undefined> {
  const { limits } = sync.log
  const path = fullPath(found.location)
  const { known } = found
  const form =
    known && !wasLeftUnread(sync.stores, known) ? formOf(known.detail) : (found.claim ?? sync.stores.claimByPath(path))
  const text =
    form?.mode !== 'bytes' && isEncoded(bytes) ? await DecodedText.open(bytes, limits, sync.signal) : undefined
  try {
    const isSideFile = form?.mode === 'bytes' && sync.stores.claimByPath(path)
    const message = isSideFile ? undefined : whyPrivate(path, text?.head ?? bytes, sync.log)
    if (message) {
      if (form || found.root.isFile || !isNamedVaguely(path))
        sync.warn({ kind: form ? 'unreadable' : 'unrecognised', message })
      return undefined
    }
    const writer = await bindFile(sync, found, { path, bytes, text })
    if (!writer?.state) return writer?.sessionId
    const masks = await TailMasks.of(sync, writer, path)
    if (text && writer.state.text) await storeTail(sync, writer, masks, await text.whole())
    if (text && isCompressed(bytes)) await masks.blankIfTextIsMasked()
    if (text?.fault) sync.warn({ kind: 'unreadable', message: `${text.fault} Its bytes are kept.` })
    const stamp = writer.isUnverified ? undefined : bytes.stamp
    await storeTail(sync, writer, masks, bytes, stamp)
    if (stamp && writer.state.size === bytes.size && writer.state.stat !== stamp) writer.confirm(stamp)
    return writer.sessionId
  } finally {
    await text?.close()
  }
}

/** Stores what a file has beyond its source's end. The piece that reaches the end of the file gets the stamp. */
async function storeTail(
  sync: TailRead,
  writer: SourceWriter,
  masks: TailMasks,
  file: SourceFile,
  stamp?: string,
): Promise<void> {
  const stored = (): SourceState =>
    file.isDecoded ? asRead(writer.state as SourceState) : (writer.state as SourceState)
  while (stored().size < file.size && !sync.intake.contested.has(writer.sessionId)) {
    throwIfAborted(sync.signal)
    const { size, next, mode, midLine } = stored()
    const piece = await masks.apply(file, cutPiece(file, stored(), sync.log), size - next.offset)
    const end = next.offset + piece.bytes.length
    // The file shrank while it was read. Its stamp has changed, so the next sync looks again.
    if (piece.bytes.length === 0 || (end <= size && piece.decoded)) break
    for (const damage of piece.decoded?.damage ?? []) sync.warn(damage)
    const header = piece.decoded?.entries.find((entry) => entry.unknownVersion !== undefined)
    if (header) sync.warn(unknownVersion(header.unknownVersion as string, header.line))
    if (!piece.decoded && mode === 'lines' && !midLine) {
      sync.warn({
        kind: 'oversized_line',
        line: next.line,
        message: `Line ${next.line} is over the record limit, or has more values than the heap can hold. Its bytes are kept, but not read.`,
      })
    }
    writer.add(piece, end === file.size ? stamp : undefined)
    if (!file.isDecoded) sync.onOffset(end)
    await sync.intake.flushIfFull()
    await yieldWhenDue()
  }
}

/** From this size on, a slice ends before a human turn. Smaller slices compress badly. */
const SLICE_TARGET_BYTES = 128 * 1024

/** The next piece of a file's tail. It depends only on the bytes and the state, so a kill never changes the cuts. */
function cutPiece(file: SourceFile, known: SourceState, { limits, formats }: HeadReading): Piece {
  const { recordBytes } = limits
  const { source, path, generation, next } = known
  const place: FileOffset = defined({ source, path, generation, ...next, inText: file.isDecoded || undefined })
  const window = file.read(next.offset, SLICE_BYTES)
  if (known.mode === 'bytes') return { type: 'source.stored', header: place, bytes: window }

  const firstLine = known.midLine ? undefined : lengthOfFirstLine(file, window, next.offset, recordBytes)
  const bytes = firstLine !== undefined && firstLine > window.length ? file.read(next.offset, firstLine) : window
  if (firstLine === undefined || !isSplittable(bytes)) {
    const end = window.indexOf(NEWLINE) + 1
    return {
      type: 'source.stored',
      header: { ...place, endsLine: end > 0 },
      bytes: end > 0 ? window.subarray(0, end) : window,
    }
  }

  const header: SliceHeader = defined({
    format: known.format,
    ...place,
    repeats: known.size - next.offset || undefined,
  })
  const reader = new SliceReader(header, formats)
  let length = 0
  let lines = 0
  for (const line of linesOf(bytes)) {
    const whole = line.at(-1) === NEWLINE || next.offset + length + line.length === file.size
    const fits = lines === 0 || (whole && lines < SLICE_RECORDS && line.length <= recordBytes)
    if (!fits || !reader.addLine(line, length >= SLICE_TARGET_BYTES)) break
    length += line.length
    lines++
  }
  return { type: 'messages.appended', header, bytes: bytes.subarray(0, length), decoded: reader.finish() }
}

function lengthOfFirstLine(file: SourceFile, window: Buffer, offset: number, recordBytes: number): number | undefined {
  const end = window.indexOf(NEWLINE)
  return end >= 0 && end <= recordBytes ? end + 1 : file.lineLength(offset, recordBytes)
}
