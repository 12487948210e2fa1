import { isDeepStrictEqual } from 'node:util'
import type { JsonObject } from '../../../model/json.js'
import { type Column, type TableName, toJsonRow } from '../../../sources/documents/hermes-rows.js'
import type { Value } from '../record.js'
import { HISTORIES } from './column-history.js'
import { columnNamed } from './column-kinds.js'
import { Evidence } from './evidence.js'
import { certainPlaces, inferPlaces, type Places } from './infer-places.js'
import type { Row, StagedRows } from './staged-rows.js'

/** Names the cells of one table's rows, and remembers what it could not name. */
export class TableReader {
  readonly columns: Column[]
  readonly #table: TableName
  readonly #places: Places
  readonly #unset = new Set<string>()
  readonly #width: number
  #hasUnknownCells = false

  constructor(table: TableName, staged: StagedRows) {
    const history = HISTORIES[table]
    const declared = staged.declaredColumns(table)
    this.#table = table
    if (declared) {
      this.#places = new Map(declared.map(({ name }, place) => [name, new Set([place])]))
      this.columns = declared
    } else {
      const evidence = new Evidence(staged.allOf(table))
      this.#places = inferPlaces(history, evidence) ?? certainPlaces(history, evidence)
      this.columns = [...new Set([...history[0], ...this.#places.keys()])]
        .map(columnNamed)
        .map((column) => (isRowid(table, column) ? { ...column, type: 'integer' } : column))
    }
    this.#width = this.#places.size
  }

  read({ rowid, cells }: Row): JsonObject {
    if (cells.length > this.#width) this.#hasUnknownCells = true
    const cellOf = (column: Column): Value => (isRowid(this.#table, column) ? rowid : this.#agreedCell(column, cells))
    return toJsonRow(Object.fromEntries(this.columns.map((column) => [column.name, cellOf(column)])))
  }

  /** About the rows that were read so far. */
  warnings(): string[] {
    const subject = `Some rows of Hermes' table ${this.#table}`
    const unset = [...this.#unset].join(', ')
    const known = [...this.#places.keys()].join(', ')
    return [
      ...(unset ? [`${subject} fit several layouts. Where those disagree, these are left unset: ${unset}.`] : []),
      ...(this.#hasUnknownCells
        ? [`${subject} have cells that no known layout names. Only these were read: ${known}.`]
        : []),
    ]
  }

  #agreedCell(column: Column, cells: readonly Value[]): Value {
    const cellAt = (place: number): Value => (place < cells.length ? (cells[place] as Value) : defaultOf(column))
    const [cell = null, ...others] = Array.from(this.#places.get(column.name) ?? [], cellAt)
    if (others.every((other) => isDeepStrictEqual(other, cell))) return cell
    this.#unset.add(column.name)
    return null
  }
}

/** Its cell is NULL, and its value is the record's key. */
function isRowid(table: TableName, { name }: Column): boolean {
  return table === 'messages' && name === 'id'
}

function defaultOf({ dflt_value: literal }: Column): Value {
  if (literal?.startsWith("'")) return literal.slice(1, -1).replaceAll("''", "'")
  return literal && Number.isFinite(Number(literal)) ? Number(literal) : null
}
