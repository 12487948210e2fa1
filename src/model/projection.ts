import type { Expression, ExpressionBuilder, Kysely, SqlBool } from 'kysely'
import type { LogEvent } from './event.js'
import { storable } from './ids.js'
import type { Formats } from './reading.js'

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

/** The fields that journals store under an older name. */
export const STORED_NAMES = { firstSeenAt: 'born', newestSendableAt: 'lastBorn', otherRevisions: 'spares' } as const

type StoredName<Field> = Field extends keyof typeof STORED_NAMES ? (typeof STORED_NAMES)[Field] : Field
type StoredValue<Value> = Value extends boolean ? number : Value extends string | number | null ? Value : string

/** A row of a known table as a database holds it. */
export type Stored<R> = { [Field in keyof R as StoredName<Field>]: StoredValue<R[Field]> }

/** A table that is derived from the log. Engines create it from this description. */
export interface Table<R extends Row = Row> {
  name: string
  columns: Record<Exclude<keyof R, keyof Row>, ColumnType>
  /** The fields whose columns have other names. */
  storedAs?: Record<string, string>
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

export type Column = [name: string, type: ColumnType, field: string]

export function columnsOf({ columns, storedAs }: Table): Column[] {
  const types = Object.entries<ColumnType>({ sessionId: 'text', key: 'text', ...columns })
  return types.map(([field, type]) => [storedAs?.[field] ?? field, type, field])
}

export function encodeValue(type: ColumnType, value: unknown): unknown {
  if (value === undefined || value === null) return null
  if (type === 'json') return JSON.stringify(value)
  if (type === 'boolean') return value ? 1 : 0
  return type === 'text' ? storable(value as string) : value
}

/** Decodes in place. */
export function decodeRow<R extends Row>(table: Table<R>, row: object): R {
  const stored = row as StoredRow
  for (const field in table.storedAs) stored[field] = stored[table.storedAs[field] as string]
  for (const name in table.columns) {
    const type = table.columns[name as keyof Table<R>['columns']]
    const value = stored[name]
    if (value === null || value === undefined) continue
    if (type === 'json') stored[name] = JSON.parse(value as string)
    else if (type === 'boolean') stored[name] = value === 1
  }
  return stored as R
}

/** The tables that every journal has. The module that describes a table adds it here. */
export interface Tables {
  journal: { id: string; version: number }
}

export type Database = Kysely<Tables>
export type Conditions<R> = ExpressionBuilder<{ row: Stored<R> }, 'row'>
export type Condition<R> = (eb: Conditions<R>) => Expression<SqlBool>

// biome-ignore lint/suspicious/noExplicitAny: only for tables that are named at run time
export type AnySchema = any

/** For a table whose name is not known beforehand: a shadow, an application's own, or the database's catalogue. */
export function untyped(db: Database): Kysely<AnySchema> {
  return db
}

/** The rows of one transaction. Changes are held in memory, and written together at its end. */
export interface Rows {
  /** Asks for a row ahead of need, so that one trip to the database brings all that were asked for. */
  want(table: Table, sessionId: string, key: string): void
  get<R extends Row>(table: Table<R>, sessionId: string, key: string): Promise<R | undefined>
  put<R extends Row>(table: Table<R>, row: R): void
  delete(table: Table, sessionId: string, key: string): void
  /** The rows that match, in any session. */
  find<R extends Row>(table: Table<R>, where: Condition<R>): Promise<R[]>
  /** Changes those of a session's rows that match, and says how many did. */
  update<R extends Row>(table: Table<R>, sessionId: string, where: Condition<R>, change: Partial<R>): Promise<number>
  /** Deletes all of a session's rows. */
  clear(table: Table, sessionId: string): Promise<void>
}

/** A read model: its tables, and how an event changes them. It reaches nothing but `rows`. */
export interface Projection {
  name: string
  /** Raise it when the tables or the fold change, and the projection is rebuilt. */
  version: number
  /** For one that is made of parts, the versions of those that are above 1. */
  raisedParts?: Record<string, number>
  /** When a reader's version is raised, the sessions that hold its records are folded again. */
  followsReaders?: true
  tables: Table[]
  /** Does the part of `fold` that needs no rows, ahead of it and outside the lock. It may be left out, or come late. */
  prepare?(event: LogEvent): void
  /** Names the rows that `fold` will get. */
  want(rows: Rows, event: LogEvent): void
  fold(rows: Rows, event: LogEvent, formats: Formats): Promise<void>
}

/** The versions that are above 1, by name. Nothing if there are none. */
export function raisedAmong(all: readonly { name: string; version?: number }[]): Record<string, number> | undefined {
  const raised = all.flatMap(({ name, version = 1 }) => (version > 1 ? [[name, version] as const] : []))
  return raised.length > 0 ? Object.fromEntries(raised) : undefined
}

/** How many times these versions were raised, added up. */
export function raisesIn(raised: Record<string, number> = {}): number {
  return Object.values(raised).reduce((sum, version) => sum + version - 1, 0)
}
