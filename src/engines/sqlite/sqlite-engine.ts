import { rmSync, statSync } from 'node:fs'
import { dirname } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { sql } from 'kysely'
import { JournalError } from '../../model/journal-error.js'
import { type Database, untyped } from '../../model/projection.js'
import { type Engine, type EngineOptions, readOnly, type Transaction } from '../engine.js'
import { Mutex } from '../mutex.js'
import { Connection } from './connection.js'
import { checkpoint } from './leftover-wal.js'
import { ensureFile, inspect, openWriter, sizeOf } from './open-file.js'
import { partsOfTextIndex, sqliteError } from './sqlite-error.js'
import { SqliteTransaction, sqliteTextIndex } from './sqlite-transaction.js'
import { vacuum } from './vacuum.js'

const MEMORY = ':memory:'
/** For this long after the files' inodes were checked, a commit only checks that their folder is unchanged. */
const FILES_CHECK_MS = 10
/** A file system's clock can stand still for half of this, and give two changes the same time. */
const SETTLED_MS = 20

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
  readonly #inodes: Record<'file' | 'wal', number | undefined>
  #filesCheck: { at: number; folderTime: number } | undefined

  constructor(path: string, reading: Connection, writer: Connection | undefined) {
    this.location = path
    this.#reading = reading
    this.#writing = writer && { connection: writer, transaction: new SqliteTransaction(writer) }
    // A journal in memory has one connection, so its readers wait until no transaction is open.
    this.reader = reading.kysely(reading === writer ? (query) => this.#mutex.run(query) : undefined)
    this.#inodes = { file: inodeOf(path), wal: inodeOf(`${path}-wal`) }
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
    const tables = await untyped(db)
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
    if (this.location === MEMORY || this.#hasSameFiles()) return
    const message = `${this.location} or its WAL was removed or replaced while open, so the write is not stored. Open the journal again, and do not copy its files from a process that has it open.`
    throw new JournalError('io_error', message)
  }

  /**
   * After a `stat`, Linux gives a file's next write a finer time, which the next fsync must then store too. Neither
   * file can be removed or replaced without a change to its folder's time.
   */
  #hasSameFiles(): boolean {
    const at = performance.now()
    const folderTime = statSync(dirname(this.location), { throwIfNoEntry: false })?.ctimeMs ?? 0
    if (folderTime === this.#filesCheck?.folderTime && at - this.#filesCheck.at < FILES_CHECK_MS) return true
    // A file system that keeps whole seconds gives a later change the same time.
    const isSettled = folderTime % 1000 !== 0 && Date.now() - folderTime > SETTLED_MS
    const isSame = inodeOf(this.location) === this.#inodes.file && inodeOf(`${this.location}-wal`) === this.#inodes.wal
    this.#filesCheck = isSame && isSettled ? { at, folderTime } : undefined
    return isSame
  }
}

function inodeOf(path: string): number | undefined {
  return statSync(path, { throwIfNoEntry: false })?.ino
}
