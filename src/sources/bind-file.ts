import { findSession } from '../../projections/session-queries.js'
import type { Root, SourceState, SourceWatermark } from '../../projections/sources.js'
import { listWatermarks } from '../../projections/watermarks.js'
import type { Log } from '../log/log.js'
import type { ReadPoint } from '../model/reading.js'
import { fullPath } from '../model/source.js'
import { findDivergence } from './extents.js'
import type { FileHistories } from './file-histories.js'
import type { MoveFinder } from './find-moved.js'
import type { Intake } from './intake.js'
import type { Claim } from './layouts/layout.js'
import { claimFile, startsDamaged } from './layouts/layouts.js'
import type { Warning } from './report.js'
import type { Found } from './scan.js'
import type { SourceFile } from './source-file.js'
import { SourceWriter } from './source-writer.js'

const START: ReadPoint = { offset: 0, line: 1 }
const UNRECOGNISED = 'No line at its start is a message or a record of a known agent.'
const DAMAGED = 'Each line at its start is damaged, or is not JSON in UTF-8.'
const NAME_A_FORMAT = 'To journal it all the same, name a format.'

export interface Binding {
  log: Log
  intake: Intake
  histories: FileHistories
  moves: MoveFinder
  warn(warning: Omit<Warning, 'path'>): void
  onEvent(): void
  onMove(): void
}

/** Decides which source a file is, and leaves its writer at the point from which to read on. */
export function bindFile(binding: Binding, found: Found, file: SourceFile): Promise<SourceWriter | undefined> {
  if (found.known) return bindKnown(binding, found, file, found.known)
  return bindNew(binding, found, file, claimOf(binding, found, file))
}

/** A known path is still its source's, unless the file starts afresh and names another session. */
async function bindKnown(
  binding: Binding,
  found: Found,
  file: SourceFile,
  known: SourceWatermark,
): Promise<SourceWriter | undefined> {
  const { mode, next } = known.detail
  const divergence = await divergenceOf(binding, file, known)
  // Until a file has one whole line, what it is can only be guessed.
  const wasGuessed = mode === 'lines' && next.offset === 0
  const startsAfresh = wasGuessed || (mode === 'lines' && divergence?.offset === 0)
  const claim = startsAfresh || found.said.format ? claimOf(binding, found, file) : undefined
  if (startsAfresh && claim && (await namesAnotherSession(binding.log, claim, known))) {
    return handOver(binding, found, file, known, claim)
  }
  const writer = SourceWriter.of(binding.intake, known, binding.onEvent)
  return readOn(binding, writer, file, divergence, wasGuessed || found.said.format ? claim : undefined)
}

/** The path is another session's now. A source that held something stays restorable; a mere guess is taken back. */
async function handOver(
  binding: Binding,
  found: Found,
  file: SourceFile,
  known: SourceWatermark,
  claim: Claim,
): Promise<SourceWriter | undefined> {
  const { intake, onEvent, warn } = binding
  const former = SourceWriter.of(intake, known, onEvent)
  if (known.detail.heldLine) former.retire()
  else former.release()
  // A path has one source at a time, so the new one must not begin if another process has kept the old one going.
  await intake.flush()
  if (intake.contested.has(known.sessionId)) return former
  if (known.detail.heldLine) {
    const message = `The file now holds the session "${claim.sessionId}". What it held of "${known.sessionId}" can be restored to another folder.`
    warn({ kind: 'rewritten', line: 1, message })
  }
  return bindNew(binding, found, file, claim)
}

/** A path that no source has is a source that moved, a new source, or none. */
async function bindNew(
  binding: Binding,
  found: Found,
  file: SourceFile,
  claim: Claim | undefined,
): Promise<SourceWriter | undefined> {
  const { log, intake, moves, onEvent } = binding
  if (!claim) return leaveOut(binding, found, file)
  if (await isPurged(log, claim)) return undefined
  const moved = found.claim ? undefined : await moves.find(fullPath(found.location), file, claim)
  if (moved) return bindMoved(binding, found, file, moved, claim)
  const writer = new SourceWriter(intake, claim.sessionId, found.location, undefined, onEvent)
  writer.open(claim, START, file.size === 0 ? file.stamp : undefined)
  return writer
}

async function bindMoved(
  binding: Binding,
  found: Found,
  file: SourceFile,
  moved: SourceWatermark,
  claim: Claim,
): Promise<SourceWriter> {
  const divergence = await divergenceOf(binding, file, moved)
  const writer = SourceWriter.of(binding.intake, moved, binding.onEvent)
  writer.move(found.location)
  binding.onMove()
  return readOn(binding, writer, file, divergence, claim)
}

/** Folders hold all sorts of JSONL. Only a file that was asked for, or that may be a damaged transcript, is worth a word. */
function leaveOut({ log, warn }: Binding, { said }: Found, file: SourceFile): undefined {
  const reason = startsDamaged(file, log.limits) ? DAMAGED : said.isFile && file.size > 0 && UNRECOGNISED
  if (reason) warn({ kind: 'unrecognised', message: `${reason} ${NAME_A_FORMAT}` })
}

/** Opens a new generation if the file must be read in another way, or no longer starts with what is stored. */
function readOn(
  { warn }: Binding,
  writer: SourceWriter,
  file: SourceFile,
  divergence: ReadPoint | undefined,
  claim: Claim | undefined,
): SourceWriter {
  const { format, mode, generation, displaced } = writer.state as SourceState
  if (claim && (claim.format !== format || claim.mode !== mode)) writer.open(claim, START)
  else if (divergence) {
    const { offset, line } = divergence
    writer.open({ format, mode, displaced }, divergence, offset === file.size ? file.stamp : undefined)
    const message = `The file was rewritten from line ${line} on. The version before is kept as generation ${generation}.`
    if (mode === 'lines') warn({ kind: 'rewritten', line, message })
  }
  return writer
}

function claimOf({ log }: Binding, { claim, location, said }: Found, file: SourceFile): Claim | undefined {
  return claim ?? claimFile(fullPath(location), file, said, log.limits)
}

async function divergenceOf(
  { log, histories }: Binding,
  file: SourceFile,
  source: SourceWatermark,
): Promise<ReadPoint | undefined> {
  return findDivergence(log.db, file, await histories.extentsOf(source), source.detail.mode)
}

async function namesAnotherSession(log: Log, claim: Claim, { sessionId, path }: SourceWatermark): Promise<boolean> {
  if (claim.byPath || claim.sessionId === sessionId) return false
  // A session that a caller once chose for the file goes before what the file says, also in a sync of its folder.
  const given = await listWatermarks<Root>(log.db, 'root', { host: log.hostScope, path: path as string })
  return given.every(({ detail }) => detail.sessionId !== sessionId)
}

async function isPurged({ db }: Log, { sessionId, parent }: Claim): Promise<boolean> {
  const family = parent?.relation === 'subagent' ? [sessionId, parent.id] : [sessionId]
  return (await Promise.all(family.map((id) => findSession(db, id)))).some((session) => session?.status === 'purged')
}
