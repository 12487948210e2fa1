import type { ExpressionBuilder, ExpressionOrFactory, Kysely, SqlBool } from 'kysely'
import type { LogEvent } from './event.js'
import type { Row, Table } from './table.js'

// biome-ignore lint/suspicious/noExplicitAny: tables are named at run time, and their rows are typed by `Table`
export type AnySchema = any
export type Database = Kysely<AnySchema>
export type Conditions = ExpressionBuilder<AnySchema, AnySchema>
export type Condition = ExpressionOrFactory<AnySchema, AnySchema, SqlBool>

/** The rows of one transaction. Changes are held in memory, and written together at its end. */
export interface Rows {
  /** Asks for a row ahead of need, so that one trip to the database brings all that were asked for. */
  want(table: Table, sessionId: string, key: string): void
  get<R extends Row>(table: Table<R>, sessionId: string, key: string): Promise<R | undefined>
  put<R extends Row>(table: Table<R>, row: R): void
  delete(table: Table, sessionId: string, key: string): void
  /** The rows that match, in any session. */
  find<R extends Row>(table: Table<R>, where: Condition): Promise<R[]>
  /** Changes those of a session's rows that match, and says how many did. */
  update<R extends Row>(table: Table<R>, sessionId: string, where: Condition, change: Partial<R>): Promise<number>
  /** Deletes all of a session's rows. */
  clear(table: Table, sessionId: string): Promise<void>
}

/** A read model: its tables, and how an event changes them. It reaches nothing but `rows`. */
export interface Projection {
  name: string
  /** Raise it when the tables or the fold change, and the projection is rebuilt. */
  version: number
  tables: Table[]
  /** Does the part of `fold` that needs no rows, ahead of it and outside the lock. It may be left out, or come late. */
  prepare?(event: LogEvent): void
  /** Names the rows that `fold` will get. */
  want(rows: Rows, event: LogEvent): void
  fold(rows: Rows, event: LogEvent): Promise<void>
}
