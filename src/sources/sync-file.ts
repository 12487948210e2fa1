import { throwIfAborted } from '../model/journal-error.js'
import { type Binding, bindFile } from './bind-file.js'
import { cutPiece } from './cut-tail.js'
import type { Found } from './scan.js'
import type { SourceFile } from './source-file.js'

export interface FileSync extends Binding {
  signal: AbortSignal
  onOffset(offset: number): void
}

/** Journals what one file has gained or changed. Gives its session, or `undefined` for a file that is not a source. */
export async function syncFile(sync: FileSync, found: Found, file: SourceFile): Promise<string | undefined> {
  const writer = await bindFile(sync, found, file)
  if (!writer?.state) return writer?.sessionId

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
