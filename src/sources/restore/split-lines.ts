import { linesOf } from '../../formats/slice-reader.js'
import { NEWLINE } from '../../formats/split-records.js'

/** Each line with its line break, however the content is cut. One that is too long to hold comes as `undefined`. */
export async function* splitLines(
  content: AsyncIterable<Buffer>,
  longestLine: number = Number.POSITIVE_INFINITY,
): AsyncGenerator<Buffer | undefined> {
  let pieces: Buffer[] = []
  let length = 0
  const takeLine = (): Buffer | undefined => {
    const line = length > longestLine ? undefined : Buffer.concat(pieces)
    pieces = []
    length = 0
    return line
  }
  for await (const bytes of content) {
    for (const piece of linesOf(bytes)) {
      length += piece.length
      if (length <= longestLine) pieces.push(piece)
      if (piece.at(-1) === NEWLINE) yield takeLine()
    }
  }
  if (length > 0) yield takeLine()
}
