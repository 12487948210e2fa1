import { storable } from './ids.js'

export type ColumnType = 'text' | 'integer' | 'real' | 'boolean' | 'json'

/** Every row belongs to a session, so that purge can reach it. The journal's own rows have `''`. */
export interface Row {
  sessionId: string
  key: string
}

export interface Index {
  columns: string[]
  /** Leaves out the rows whose first column is null, so that writing those touches one page less. */
  sparse?: boolean
}

/** A table that is derived from the log. Engines create it from this description. */
export interface Table<R extends Row = Row> {
  name: string
  columns: Record<Exclude<keyof R, keyof Row>, ColumnType>
  /** Stores a session's rows in the order of this column, for reading them in that order. Such a read must say that it is not null. */
  clusterBy?: string
  indexes?: Index[]
  /** Its rows are `TextRow`s, which a fold only puts, each once. They can be found by their terms, but not read. */
  textIndex?: true
}

/** A row of a text index. Its key is a whole number, which is its `rowid`. Its session is not stored. */
export interface TextRow extends Row {
  /** Separated by spaces. */
  terms: string
}

/** A row as a database holds it. */
export type StoredRow = Record<string, unknown>

export function columnsOf(table: Table): [name: string, type: ColumnType][] {
  return [['sessionId', 'text'], ['key', 'text'], ...Object.entries<ColumnType>(table.columns)]
}

export function encodeValue(type: ColumnType, value: unknown): unknown {
  if (value === undefined || value === null) return null
  if (type === 'json') return JSON.stringify(value)
  if (type === 'boolean') return value ? 1 : 0
  return type === 'text' ? storable(value as string) : value
}

/** Decodes in place. */
export function decodeRow<R extends Row>(table: Table<R>, stored: StoredRow): R {
  for (const name in table.columns) {
    const type = table.columns[name as keyof Table<R>['columns']]
    const value = stored[name]
    if (value === null || value === undefined) continue
    if (type === 'json') stored[name] = JSON.parse(value as string)
    else if (type === 'boolean') stored[name] = value === 1
  }
  return stored as R
}
