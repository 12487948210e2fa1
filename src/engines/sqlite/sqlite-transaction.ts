import { type Compilable, sql } from 'kysely'
import type { Database } from '../../model/projection.js'
import {
  type ColumnType,
  columnsOf,
  encodeValue,
  type Row,
  type StoredRow,
  type Table,
  type TextRow,
} from '../../model/table.js'
import { EVENT_COLUMNS, type EventRow, type StreamHead, type Transaction } from '../engine.js'
import type { Connection } from './connection.js'
import { rowMaker } from './row-maker.js'

interface TableSql {
  columns: [string, ColumnType][]
  toRow(values: unknown[]): StoredRow
  get: string
  put: string
  delete: string
}

const SLOT = sql.raw('?')

const text = (query: Compilable): string => query.compile().sql
const slots = (columns: readonly string[]): object => Object.fromEntries(columns.map((column) => [column, SLOT]))

/** The hot path. Kysely compiles each statement once, since compiling it for each row would take most of the time. */
export class SqliteTransaction implements Transaction {
  readonly db: Database
  readonly #connection: Connection
  readonly #tables = new WeakMap<Table, TableSql>()
  readonly #sql: Record<'head' | 'streamHead' | 'insert', string>

  constructor(connection: Connection) {
    this.#connection = connection
    this.db = connection.kysely()
    const events = this.db.selectFrom('events')
    const heads = events.select(['stream', 'sequence', 'hash']).where('stream', '=', SLOT)
    this.#sql = {
      head: text(events.select((eb) => eb.fn.max('position').as('position'))),
      streamHead: text(heads.orderBy('position', 'desc').limit(sql.lit(1))),
      insert: text(this.db.insertInto('events').values(slots(EVENT_COLUMNS))),
    }
  }

  async head(): Promise<{ position: number; now: number }> {
    const { position } = this.#connection.prepare(this.#sql.head).get() as { position: number | null }
    return { position: position ?? 0, now: Date.now() }
  }

  async streamHeads(streams: readonly string[]): Promise<StreamHead[]> {
    const statement = this.#connection.prepare(this.#sql.streamHead)
    return streams.map((stream) => statement.get(stream) as StreamHead).filter(Boolean)
  }

  async getRows(table: Table, keys: readonly Row[]): Promise<StoredRow[]> {
    const { get, toRow } = this.#sqlOf(table)
    const statement = this.#connection.prepare(get).raw()
    return keys
      .map(({ sessionId, key }) => statement.get(sessionId, key) as unknown[])
      .filter(Boolean)
      .map(toRow)
  }

  putRows(table: Table, rows: readonly Row[]): void {
    if (table.textIndex) this.#putTerms(table, rows as TextRow[])
    else this.#putColumns(table, rows)
  }

  deleteRows(table: Table, keys: readonly Row[]): void {
    const statement = this.#connection.prepare(this.#sqlOf(table).delete)
    for (const { sessionId, key } of keys) statement.run(sessionId, key)
  }

  insertEvents(rows: readonly EventRow[]): void {
    const statement = this.#connection.prepare(this.#sql.insert)
    for (const row of rows) statement.run(...EVENT_COLUMNS.map((column) => row[column]))
  }

  #putColumns(table: Table, rows: readonly Row[]): void {
    const { put, columns } = this.#sqlOf(table)
    const statement = this.#connection.prepare(put)
    for (const row of rows) statement.run(...columns.map(([name, type]) => encodeValue(type, row[name as keyof Row])))
  }

  #putTerms({ name }: Table, rows: readonly TextRow[]): void {
    const statement = this.#connection.prepare(text(this.db.insertInto(name).values(slots(['rowid', 'terms']))))
    for (const { key, terms } of rows) statement.run(BigInt(key), terms)
  }

  #sqlOf(table: Table): TableSql {
    const known = this.#tables.get(table)
    if (known) return known
    const columns = columnsOf(table)
    const names = columns.map(([name]) => name)
    const changes = Object.fromEntries(Object.keys(table.columns).map((name) => [name, sql.id('excluded', name)]))
    const insert = this.db.insertInto(table.name).values(slots(names))
    const compiled = {
      columns,
      toRow: rowMaker(names),
      get: text(this.db.selectFrom(table.name).select(names).where('sessionId', '=', SLOT).where('key', '=', SLOT)),
      put: text(insert.onConflict((conflict) => conflict.columns(['sessionId', 'key']).doUpdateSet(changes))),
      delete: text(this.db.deleteFrom(table.name).where('sessionId', '=', SLOT).where('key', '=', SLOT)),
    }
    this.#tables.set(table, compiled)
    return compiled
  }
}
