import { asRead, type SourceState } from '../../projections/sources.js'
import { breathe } from '../log/breathe.js'
import { throwIfAborted } from '../model/journal-error.js'
import { fullPath } from '../model/source.js'
import { bindFile, formOf } from './bind-file.js'
import type { Binding } from './binding.js'
import { cutPiece } from './cut-tail.js'
import { isEncoded } from './encodings/decode.js'
import { DecodedText } from './encodings/decoded-text.js'
import { claimSideFile } from './layouts/layouts.js'
import type { Found } from './scan.js'
import type { SourceFile } from './source-file.js'
import type { SourceWriter } from './source-writer.js'

export interface FileSync extends Binding {
  signal: AbortSignal
  onOffset(offset: number): void
}

/** Journals what one file has gained or changed. Gives its session, or `undefined` for a file that is not a source. */
export async function syncFile(sync: FileSync, found: Found, bytes: SourceFile): Promise<string | undefined> {
  const { limits } = sync.log
  const path = fullPath(found.location)
  const kind = found.known ? formOf(found.known.detail) : (found.claim ?? claimSideFile(path, limits))
  const text =
    kind?.mode !== 'bytes' && isEncoded(bytes) ? await DecodedText.open(bytes, limits, sync.signal) : undefined
  try {
    const writer = await bindFile(sync, found, { path, bytes, text })
    if (!writer?.state) return writer?.sessionId
    if (text && writer.state.text) await storeTail(sync, writer, await text.whole())
    if (text?.fault) sync.warn({ kind: 'unreadable', message: `${text.fault} Its bytes are kept.` })
    const stamp = writer.isUnverified ? undefined : bytes.stamp
    await storeTail(sync, writer, bytes, stamp)
    if (stamp && writer.state.size === bytes.size && writer.state.stat !== stamp) writer.confirm(stamp)
    return writer.sessionId
  } finally {
    await text?.close()
  }
}

/** The piece that reaches the end gets the stamp. */
async function storeTail(sync: FileSync, writer: SourceWriter, file: SourceFile, stamp?: string): Promise<void> {
  const stored = (): SourceState =>
    file.isDecoded ? asRead(writer.state as SourceState) : (writer.state as SourceState)
  while (stored().size < file.size && !sync.intake.contested.has(writer.sessionId)) {
    throwIfAborted(sync.signal)
    const { size, next, mode, midLine } = stored()
    const piece = cutPiece(file, stored(), sync.log.limits.recordBytes)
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
    writer.add(piece, end === file.size ? stamp : undefined)
    if (!file.isDecoded) sync.onOffset(end)
    await sync.intake.flushIfFull()
    await breathe()
  }
}
