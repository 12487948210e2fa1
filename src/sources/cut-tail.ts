import type { InText, SourceState } from '../../projections/sources.js'
import { linesOf, SliceReader } from '../formats/slice-reader.js'
import { NEWLINE } from '../formats/split-records.js'
import type { ChunkHeader, FilePlace, SliceHeader } from '../model/event.js'
import { defined } from '../model/json.js'
import { SLICE_BYTES, SLICE_RECORDS } from '../model/limits.js'
import type { DecodedSlice } from '../model/reading.js'
import type { SourceFile } from './source-file.js'

/** From this size on, a slice ends before a human turn. Smaller slices compress badly. */
const SLICE_TARGET_BYTES = 128 * 1024

export type Piece =
  | { type: 'messages.appended'; header: SliceHeader; bytes: Buffer; decoded: DecodedSlice }
  | { type: 'source.stored'; header: ChunkHeader; bytes: Buffer; decoded?: undefined }

/** The next piece of a file's tail. It depends only on the bytes and the state, so a kill never changes the cuts. */
export function cutPiece(file: SourceFile, known: SourceState, recordBytes: number): Piece {
  const { source, path, generation, next } = known
  const place: FilePlace & InText = defined({ source, path, generation, ...next, inText: file.isDecoded || undefined })
  const window = file.read(next.offset, SLICE_BYTES)
  if (known.mode === 'bytes') return { type: 'source.stored', header: place, bytes: window }

  const firstLine = known.midLine ? undefined : lengthOfFirstLine(file, window, next.offset, recordBytes)
  if (firstLine === undefined) {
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
  const bytes = firstLine > window.length ? file.read(next.offset, firstLine) : window
  const reader = new SliceReader(header)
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
