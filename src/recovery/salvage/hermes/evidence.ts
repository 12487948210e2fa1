import { ensure } from '../../../model/ensure.js'
import { ACTIVE, KINDS, type Kind } from './column-kinds.js'
import type { Row } from './staged-rows.js'

/** All that inference needs to know of a table's rows, in a size that does not grow with their number. */
export class Evidence {
  readonly #rowsByWidth = new Map<number, number>()
  readonly #misfits = new Map<Kind, number[]>()
  readonly #placesWithNull = new Set<number>()
  /** By place, the newest row that has a 1 there. */
  readonly #lastSet: number[] = []

  constructor(rows: Iterable<Row>) {
    for (const { rowid, cells } of rows) {
      this.#rowsByWidth.set(cells.length, (this.#rowsByWidth.get(cells.length) ?? 0) + 1)
      for (const [place, cell] of cells.entries()) {
        if (cell === null) this.#placesWithNull.add(place)
        if (cell === 1) this.#lastSet[place] = Math.max(rowid, this.#lastSet[place] ?? 0)
      }
      for (const kind of KINDS) {
        const counts = ensure(this.#misfits, kind, () => [])
        for (const [place, cell] of cells.entries()) counts[place] = (counts[place] ?? 0) + (kind.fits(cell) ? 0 : 1)
      }
    }
  }

  get widest(): number {
    return Math.max(0, ...this.#rowsByWidth.keys())
  }

  /** How many rows have a width strictly between two. */
  rowsBetween(narrow: number, wide = Number.POSITIVE_INFINITY): number {
    return [...this.#rowsByWidth].reduce((sum, [width, rows]) => (width > narrow && width < wide ? sum + rows : sum), 0)
  }

  hasNull(place: number): boolean {
    return this.#placesWithNull.has(place)
  }

  /** Whether another place that holds only flags was set in a newer row than this one. */
  isOutlived(place: number): boolean {
    const own = this.#lastSet[place] ?? 0
    return this.#lastSet.some((rowid, other) => rowid > own && this.misfits(ACTIVE, other) === 0)
  }

  /** How many rows have a cell at a place that a column of some kind would not hold. */
  misfits(kind: Kind, place: number): number {
    return this.#misfits.get(kind)?.[place] ?? 0
  }
}
