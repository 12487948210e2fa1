import { setImmediate as yieldToEventLoop } from 'node:timers/promises'
import type { SourceWatermark } from '../../../../projections/sources.js'
import { decodeLines } from '../../../formats/slice-reader.js'
import { NEWLINE } from '../../../formats/split-records.js'
import { eventAt, type LogReader } from '../../../log/event-queries.js'
import { openEnvelope, sha256, unpack } from '../../../log/event-row.js'
import type { SourceMode } from '../../../model/event.js'
import type { Database } from '../../../model/projection.js'
import type { ReadPoint } from '../../../model/reading.js'
import type { DecodedText } from './decoded-text.js'
import { bytesOf, type Extent, extentOf, type FileHistories, holdsFileBytes } from './file-histories.js'
import { firstChange } from './masked-extent.js'
import { SourceFile } from './source-file.js'

// How a file on the disk stands to what the journal holds of it.

const EXTENTS_BETWEEN_YIELDS = 32

export const START: ReadPoint = { offset: 0, line: 1 }

export interface OpenedFile {
  path: string
  bytes: SourceFile
  /** Its lines, if it is a transcript that does not hold them as they are. */
  text?: DecodedText
}

/** How much of what is stored a file still has. */
export interface Divergence {
  /** Of its own bytes. */
  bytes: number
  /** Where to read on from: in its text, if it is encoded. */
  point: ReadPoint
  /** A gzip or an array has other bytes after it only grew, and no line is lost then. */
  losesLines: boolean
}

/** Gives `undefined` if the file starts with all that is stored. */
export async function findChange(
  reader: LogReader,
  histories: FileHistories,
  { bytes, text }: OpenedFile,
  source: SourceWatermark,
): Promise<Divergence | undefined> {
  const { mode, text: stored } = source.detail
  const inBytes = await findDivergence(reader, bytes, await histories.extentsOf(source), mode)
  if (!stored) return inBytes && { bytes: inBytes.offset, point: inBytes, losesLines: mode === 'lines' }
  const inText = text
    ? await findDivergence(reader, await text.whole(), await histories.textExtentsOf(source), 'lines')
    : START
  if (!inBytes && !inText) return undefined
  // Within a line over the record limit there is no point to read on from.
  const point = inText ?? (stored.midLine ? START : stored.next)
  return { bytes: inBytes?.offset ?? source.detail.size, point, losesLines: inText !== undefined }
}

/** Whether a file still has the last slice that was stored of it. That takes one event, and no scan of the stream. */
export async function hasLastSlice(
  db: Database,
  file: SourceFile,
  { position, detail }: SourceWatermark,
): Promise<boolean> {
  const last = await eventAt(db, position)
  if (!holdsFileBytes(openEnvelope(last).type) || file.size < detail.size) return false
  const extent = extentOf(last)
  const found = file.read(extent.place.offset, extent.size)
  if (sha256(found) === extent.payloadHash) return true
  return extent.masked !== undefined && (await firstChange(db, extent, unpack(last), found)) < 0
}

/** Where a file first differs from what is stored, as a point to read on from. `undefined` if it starts with all of it. */
export async function findDivergence(
  reader: LogReader,
  file: SourceFile,
  extents: readonly Extent[],
  mode: SourceMode,
): Promise<ReadPoint | undefined> {
  for (const [index, extent] of extents.entries()) {
    if (index % EXTENTS_BETWEEN_YIELDS === EXTENTS_BETWEEN_YIELDS - 1) await yieldToEventLoop()
    const { place, size, length, payloadHash } = extent
    if (sha256(file.read(place.offset, size)) === payloadHash) continue
    const stored = await bytesOf(reader.db, extent)
    const same = await firstChange(reader.db, extent, stored, file.read(place.offset, length))
    if (same < 0) continue
    if (mode === 'bytes') return { offset: place.offset + same, line: place.line }
    if ('format' in place) {
      const wholeLines = stored.subarray(0, stored.subarray(0, same).lastIndexOf(NEWLINE) + 1)
      return decodeLines(place, wholeLines, reader.formats).next
    }
    // Inside a line that is over the record limit: back to its first chunk.
    const { offset, line, state } = (extents.find((other) => other.place.line === place.line) ?? extent).place
    return { offset, line, state }
  }
  return undefined
}

export async function holdsExactly(path: string, content: AsyncIterable<Buffer>): Promise<boolean> {
  return (await bytesAfter(path, content)) === 0
}

/** How many bytes a file has after this content, or `undefined` if it does not start with it. */
export function bytesAfter(path: string, content: AsyncIterable<Buffer>): Promise<number | undefined> {
  return SourceFile.use(path, async (file) => {
    let offset = 0
    for await (const bytes of content) {
      if (!file.read(offset, bytes.length).equals(bytes)) return undefined
      offset += bytes.length
    }
    return file.size - offset
  })
}

/** Whether a file starts with all that a source holds. Inodes are reused, so an equal one proves no move without this. */
export async function continues(
  reader: LogReader,
  histories: FileHistories,
  file: SourceFile,
  source: SourceWatermark,
): Promise<boolean> {
  return source.detail.size > 0 && !(await findDivergence(reader, file, await histories.extentsOf(source), 'bytes'))
}
