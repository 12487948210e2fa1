import type { WorkOptions } from '../../model/progress.js'
import { type Cell, carveCells, isSound, tableCells } from './cells.js'
import type { DamagedCopy } from './damaged-copy.js'
import { freePages } from './freelist.js'
import { Overflow } from './overflow.js'
import type { Page } from './pages.js'
import { decodeRecord, type Value } from './record.js'
import type { Standing } from './wal-history.js'
import { walkPages } from './walk-pages.js'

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

export interface ScanOptions extends WorkOptions {
  /** Also finds the records that begin with these serial types where no page header points at them. */
  carve?: Buffer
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
    const strays = carveCells(bytes, carve).filter(
      ({ start }) => !sound.some((cell) => cell.start <= start && start < cell.end),
    )
    yield* decode(page, bytes, strays)
  }
}
