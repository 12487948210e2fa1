import { setTimeout as sleep } from 'node:timers/promises'
import Sqlite from 'better-sqlite3'
import { type CompiledQuery, type QueryResult, SqliteAdapter, SqliteQueryCompiler } from 'kysely'
import { codeOf, JournalError } from '../../model/journal-error.js'
import type { Database } from '../../model/projection.js'
import { queryBuilder } from '../query-builder.js'
import { sqliteError } from './sqlite-error.js'

const SQLITE = { createAdapter: () => new SqliteAdapter(), createQueryCompiler: () => new SqliteQueryCompiler() }
const CACHED_STATEMENTS = 256
const LONGEST_PAUSE_MS = 8

/** One handle on a database file, with its prepared statements. */
export class Connection {
  readonly #handle: Sqlite.Database
  readonly #statements = new Map<string, Sqlite.Statement>()
  readonly #path: string
  readonly #lockWaitMs: number

  constructor(path: string, readonly: boolean, lockWaitMs: number) {
    // SQLite's own wait blocks the thread, and with it a holder of the lock in this same process.
    this.#handle = new Sqlite(path, { readonly, timeout: 0, fileMustExist: path !== ':memory:' })
    this.#path = path
    this.#lockWaitMs = lockWaitMs
  }

  get inTransaction(): boolean {
    return this.#handle.inTransaction
  }

  prepare(sql: string): Sqlite.Statement {
    let statement = this.#statements.get(sql)
    if (!statement) {
      if (this.#statements.size >= CACHED_STATEMENTS) this.#statements.clear()
      statement = this.#handle.prepare(sql)
      this.#statements.set(sql, statement)
    }
    return statement
  }

  /** Tries until no other process is in the way, without blocking this one. */
  async whenFree<T>(attempt: () => T): Promise<T> {
    const deadline = performance.now() + this.#lockWaitMs
    for (let attempts = 1; ; attempts++) {
      try {
        return attempt()
      } catch (error) {
        const busy = /^SQLITE_(BUSY|PROTOCOL|READONLY_RECOVERY)/.test(codeOf(error) ?? '')
        if (!busy || performance.now() > deadline) throw sqliteError(error, this.#path)
        await sleep(Math.random() * Math.min(attempts, LONGEST_PAUSE_MS))
      }
    }
  }

  pragma<T>(text: string): Promise<T> {
    return this.whenFree(() => this.#handle.pragma(text, { simple: !text.startsWith('wal_checkpoint') }) as T)
  }

  /** A query builder on this connection. `gate` decides when each query may run. */
  kysely(gate: <T>(query: () => Promise<T>) => Promise<T> = (query) => query()): Database {
    return queryBuilder(SQLITE, (query) => gate(() => this.whenFree(() => this.#execute(query))))
  }

  close(): void {
    this.#handle.close()
  }

  #execute<R>({ sql, parameters }: CompiledQuery): QueryResult<R> {
    if (!this.#handle.open) throw new JournalError('journal_closed', 'The journal is closed. Open it again.')
    const statement = this.prepare(sql)
    if (statement.reader) return { rows: statement.all(parameters) as R[] }
    return { rows: [], numAffectedRows: BigInt(statement.run(parameters).changes) }
  }
}
