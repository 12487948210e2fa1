import { posix } from 'node:path'
import type { SourceState, SourceWatermark } from '../../../../projections/sources.js'
import { eventAt } from '../../../log/event-queries.js'
import { MaskedPieces } from '../../../log/masked-pieces.js'
import { originOf } from '../../../log/origins.js'
import { codeOf } from '../../../model/journal-error.js'
import { defined } from '../../../model/json.js'
import { withSlashes } from '../../paths.js'
import type { Ingestion } from '../store-kind.js'
import { type Divergence, type OpenedFile, START } from './compare-file.js'
import { isCompressed } from './decoded-text.js'
import { bytesOf, FileHistories } from './file-histories.js'
import type { Form, Intake, Loan, SourceWriter } from './source-writer.js'

// A file that equals another machine's, as a restored one does, borrows its bytes. Once it changes, it is stored whole:
// a file's rewinds and compactions reach only the messages of its own events, and no other backup has what it becomes.

type Binding = Ingestion & { intake: Intake; histories: FileHistories }

export async function findLoan(
  binding: Binding,
  sessionId: string,
  file: OpenedFile,
  { format, mode, encoded, shadowed, displaced }: Form,
): Promise<Loan | undefined> {
  const { size, stamp } = file.bytes
  if (encoded || shadowed || displaced || size === 0) return undefined
  const name = posix.basename(withSlashes(file.path))
  for (const source of await binding.histories.pulledSources(sessionId)) {
    const lender = source.detail
    const isAlike = lender.format === format && lender.mode === mode && posix.basename(lender.path) === name
    const isPlain = !lender.borrowed && !lender.text && !lender.shadowed && !lender.displaced
    const isWhole = lender.size === size && lender.next.offset === size && !lender.midLine
    if (!isAlike || !isPlain || !isWhole || isCompressed(file.bytes)) continue
    if (await hasBytesOf(binding, file, source))
      return { lender, hash: originOf(await eventAt(binding.log.db, source.position)).hash, stat: stamp }
  }
  return undefined
}

/** It compares payloads and not hashes, so that a sound file never borrows from a damaged event. */
async function hasBytesOf({ log, histories }: Binding, file: OpenedFile, source: SourceWatermark): Promise<boolean> {
  try {
    for (const extent of await histories.extentsOf(source))
      if (!file.bytes.read(extent.place.offset, extent.length).equals(await bytesOf(log.db, extent))) return false
    return true
  } catch (error) {
    if (codeOf(error) === 'journal_corrupt') return false
    throw error
  }
}

/** Ends the loan of a file that has grown or changed. Lines are read again from the file's start. */
export async function storeBorrowed(
  { log, known, intake }: Binding,
  writer: SourceWriter,
  { path }: OpenedFile,
  form: Form,
  change: Divergence | undefined,
): Promise<void> {
  writer.masks = await MaskedPieces.of(log.db, writer.sessionId)
  if (writer.state?.mode === 'lines') return change ? writer.open(form, START) : writer.reopen(form, false)

  // Other bytes come from the log: in the file, an erased text would not be known again once its line has grown.
  await intake.flush()
  const source = await known.fileAt(path, writer.sessionId)
  const extents = source ? await new FileHistories(log.db).extentsOf(source) : []
  const lastMasked = extents.findLastIndex(({ masked }) => masked)
  writer.reopen(form, false)
  for (const [index, extent] of extents.entries()) {
    const { source, path, generation, next } = writer.state as SourceState
    const [header, bytes] = [defined({ source, path, generation, ...next }), await bytesOf(log.db, extent)]
    writer.add({ type: 'source.stored', header, bytes, masked: extent.masked && true })
    if (index >= lastMasked) await intake.flushIfFull()
  }
  if (change) writer.open(form, change.point)
}
