import { constants } from 'node:buffer'
import { type Cell, POINTER_BYTES } from './cells.js'
import type { Page, Pages } from './pages.js'
import { readRecordHeader } from './record.js'

/** An overflow page belongs to one cell, and to stale copies of it. The limit keeps a scan in step with the file's size. */
const MOST_READS = 32

/** Follows the overflow chains of one scan. */
export class Overflow {
  readonly #pages: Pages
  /** Counted apart, so that stale cells cannot use up the reads of a current one. */
  readonly #reads: { current: Uint8Array; stale: Uint8Array }

  constructor(pages: Pages) {
    this.#pages = pages
    this.#reads = { current: new Uint8Array(pages.slots), stale: new Uint8Array(pages.slots) }
  }

  /** Whether a chain has led through a page. */
  holds({ slot }: Page): boolean {
    return Boolean(this.#reads.current[slot] || this.#reads.stale[slot])
  }

  /** A cell's whole record, or `undefined` when its chain breaks off or loops. */
  record(leaf: Page, bytes: Buffer, { start, end, size }: Cell): Buffer | undefined {
    const local = bytes.subarray(start, end)
    if (local.length === size) return local
    // A damaged size would otherwise be believed until the chain ends. A long header may itself overflow.
    if (size > constants.MAX_STRING_LENGTH || (readRecordHeader(local)?.size ?? size) !== size) return undefined

    const reads = this.#reads[leaf.current ? 'current' : 'stale']
    const parts = [local]
    const visited = new Set<number>()
    for (let next = bytes.readUInt32BE(end), missing = size - local.length; missing > 0; ) {
      const page = this.#pages.find(next, leaf)
      if (!page || visited.has(next) || reads[page.slot] === MOST_READS) return undefined
      visited.add(next)
      reads[page.slot] = (reads[page.slot] ?? 0) + 1
      const part = this.#pages.read(page)
      parts.push(part.subarray(POINTER_BYTES))
      missing -= part.length - POINTER_BYTES
      next = part.readUInt32BE(0)
    }
    return Buffer.concat(parts, size)
  }
}
