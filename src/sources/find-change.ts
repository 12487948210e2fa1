import type { SourceWatermark } from '../../projections/sources.js'
import type { Database } from '../model/projection.js'
import type { ReadPoint } from '../model/reading.js'
import type { DecodedText } from './encodings/decoded-text.js'
import { findDivergence } from './extents.js'
import type { FileHistories } from './file-histories.js'
import type { SourceFile } from './source-file.js'

export const START: ReadPoint = { offset: 0, line: 1 }

export interface OpenedFile {
  path: string
  bytes: SourceFile
  /** Its lines, if it is a transcript that does not hold them as they are. */
  text?: DecodedText
}

/** How much of what is stored a file still has. */
export interface Change {
  /** Of its own bytes. */
  bytes: number
  /** Where to read on from: in its text, if it is encoded. */
  point: ReadPoint
  /** A gzip or an array has other bytes after it only grew, and no line is lost then. */
  losesLines: boolean
}

/** Gives `undefined` if the file starts with all that is stored. */
export async function findChange(
  db: Database,
  histories: FileHistories,
  { bytes, text }: OpenedFile,
  source: SourceWatermark,
): Promise<Change | undefined> {
  const { mode, text: stored } = source.detail
  const inBytes = await findDivergence(db, bytes, await histories.extentsOf(source), mode)
  if (!stored) return inBytes && { bytes: inBytes.offset, point: inBytes, losesLines: mode === 'lines' }
  const inText = text
    ? await findDivergence(db, await text.whole(), await histories.textExtentsOf(source), 'lines')
    : START
  if (!inBytes && !inText) return undefined
  // Within a line over the record limit there is no point to read on from.
  const point = inText ?? (stored.midLine ? START : stored.next)
  return { bytes: inBytes?.offset ?? source.detail.size, point, losesLines: inText !== undefined }
}
