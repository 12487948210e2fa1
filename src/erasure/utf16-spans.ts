import type { Span } from '../model/mask.js'
import type { ByteOrder } from '../sources/stores/files/decoded-text.js'

export const sizeInUtf16 = (utf8: Buffer): number => 2 * utf8.toString().length

/** Where spans of a text in UTF-8 are in the same text in UTF-16, with fills to match. Sorted spans take one pass. */
export function spansInUtf16(utf8: Buffer, spans: readonly Span[], order: ByteOrder): Span[] {
  let [last, wide] = [0, 0]
  const widened = (offset: number): number => {
    wide += offset < last ? -sizeInUtf16(utf8.subarray(offset, last)) : sizeInUtf16(utf8.subarray(last, offset))
    last = offset
    return wide
  }
  return spans.map(([start, end, fill = '*']) => [
    widened(start),
    widened(end),
    order === 'utf-16le' ? `${fill}\0` : `\0${fill}`,
  ])
}
