import type { Database } from '../../model/projection.js'
import { encodeValue, type Row, type StoredRow, type Table } from '../../model/table.js'
import { EVENT_COLUMNS, type EventRow, type StreamHead, type Transaction } from '../engine.js'
import { postgresBuilder } from './language.js'
import { prepared, type Reply, type Statement } from './pipeline.js'
import type { RowStatements } from './row-statements.js'

const COMMIT = prepared('commit')
/** Gives a commit something to flush, so that it waits until all before it is on the synchronous standby. */
const FLUSH = prepared("select pg_logical_emit_message(true, 'session-journal', '')")

const keysOf = (rows: readonly Row[]): string => JSON.stringify(rows.map(({ sessionId, key }) => ({ sessionId, key })))

/** Holds statements back until an answer is needed. An append then takes two trips: lock and load, write and commit. */
export class PostgresTransaction implements Transaction {
  /** What shows, after a lost connection, whether the commit went through. */
  lastEvent: EventRow | undefined
  readonly #statements: RowStatements
  readonly #send: (statements: Statement[]) => Promise<Reply[]>
  #waiting: Statement[]
  #trip: Promise<Reply[]> | undefined
  #db: Database | undefined

  constructor(
    statements: RowStatements,
    opening: readonly Statement[],
    send: (statements: Statement[]) => Promise<Reply[]>,
  ) {
    this.#statements = statements
    this.#waiting = [...opening]
    this.#send = send
  }

  get db(): Database {
    this.#db ??= postgresBuilder((statement) => this.#ask(statement))
    return this.#db
  }

  async head(): Promise<{ position: number; now: number }> {
    return (await this.#ask(this.#statements.head)).rows[0] as { position: number; now: number }
  }

  async streamHeads(streams: readonly string[]): Promise<StreamHead[]> {
    const { rows } = await this.#ask({ ...this.#statements.streamHeads, parameters: [JSON.stringify(streams)] })
    return rows as unknown as StreamHead[]
  }

  async getRows(table: Table, keys: readonly Row[]): Promise<StoredRow[]> {
    return (await this.#ask({ ...this.#statements.of(table).get, parameters: [keysOf(keys)] })).rows
  }

  putRows(table: Table, rows: readonly Row[]): void {
    const { put, columns } = this.#statements.of(table)
    const encoded = rows.map((row) => {
      const stored: StoredRow = {}
      for (const [name, type] of columns) stored[name] = encodeValue(type, row[name as keyof Row])
      return stored
    })
    this.#waiting.push({ ...put, parameters: [JSON.stringify(encoded)] })
  }

  deleteRows(table: Table, keys: readonly Row[]): void {
    this.#waiting.push({ ...this.#statements.of(table).delete, parameters: [keysOf(keys)] })
  }

  insertEvents(rows: readonly EventRow[]): void {
    for (const row of rows)
      this.#waiting.push({ ...this.#statements.insertEvent, parameters: EVENT_COLUMNS.map((column) => row[column]) })
    this.lastEvent = rows.at(-1) ?? this.lastEvent
  }

  async commit(): Promise<void> {
    // Calling a record a duplicate acknowledges it too, and the commit that stored it may never have reached the standby.
    if (!this.lastEvent) this.#waiting.push(FLUSH)
    await this.#ask(COMMIT)
  }

  async #ask(statement: Statement): Promise<Reply> {
    const index = this.#waiting.push(statement) - 1
    // Reads that start together leave together.
    this.#trip ??= Promise.resolve().then(() => {
      this.#trip = undefined
      return this.#send(this.#waiting.splice(0))
    })
    return (await this.#trip)[index] as Reply
  }
}
