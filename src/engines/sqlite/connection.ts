import { setTimeout as sleep } from 'node:timers/promises'
import type Sqlite from 'better-sqlite3'
import { type CompiledQuery, type QueryResult, SqliteAdapter, SqliteQueryCompiler } from 'kysely'
import { ensure } from '../../model/ensure.js'
import { codeOf, type JournalError, journalClosed } from '../../model/journal-error.js'
import type { Database, StoredRow } from '../../model/projection.js'
import { queryBuilder } from '../query-builder.js'
import { openHandle } from './driver.js'
import { KeptRows } from './kept-rows.js'
import { DamagedProjection, damagedDerivedTables, isCorruption, sqliteError } from './sqlite-error.js'

const SQLITE = { createAdapter: () => new SqliteAdapter(), createQueryCompiler: () => new SqliteQueryCompiler() }
const CACHED_STATEMENTS = 256
const LONGEST_PAUSE_MS = 8

export async function connectToWrite(path: string, lockWaitMs: number): Promise<Connection> {
  const connection = new Connection(path, false, lockWaitMs)
  try {
    // In WAL mode the default is NORMAL, which loses acknowledged commits in a power cut.
    for (const setting of ['synchronous = FULL', 'fullfsync = ON', 'secure_delete = ON', 'journal_mode = WAL']) {
      await connection.pragma(setting)
    }
    return connection
  } catch (error) {
    connection.close()
    throw error
  }
}

/** One handle on a database file, with its prepared statements. */
export class Connection {
  /** Cleared when another connection has committed, at a rollback, and by any change through the query builder. */
  readonly kept = new KeptRows()
  readonly #handle: Sqlite.Database
  readonly #statements = new Map<string, Sqlite.Statement>()
  readonly #rowMakers = new WeakMap<Sqlite.Statement, RowMaker>()
  readonly #path: string
  readonly #lockWaitMs: number
  /** Kept until a rebuild changes the schema, since finding it reads the whole file. */
  #damage: { schemaVersion: number; isDerived: boolean } | undefined
  #dataVersion: unknown

  constructor(path: string, readonly: boolean, lockWaitMs: number) {
    // SQLite's own wait blocks the thread, and with it a holder of the lock in this same process.
    this.#handle = openHandle(path, { readonly, timeout: 0, fileMustExist: path !== ':memory:' })
    this.#path = path
    this.#lockWaitMs = lockWaitMs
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
        if (!busy || performance.now() > deadline) throw this.#explain(error)
        await sleep(Math.random() * Math.min(attempts, LONGEST_PAUSE_MS))
      }
    }
  }

  /** Runs `work` under the write lock, and commits. */
  async transaction<T>(work: () => Promise<T>): Promise<T> {
    await this.whenFree(() => this.prepare('begin immediate').run())
    try {
      const dataVersion = this.prepare('pragma data_version').pluck().get()
      if (dataVersion !== this.#dataVersion) this.kept.clear()
      this.#dataVersion = dataVersion
      const result = await work()
      this.prepare('commit').run()
      return result
    } catch (error) {
      this.kept.clear()
      if (this.#handle.inTransaction) this.prepare('rollback').run()
      throw this.#explain(error)
    }
  }

  /** DROP walks a table's pages, and fails at a damaged one. So these are struck from the schema, unread. Gives their names. */
  forgetDamagedTables(): string[] {
    const tables = damagedDerivedTables(this.#handle)
    this.#handle.unsafeMode().pragma('writable_schema = ON')
    for (const name of tables) this.prepare('delete from sqlite_schema where tbl_name = ?').run(name)
    // This is how the other connections learn of it.
    this.#handle.pragma(`schema_version = ${this.#schemaVersion() + 1}`)
    this.#handle.pragma('writable_schema = RESET')
    this.#handle.unsafeMode(false)
    return tables
  }

  /** Gives the pragma's first value. It is run to its end, since the switch to WAL answers before it commits, and that can fail. */
  async pragma(text: string): Promise<unknown> {
    const [row = {}] = await this.whenFree(() => this.#handle.pragma(text) as object[])
    return Object.values(row)[0]
  }

  /** A query builder on this connection. `gate` decides when each query may run. */
  kysely(gate: <T>(query: () => Promise<T>) => Promise<T> = (query) => query()): Database {
    return queryBuilder(SQLITE, (query) => gate(() => this.whenFree(() => this.#execute(query))))
  }

  close(): void {
    this.#handle.close()
  }

  #explain(error: unknown): JournalError {
    const isMendable = isCorruption(error) && this.#isDamageDerived()
    return isMendable ? new DamagedProjection(this.#path, error) : sqliteError(error, this.#path)
  }

  #isDamageDerived(): boolean {
    try {
      const schemaVersion = this.#schemaVersion()
      if (this.#damage?.schemaVersion !== schemaVersion)
        this.#damage = { schemaVersion, isDerived: damagedDerivedTables(this.#handle).length > 0 }
      return this.#damage.isDerived
    } catch {
      // It cannot be told, and the first error is the one to report.
      return false
    }
  }

  #schemaVersion(): number {
    return this.#handle.pragma('schema_version', { simple: true }) as number
  }

  #execute<R>({ sql, parameters }: CompiledQuery): QueryResult<R> {
    if (!this.#handle.open) throw journalClosed()
    const statement = this.prepare(sql)
    if (!statement.readonly) this.kept.clear()
    if (!statement.reader) return { rows: [], numAffectedRows: BigInt(statement.run(parameters).changes) }
    const rows = statement.raw().all(parameters) as unknown[][]
    if (rows.length === 0) return { rows: [] }
    const name = (): RowMaker => rowMaker(statement.columns().map(({ name }) => name))
    // After a rebuild, `*` can stand for other columns.
    return { rows: rows.map(sql.includes('*') ? name() : ensure(this.#rowMakers, statement, name)) as R[] }
  }
}

type RowMaker = (values: unknown[]) => StoredRow

/** Names the values of raw rows. The driver's own row objects are hash tables, twice as slow to make and slow to use. */
export function rowMaker(names: readonly string[]): RowMaker {
  const blank = Object.fromEntries(names.map((name) => [name, null]))
  return (values) => {
    const row: StoredRow = { ...blank }
    for (let index = 0; index < names.length; index++) row[names[index] as string] = values[index]
    return row
  }
}
