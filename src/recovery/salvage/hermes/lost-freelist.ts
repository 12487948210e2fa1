import type { WorkOptions } from '../../../model/progress.js'
import { POINTER_BYTES } from '../cells.js'
import type { Pages } from '../pages.js'
import { walkPages } from '../walk-pages.js'

/**
 * The free pages of a file whose header, which led to their list, is gone. Hermes deletes without a tombstone, so only
 * this keeps deleted rows, and the old copies of moved ones, from coming back.
 */
export async function lostFreePages(pages: Pages, { signal }: WorkOptions): Promise<Set<number>> {
  if (pages.fileHeader) return new Set()

  const trunks = new Map<number, number[]>()
  for await (const page of walkPages(pages, { signal })) {
    const leaves = page.current && leavesOf(pages.read(page), pages.slots)
    if (leaves) trunks.set(page.number, leaves)
  }
  // A free page keeps its old bytes, so a trunk that another lists is one no more, and its pages may be in use again.
  const listed = new Set([...trunks.values()].flat())
  return new Set([...trunks].flatMap(([trunk, leaves]) => (listed.has(trunk) ? [] : leaves)))
}

/** If a page has the shape of a trunk of the list: the next trunk or 0, a count, and so many different pages. */
function leavesOf(bytes: Buffer, pageCount: number): number[] | undefined {
  const word = (index: number): number => bytes.readUInt32BE(index * POINTER_BYTES)
  // The margin is for a file that was cut short.
  const isPage = (number: number): boolean => number > 1 && number <= pageCount * 2
  const [next, length] = [word(0), word(1)]
  if ((next !== 0 && !isPage(next)) || (2 + length) * POINTER_BYTES > bytes.length) return undefined
  const leaves = Array.from({ length }, (_, index) => word(2 + index))
  return length > 0 && new Set(leaves).size === length && leaves.every(isPage) ? leaves : undefined
}
