import { constants } from 'node:buffer'
import type { WorkOptions } from '../../model/progress.js'
import type { DamagedCopy } from './damaged-copy.js'
import { type Page, type Pages, walkPages } from './pages.js'
import {
  type Cell,
  carveCells,
  decodeRecord,
  isSound,
  POINTER_BYTES,
  readRecordHeader,
  tableCells,
  type Value,
} from './record.js'
import type { Standing } from './wal-history.js'

/** A row of some table. SQLite keeps no checksum, so its values may be damaged. */
export interface ScannedRecord {
  rowid: number
  /** A column that is the rowid holds `null`. */
  cells: Value[]
  page: number
  /** False for a version of a page that a later commit replaced, or that no commit completed. */
  current: boolean
  /** Whether its page is known to be on the freelist. */
  free: boolean
  standing: Standing
  /** The index of the WAL frame that holds it, if one does. */
  frame?: number
}

interface ScanOptions extends WorkOptions {
  /** Also finds the records that begin with one of these lists of serial types where no page header points at them. */
  carve?: readonly Buffer[]
}

/** Each cell of each version of each table leaf. It needs no schema, no file header and no interior page. */
export async function* scanRecords({ pages }: DamagedCopy, options: ScanOptions = {}): AsyncGenerator<ScannedRecord> {
  const { carve, signal } = options
  const free = freePages(pages)
  const overflow = new Overflow(pages)

  function* decode(page: Page, bytes: Buffer, found: Cell[]): Generator<ScannedRecord> {
    const { number, current, standing, frame } = page
    for (const cell of found) {
      const record = overflow.record(page, bytes, cell)
      const cells = record && decodeRecord(record)
      if (!cells) continue
      yield { rowid: cell.rowid, cells, page: number, current, free: free.has(number), standing, frame: frame?.index }
    }
  }

  for await (const page of walkPages(pages, options)) {
    const bytes = pages.read(page)
    yield* decode(page, bytes, tableCells(bytes, page.number))
  }
  if (!carve) return
  for await (const page of walkPages(pages, { signal })) {
    // What looks like a record there is only a row's content, such as a stored copy of another database.
    if (overflow.holds(page)) continue
    const bytes = pages.read(page)
    const sound = tableCells(bytes, page.number).filter((cell) => isSound(bytes, cell))
    const strays = carve
      .flatMap((firstTypes) => carveCells(bytes, firstTypes))
      .filter(({ start }) => !sound.some((cell) => cell.start <= start && start < cell.end))
    yield* decode(page, bytes, strays)
  }
}

/** The pages on the freelist, as far as it can be followed. Without a file header that is none. */
function freePages(pages: Pages): Set<number> {
  const free = new Set<number>()
  let trunk = pages.find(pages.fileHeader?.firstFreelistPage ?? 0)
  while (trunk && !free.has(trunk.number)) {
    const bytes = pages.read(trunk)
    const end = (2 + bytes.readUInt32BE(POINTER_BYTES)) * POINTER_BYTES
    if (end > bytes.length) break
    free.add(trunk.number)
    for (let at = 2 * POINTER_BYTES; at < end; at += POINTER_BYTES) {
      const leaf = bytes.readUInt32BE(at)
      if (pages.find(leaf)) free.add(leaf)
    }
    trunk = pages.find(bytes.readUInt32BE(0))
  }
  return free
}

/** An overflow page belongs to one cell, and to stale copies of it. The limit keeps a scan in step with the file's size. */
const MOST_READS = 32

/** Follows the overflow chains of one scan. */
class Overflow {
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
