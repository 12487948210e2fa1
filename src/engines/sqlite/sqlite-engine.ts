import { rmSync, statSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { sql } from 'kysely'
import { JournalError } from '../../model/journal-error.js'
import type { Database } from '../../model/projection.js'
import type { Engine, EngineOptions, Transaction } from '../engine.js'
import { Mutex } from '../mutex.js'
import { readOnly } from '../open-errors.js'
import { Connection } from './connection.js'
import { partsOfTextIndex } from './find-damage.js'
import { ensureFile, inspect, openWriter, sizeOf } from './open-file.js'
import { checkpoint } from './settle-wal.js'
import { sqliteError } from './sqlite-error.js'
import { sqliteTextIndex } from './sqlite-text-index.js'
import { SqliteTransaction } from './sqlite-transaction.js'
import { vacuum } from './vacuum.js'

const MEMORY = ':memory:'

export async function openSqlite(target: string, options: EngineOptions): Promise<Engine> {
  if (target === MEMORY) {
    const connection = new Connection(MEMORY, false, options.lockWaitMs)
    return new SqliteEngine(MEMORY, connection, connection)
  }
  try {
    const path = ensureFile(target, options)
    await inspect(path, options)
    const writer = options.readOnly ? undefined : await openWriter(path, options)
    return new SqliteEngine(path, new Connection(path, true, options.lockWaitMs), writer)
  } catch (error) {
    throw sqliteError(error, target)
  }
}

class SqliteEngine implements Engine {
  readonly dialect = 'sqlite'
  readonly types = { text: sql`text`, integer: sql`integer`, real: sql`real`, bytes: sql`blob` }
  readonly textIndex = sqliteTextIndex
  readonly location: string
  readonly reader: Database
  readonly #reading: Connection
  readonly #writing: { connection: Connection; transaction: Transaction } | undefined
  readonly #mutex = new Mutex()
  readonly #inodes: string

  constructor(path: string, reading: Connection, writer: Connection | undefined) {
    this.location = path
    this.#reading = reading
    this.#writing = writer && { connection: writer, transaction: new SqliteTransaction(writer) }
    // A journal in memory has one connection, so its readers wait until no transaction is open.
    this.reader = reading.kysely(reading === writer ? (query) => this.#mutex.run(query) : undefined)
    this.#inodes = inodesOf(path)
  }

  write<T>(work: (transaction: Transaction) => Promise<T>): Promise<T> {
    return this.#mutex.run(async () => {
      if (!this.#writing) throw readOnly(this.location)
      const { connection, transaction } = this.#writing
      const result = await connection.transaction(() => work(transaction))
      this.#checkFiles()
      return result
    })
  }

  async tableNames(db: Database): Promise<string[]> {
    const tables = await db
      .selectFrom('sqlite_master')
      .select(['name', 'rootpage'])
      .where('type', '=', 'table')
      .execute()
    const virtual = tables.filter(({ rootpage }) => rootpage === 0)
    const inner = virtual.flatMap(({ name }) => partsOfTextIndex(name))
    return tables.map(({ name }) => name).filter((name) => !inner.includes(name))
  }

  async now(): Promise<number> {
    return Date.now()
  }

  async scrub(waitMs: number): Promise<boolean> {
    if (this.location === MEMORY) return true
    // A reader who is in the way now would make the rewrite pointless.
    if (!(await this.#emptyWal(waitMs))) return false
    await this.#mutex.run(() => vacuum(this.location, waitMs))
    return this.#emptyWal(waitMs)
  }

  async #emptyWal(waitMs: number): Promise<boolean> {
    const connection = this.#writing?.connection
    if (!connection) throw readOnly(this.location)
    // One attempt at a time, so that this process's own commits go on in between.
    for (const deadline = performance.now() + waitMs; performance.now() < deadline; await sleep(20)) {
      if (await this.#mutex.run(() => checkpoint(connection, 0))) return true
    }
    return false
  }

  async storage(): Promise<{ bytes: number; walBytes: number }> {
    return { bytes: sizeOf(this.location), walBytes: sizeOf(`${this.location}-wal`) }
  }

  async discard(): Promise<void> {
    await this.close()
    if (this.location !== MEMORY)
      for (const suffix of ['-wal', '-shm', '']) rmSync(this.location + suffix, { force: true })
  }

  close(): Promise<void> {
    // The writer goes last, since only it can fold the WAL into the file.
    return this.#mutex.run(async () => {
      this.#reading.close()
      this.#writing?.connection.close()
    })
  }

  /**
   * When anything else in this process opens and closes the journal's files, the system drops SQLite's locks. Another
   * process may then delete the WAL, and commits would go to a file that nobody will read.
   */
  #checkFiles(): void {
    if (this.location === MEMORY) return
    if (inodesOf(this.location) === this.#inodes) return
    const message = `${this.location} or its WAL was removed or replaced while open, so the write is not stored. Open the journal again, and do not copy its files from a process that has it open.`
    throw new JournalError('io_error', message)
  }
}

function inodesOf(path: string): string {
  return `${statSync(path, { throwIfNoEntry: false })?.ino} ${statSync(`${path}-wal`, { throwIfNoEntry: false })?.ino}`
}
