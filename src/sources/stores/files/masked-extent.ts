import { linesOf } from '../../../formats/slice-reader.js'
import { NEWLINE } from '../../../formats/split-records.js'
import { MaskedPieces } from '../../../log/masked-pieces.js'
import type { Database } from '../../../model/projection.js'

export const MASK = 0x2a
const SPACE = 0x20
/** Four masks in a row, in UTF-8 or UTF-16. */
const HAS_MASK = /(\*\0?){4}/

/** Marks an event that has masks. Its file may still have the erased text in their places. */
export interface Masked {
  sessionId: string
  /** It was masked on its way in, so no erasure has seen its lines as they are cut here. */
  atSync: boolean
}

/**
 * The first byte in which a file differs from the bytes that stand of an event, other than by an erased text. -1 if there
 * is none. A `*` is no wildcard: the file may have a new key in its place, or have had a `*` of its own there.
 */
export async function firstChange(
  db: Database,
  { size, masked }: { size: number; masked?: Masked },
  stored: Buffer,
  found: Buffer,
): Promise<number> {
  if (found.equals(stored)) return -1
  if (!masked) return stored.findIndex((byte, at) => byte !== found[at])
  const pieces = await MaskedPieces.of(db, masked.sessionId)
  let start = 0
  for (const line of linesOf(stored)) {
    const theirs = found.subarray(start, start + line.length)
    if (!line.equals(theirs)) {
      const mayBeCut = line.at(-1) !== NEWLINE && (masked.atSync || stored.length < size)
      // No digest is known of a part of a line, nor of one in which only some erasures were made.
      const hasNoDigest = mayBeCut || (masked.atSync && start === 0) || HAS_MASK.test(theirs.toString('latin1'))
      const again = await pieces.maskAgain(theirs, { isRevision: true })
      const change = line.findIndex(
        (byte, at) => byte !== theirs[at] && byte !== again[at] && !(hasNoDigest && mayBeMaskAt(line, theirs, at)),
      )
      if (change >= 0) return start + change
    }
    start += line.length
  }
  return -1
}

function mayBeMaskAt(stored: Buffer, found: Buffer, at: number): boolean {
  if (at >= found.length) return false
  // In UTF-16 each mask has a zero beside it.
  if (stored[at] === 0) return stored[at - 1] === MASK || stored[at + 1] === MASK
  return stored[at] === MASK || isMaskedNumber(stored, found, at)
}

/** In JSON, a number is masked as a 0 and spaces. */
function isMaskedNumber(stored: Buffer, found: Buffer, at: number): boolean {
  let [start, end] = [at, at + 1]
  while (stored[start] === SPACE) start--
  while (stored[end] === SPACE) end++
  return (
    stored.toString('latin1', start, start + 2) === '0 ' &&
    /^[\d.eE+-]{2,} *$/.test(found.toString('latin1', start, end))
  )
}
