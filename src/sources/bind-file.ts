import { isPurged } from '../../projections/session-queries.js'
import { asRead, type Root, type SourceState, type SourceWatermark } from '../../projections/sources.js'
import { listWatermarks } from '../../projections/watermarks.js'
import type { Log } from '../log/log.js'
import { isShadowed, SHADOWED, shadowArchivedCopy } from './archived-copies.js'
import type { Binding } from './binding.js'
import { hasLastSlice } from './extents.js'
import { type Change, findChange, type OpenedFile, START } from './find-change.js'
import type { Claim } from './layouts/layout.js'
import { claimFile } from './layouts/layouts.js'
import { whyLeftOut } from './layouts/leave-out.js'
import type { Found } from './scan.js'
import { type Form, SourceWriter } from './source-writer.js'

/** Decides which source a file is, and leaves its writer at the point from which to read on. */
export function bindFile(binding: Binding, found: Found, file: OpenedFile): Promise<SourceWriter | undefined> {
  if (found.known) return bindKnown(binding, found, file, found.known)
  return bindNew(binding, found, file, claimOf(binding, found, file))
}

/** How a source is read so far. */
export function formOf({ format, mode, text, shadowed, displaced }: SourceState): Form {
  return { format, mode: text || shadowed ? 'lines' : mode, encoded: text !== undefined, shadowed, displaced }
}

/** A known path is still its source's, unless the file starts afresh and names another session. */
async function bindKnown(
  binding: Binding,
  found: Found,
  file: OpenedFile,
  known: SourceWatermark,
): Promise<SourceWriter | undefined> {
  const { log, histories, intake, onEvent } = binding
  const { mode, next } = asRead(known.detail)
  const isUnverified = found.quick === true && !file.text && (await hasLastSlice(log.db, file.bytes, known))
  const change = isUnverified ? undefined : await findChange(log.db, histories, file, known)
  // Until a file has one whole line, what it is can only be guessed.
  const wasGuessed = mode === 'lines' && next.offset === 0
  const startsAfresh = wasGuessed || (mode === 'lines' && change?.point.offset === 0)
  const claim = !found.claim && (startsAfresh || found.said.format) ? claimOf(binding, found, file) : undefined
  if (startsAfresh && claim && (await namesAnotherSession(log, claim, known))) {
    return handOver(binding, found, file, known, claim)
  }
  const writer = SourceWriter.of(intake, known, onEvent)
  writer.isUnverified = isUnverified
  return readOn(binding, writer, file, change, ((wasGuessed || found.said.format) && claim) || formOf(known.detail))
}

/** The path is another session's now. A source that held something stays restorable; a mere guess is taken back. */
async function handOver(
  binding: Binding,
  found: Found,
  file: OpenedFile,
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
  file: OpenedFile,
  claim: Claim | undefined,
): Promise<SourceWriter | undefined> {
  const { log, intake, moves, onEvent } = binding
  if (!claim) return leaveOut(binding, found, file)
  if (await isPurged(log.db, claim)) return undefined
  const moved = found.claim ? undefined : await moves.find(file.path, file.bytes, claim, intake)
  // Another process has taken the file since the scan.
  if (moved?.path === file.path) return bindKnown(binding, found, file, moved)
  if (moved) return bindMoved(binding, found, file, moved, claim)
  return readOn(
    binding,
    new SourceWriter(intake, claim.sessionId, found.location, undefined, onEvent),
    file,
    undefined,
    claim,
  )
}

async function bindMoved(
  binding: Binding,
  found: Found,
  file: OpenedFile,
  moved: SourceWatermark,
  claim: Claim,
): Promise<SourceWriter> {
  const change = await findChange(binding.log.db, binding.histories, file, moved)
  const writer = SourceWriter.of(binding.intake, moved, binding.onEvent)
  writer.move(found.location)
  binding.onMove()
  return readOn(binding, writer, file, change, claim)
}

function leaveOut({ log, warn }: Binding, { said }: Found, { path, bytes, text }: OpenedFile): undefined {
  const message = whyLeftOut(path, text?.head ?? bytes, said, log.limits, text?.fault)
  if (message) warn({ kind: 'unrecognised', message })
}

/** Opens a generation if the file is new, must be read in another way, or no longer starts with what is stored. */
async function readOn(
  binding: Binding,
  writer: SourceWriter,
  file: OpenedFile,
  change: Change | undefined,
  wanted: Form,
): Promise<SourceWriter> {
  const { size, stamp } = file.bytes
  const isTranscript = wanted.mode === 'lines' && !wanted.displaced
  const shadowed = (isTranscript && isShadowed(file)) || undefined
  const form = { ...wanted, shadowed, encoded: file.text !== undefined && !shadowed }
  if (isTranscript) await shadowArchivedCopy(binding, writer.sessionId, file)

  if (!writer.state || !isSameForm(form, formOf(writer.state))) {
    writer.open(form, START, { stat: size === 0 ? stamp : undefined })
    const message = shadowed ? SHADOWED : form.unread
    if (message) binding.warn({ kind: 'skipped', message })
  } else if (change) {
    const { point, bytes, losesLines } = change
    const message = `The file was rewritten from line ${point.line} on. The version before is kept as generation ${writer.state.generation}.`
    writer.open(formOf(writer.state), point, { bytes, stat: bytes === size && !form.encoded ? stamp : undefined })
    if (losesLines) binding.warn({ kind: 'rewritten', line: point.line, message })
  }
  return writer
}

function isSameForm(one: Form, other: Form): boolean {
  return (['format', 'mode', 'encoded', 'shadowed'] as const).every((trait) => one[trait] === other[trait])
}

function claimOf({ log }: Binding, { claim, said }: Found, { path, bytes, text }: OpenedFile): Claim | undefined {
  return claim ?? claimFile(path, text?.head ?? bytes, said, log.limits)
}

async function namesAnotherSession(log: Log, claim: Claim, { sessionId, path }: SourceWatermark): Promise<boolean> {
  if (claim.byPath || claim.sessionId === sessionId) return false
  // A session that a caller once chose for the file goes before what the file says, also in a sync of its folder.
  const given = await listWatermarks<Root>(log.db, 'root', { host: log.hostScope, path: path as string })
  return given.every(({ detail }) => detail.sessionId !== sessionId)
}
