import { NEWLINE } from '../../formats/split-records.js'

const [QUOTE, BACKSLASH, COMMA, SPACE, OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] = Buffer.from('"\\, []{}')

export function isJsonArray(start: Buffer): boolean {
  return /^\s*\[\s*[{\]]/.test(start.toString())
}

/** Writes each element on a line of its own, without indentation. An array that gains elements only gains lines. */
export async function* toLines(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let depth = 0
  let inString = false
  let escaped = false
  for await (const chunk of chunks) {
    const lines = Buffer.allocUnsafe(2 * chunk.length)
    let length = 0
    for (const byte of chunk) {
      // No string holds a line break, so one whose quote was lost ends there.
      if (inString && byte !== NEWLINE) {
        inString = escaped || byte !== QUOTE
        escaped = !escaped && byte === BACKSLASH
        lines[length++] = byte
        continue
      }
      inString = byte === QUOTE
      if (depth === 0 ? isBetweenElements(byte) : byte <= (SPACE as number)) continue
      lines[length++] = byte
      if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) depth++
      else if (depth > 0 && (byte === CLOSE_OBJECT || byte === CLOSE_ARRAY) && --depth === 0) lines[length++] = NEWLINE
    }
    yield lines.subarray(0, length)
  }
}

/** The bytes over 127 are a byte order mark's. */
function isBetweenElements(byte: number): boolean {
  return byte <= (SPACE as number) || byte > 127 || byte === COMMA || byte === OPEN_ARRAY || byte === CLOSE_ARRAY
}
