import { findSession } from '../../projections/session-queries.js'
import type { SourceState, SourceWatermark } from '../../projections/sources.js'
import type { Log } from '../log/log.js'
import { throwIfAborted } from '../model/journal-error.js'
import type { ReadPoint } from '../model/reading.js'
import { fullPath } from '../model/source.js'
import { cutPiece } from './cut-tail.js'
import { findDivergence, readExtents } from './extents.js'
import type { MoveFinder } from './find-moved.js'
import type { Intake } from './intake.js'
import type { Claim } from './layouts/layout.js'
import { claimFile } from './layouts/layouts.js'
import type { Warning } from './report.js'
import type { Found } from './scan.js'
import type { SourceFile } from './source-file.js'
import { SourceWriter } from './source-writer.js'

const START: ReadPoint = { offset: 0, line: 1 }
const UNRECOGNISED =
  'No line at its start is a message or a record of a known agent. To journal it all the same, name a format.'

export interface FileSync {
  log: Log
  intake: Intake
  moves: MoveFinder
  signal: AbortSignal
  warn(warning: Omit<Warning, 'path'>): void
  onEvent(): void
  onMove(): void
  onOffset(offset: number): void
}

/** Journals what one file has gained or changed. Gives its session, or `undefined` for a file that is not a source. */
export async function syncFile(sync: FileSync, found: Found, file: SourceFile): Promise<string | undefined> {
  const writer = await bind(sync, found, file)
  if (!writer?.state) return undefined

  while (writer.state.size < file.size && !sync.intake.contested.has(writer.sessionId)) {
    throwIfAborted(sync.signal)
    const { size, next, mode, midLine } = writer.state
    const piece = cutPiece(file, writer.state, sync.log.limits.recordBytes)
    const end = next.offset + piece.bytes.length
    // The file shrank while it was read. Its stamp has changed, so the next sync looks again.
    if (piece.bytes.length === 0 || (end <= size && piece.decoded)) break
    for (const damage of piece.decoded?.damage ?? []) sync.warn(damage)
    if (!piece.decoded && mode === 'lines' && !midLine) {
      sync.warn({
        kind: 'oversized_line',
        line: next.line,
        message: `Line ${next.line} is over the record limit. Its bytes are kept, but not read.`,
      })
    }
    writer.add(piece, end === file.size ? file.stamp : undefined)
    sync.onOffset(end)
    await sync.intake.flushIfFull()
  }
  if (writer.state.size === file.size && writer.state.stat !== file.stamp) writer.confirm(file.stamp)
  return writer.sessionId
}

/** Decides which source the file is, and leaves its writer at the point from which to read on. */
async function bind(sync: FileSync, found: Found, file: SourceFile): Promise<SourceWriter | undefined> {
  const { log, intake, onEvent } = sync
  const path = fullPath(found.location)
  const writerOf = ({ sessionId, detail }: SourceWatermark): SourceWriter =>
    new SourceWriter(intake, sessionId, detail, detail, onEvent)
  const { known } = found
  // Until a file has one whole line, what it is can only be guessed.
  const settled = known && (known.detail.next.offset > 0 || known.detail.mode === 'bytes') && !found.said.format
  const claim = settled ? undefined : (found.claim ?? claimFile(path, file, found.said, log.limits))

  if (known && (!claim || claim.byPath || claim.sessionId === known.sessionId || known.detail.next.offset > 0)) {
    return verify(sync, writerOf(known), known, file, claim)
  }
  if (!claim && found.said.isFile && file.size > 0) sync.warn({ kind: 'unrecognised', message: UNRECOGNISED })
  if (!claim || (await isPurged(log, claim))) return undefined
  if (known) writerOf(known).release()

  const moved = found.claim ? undefined : await sync.moves.find(path, file, claim)
  if (moved) {
    const writer = writerOf(moved)
    sync.onMove()
    writer.move(found.location)
    return verify(sync, writer, moved, file, claim)
  }
  const writer = new SourceWriter(intake, claim.sessionId, found.location, undefined, onEvent)
  writer.open(claim, START, file.size === 0 ? file.stamp : undefined)
  return writer
}

/** Opens a new generation if the file no longer starts with what is stored, or must be read in another way. */
async function verify(
  sync: FileSync,
  writer: SourceWriter,
  known: SourceWatermark,
  file: SourceFile,
  claim?: Claim,
): Promise<SourceWriter> {
  const state: SourceState = known.detail
  if (claim && (claim.format !== state.format || claim.mode !== state.mode)) {
    writer.open(claim, START)
    return writer
  }
  const extents = (await readExtents(sync.log.db, known.sessionId)).get(state.source) ?? []
  const point = await findDivergence(sync.log.db, file, extents, state.mode)
  if (!point) return writer
  writer.open(state, point, point.offset === file.size ? file.stamp : undefined)
  if (state.mode === 'lines') {
    const message = `The file was rewritten from line ${point.line} on. The version before is kept as generation ${state.generation}.`
    sync.warn({ kind: 'rewritten', line: point.line, message })
  }
  return writer
}

async function isPurged({ db }: Log, { sessionId, parent }: Claim): Promise<boolean> {
  const family = parent?.relation === 'subagent' ? [sessionId, parent.id] : [sessionId]
  return (await Promise.all(family.map((id) => findSession(db, id)))).some((session) => session?.status === 'purged')
}
