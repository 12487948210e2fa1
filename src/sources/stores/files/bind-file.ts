import { basename, normalize } from 'node:path'
import { asRead, type SourceState, type SourceWatermark } from '../../../../projections/sources.js'
import { refuseIfPurged } from '../../../sessions/lifecycle/tombstones.js'
import { otherFormOf, plainFormOf, withoutGzip, withSlashes, yieldsToPlainForm } from '../../paths.js'
import type { Warn } from '../../report.js'
import type { Claim } from '../store.js'
import type { FoundFile, Ingestion } from '../store-kind.js'
import type { Stores } from '../stores.js'
import { findLoan, storeBorrowed } from './borrowed-files.js'
import { type Divergence, findChange, hasLastSlice, type OpenedFile, START } from './compare-file.js'
import { whyLeftOut } from './file-head.js'
import type { FileHistories } from './file-histories.js'
import type { MoveFinder } from './moves.js'
import { type Form, type Intake, SourceWriter } from './source-writer.js'

/** What it takes to make a file a source. */
export interface Binding extends Ingestion {
  intake: Intake
  histories: FileHistories
  moves: MoveFinder
  warn: Warn
  onEvent(): void
  onMove(): void
  /** The file is a purged session's, and is left out. */
  onPurged(): void
}

/** Decides which source a file is, and leaves its writer at the point from which to read on. */
export async function bindFile(
  binding: Binding,
  found: FoundFile,
  file: OpenedFile,
): Promise<SourceWriter | undefined> {
  if (!found.claim && isBesidePlainForm(binding.stores, file.path)) return undefined
  if (found.known) return bindKnown(binding, found, file, found.known)
  return bindNew(binding, found, file, claimOf(binding, found, file))
}

/** Such a compressed transcript is not journaled. A side file is kept in both forms. */
export function isBesidePlainForm(stores: Stores, path: string): boolean {
  return yieldsToPlainForm(path) && !stores.claimByPath(path)
}

/** Version 0.1 kept a transcript in zstd only as bytes. */
export function wasLeftUnread(stores: Stores, { path, detail }: SourceWatermark): boolean {
  return (
    formOf(detail).mode === 'bytes' && plainFormOf(detail.path) !== detail.path && !stores.claimByPath(path as string)
  )
}

/** Version 0.1 also made a source of each form. The one that is read stays. */
async function retireOtherForm(binding: Binding, { sessionId, path }: SourceWatermark): Promise<void> {
  const { known, stores, intake, onEvent } = binding
  const other = otherFormOf(path as string)
  const source = other && !stores.claimByPath(other) && (await known.fileAt(other, sessionId))
  if (source) SourceWriter.of(intake, source, onEvent).retire()
}

/** How a source is read so far. */
export function formOf({ format, mode, text, shadowed, displaced }: SourceState): Form {
  return { format, mode: text || shadowed ? 'lines' : mode, encoded: text !== undefined, shadowed, displaced }
}

/** A known path is still its source's, unless the file starts afresh and names another session. */
async function bindKnown(
  binding: Binding,
  found: FoundFile,
  file: OpenedFile,
  known: SourceWatermark,
): Promise<SourceWriter | undefined> {
  const { log, histories, intake, onEvent } = binding
  const { mode, next } = asRead(known.detail)
  const isUnverified = found.quick === true && !file.text && (await hasLastSlice(log.db, file.bytes, known))
  const change = isUnverified ? undefined : await findChange(log, histories, file, known)
  // Until a file has one whole line, what it is can only be guessed.
  const wasGuessed = (mode === 'lines' && next.offset === 0) || wasLeftUnread(binding.stores, known)
  const startsAfresh = wasGuessed || (mode === 'lines' && change?.point.offset === 0)
  const claim = !found.claim && (startsAfresh || found.root.format) ? claimOf(binding, found, file) : undefined
  if (startsAfresh && claim && (await namesAnotherSession(binding, claim, known))) {
    return reassignPath(binding, found, file, known, claim)
  }
  if (!found.quick && !found.claim) await retireOtherForm(binding, known)
  const writer = SourceWriter.of(intake, known, onEvent)
  writer.isUnverified = isUnverified
  return readOn(binding, writer, file, change, ((wasGuessed || found.root.format) && claim) || formOf(known.detail))
}

/** The path is another session's now. A source that had a whole line stays restorable. Any other was only a guess, and is released. */
async function reassignPath(
  binding: Binding,
  found: FoundFile,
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
  found: FoundFile,
  file: OpenedFile,
  claim: Claim | undefined,
): Promise<SourceWriter | undefined> {
  const { log, intake, moves, onEvent } = binding
  if (!claim) return leaveOut(binding, found, file)
  if ((await refuseIfPurged(log, claim)) || (await binding.histories.isLeftByPurged(claim, file.path))) {
    binding.onPurged()
    return undefined
  }
  const moved = found.claim ? undefined : await moves.find(file.path, file.bytes, claim, intake)
  // Another process has taken the file since the scan.
  if (moved?.path === file.path) return bindKnown(binding, found, file, moved)
  if (claim.isChosen && !moved) await warnOfNamesake(binding, claim.sessionId, file.path)
  const change = moved && (await findChange(log, binding.histories, file, moved))
  const writer = moved
    ? SourceWriter.of(intake, moved, onEvent)
    : new SourceWriter(intake, claim.sessionId, found.location, undefined, onEvent)
  if (moved) {
    writer.move(found.location)
    binding.onMove()
  }
  return readOn(binding, writer, file, change, claim)
}

async function warnOfNamesake({ known, intake, warn }: Binding, sessionId: string, path: string): Promise<void> {
  await intake.flush()
  const nameOf = (path: string): string => plainFormOf(withoutGzip(basename(path)))
  const sources = await known.files({ sessionIds: [sessionId] })
  if (sources.length === 0 || sources.some((source) => nameOf(source.path as string) === nameOf(path))) return
  const message = `${sources[0]?.path} has the id "${sessionId}" too, so the two are shown and handed over as one session. Each is restored as it was.`
  warn({ kind: 'collision', message })
}

function leaveOut({ log, warn }: Binding, { root }: FoundFile, { path, bytes, text }: OpenedFile): undefined {
  const message = whyLeftOut(path, text?.head ?? bytes, root, log.limits, text?.fault)
  if (message) warn({ kind: 'unrecognised', message })
}

/** Opens a generation if the file is new, must be read in another way, or no longer starts with what is stored. */
async function readOn(
  binding: Binding,
  writer: SourceWriter,
  file: OpenedFile,
  change: Divergence | undefined,
  wanted: Form,
): Promise<SourceWriter> {
  const { size, stamp } = file.bytes
  const isTranscript = wanted.mode === 'lines' && !wanted.displaced
  const shadowed = (isTranscript && isShadowed(binding.stores, file)) || undefined
  const form = { ...wanted, shadowed, encoded: file.text !== undefined && !shadowed }
  if (isTranscript) await shadowArchivedCopy(binding, writer.sessionId, file)

  const { state } = writer
  const isAsBefore = state !== undefined && isSameForm(form, formOf(state))
  if (isAsBefore && !change && (!state.borrowed || state.size === size)) return writer
  const loan = !state || state.borrowed ? await findLoan(binding, writer.sessionId, file, form) : undefined
  if (loan) writer.reopen(form, !isAsBefore || change !== undefined, loan)
  else if (!isAsBefore) {
    writer.open(form, START, { stat: size === 0 ? stamp : undefined })
    if (shadowed) binding.warn({ kind: 'skipped', message: SHADOWED })
  } else if (state.borrowed) await storeBorrowed(binding, writer, file, formOf(state), change)
  else if (change) {
    const { point, bytes } = change
    writer.open(formOf(state), point, { bytes, stat: bytes === size && !form.encoded ? stamp : undefined })
  }
  if (isAsBefore && change?.losesLines) {
    const { line } = change.point
    const message = `The file was rewritten from line ${line} on. The version before is kept as generation ${state.generation}.`
    binding.warn({ kind: 'rewritten', line, message })
  }
  return writer
}

function isSameForm(one: Form, other: Form): boolean {
  return (['format', 'mode', 'encoded', 'shadowed'] as const).every((trait) => one[trait] === other[trait])
}

function claimOf(
  { stores }: Binding,
  { claim, root }: FoundFile,
  { path, bytes, text }: OpenedFile,
): Claim | undefined {
  return claim ?? stores.claim(path, text?.head ?? bytes, root)
}

async function namesAnotherSession(
  { known }: Binding,
  claim: Claim,
  { sessionId, path }: SourceWatermark,
): Promise<boolean> {
  if (claim.byPath || claim.sessionId === sessionId) return false
  // A session that a caller once chose for the file goes before what the file says, also in a sync of its folder.
  const given = await known.roots({ path: path as string })
  return given.every((root) => root.sessionId !== sessionId)
}

const SHADOWED = 'The session is both active and archived. The active copy is shown, and the archived one is only kept.'

/** Whether the file is an archived copy of a session that is active too. */
function isShadowed({ archives }: Stores, { path, bytes }: OpenedFile): boolean {
  const active = archives.map((archive) => archive.activePathOf?.(withSlashes(path))).find(Boolean)
  return active !== undefined && bytes.differsFromFileAt(active)
}

/** Stops reading the archived copy of an active session. No sync would look at it, since it has not changed. */
async function shadowArchivedCopy(binding: Binding, sessionId: string, { path, bytes }: OpenedFile): Promise<void> {
  const { known, stores, intake, onEvent, warn } = binding
  const archived = stores.archives.map((archive) => archive.archivedPathOf?.(withSlashes(path))).find(Boolean)
  const source = archived && bytes.differsFromFileAt(archived) && (await known.fileAt(normalize(archived), sessionId))
  if (!source || source.detail.shadowed) return
  const { format, size, stat } = source.detail
  const form: Form = { format, mode: 'lines', shadowed: true }
  SourceWriter.of(intake, source, onEvent).open(form, { offset: size, line: 1 }, { stat })
  warn({ kind: 'skipped', message: SHADOWED })
}
