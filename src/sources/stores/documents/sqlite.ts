import { accessSync, constants, createReadStream, existsSync, type Stats, statSync } from 'node:fs'
import { copyFile, rm } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import type Sqlite from 'better-sqlite3'
import { openHandle } from '../../../engines/sqlite/driver.js'
import { codeOf, JournalError, messageOf } from '../../../model/journal-error.js'
import { isObject, type JsonObject } from '../../../model/json.js'
import { orNothing } from '../../../model/or-nothing.js'
import { stampOfDocument } from '../../../model/source.js'
import { inPrivateFolder, makePrivateFolder } from '../../write-file.js'
import type { SqliteStore, StoredItem } from '../store.js'

const BUSY_WAIT_MS = 1000
const MOST_COPIED_BYTES = 16 * 2 ** 20

/** An agent may let people give its database any name. Every other document is named as JSON. */
export const mayBeDatabase = (path: string): boolean => !/\.json[^/\\]*$/.test(path)

export function walOf(path: string): Stats | undefined {
  return mayBeDatabase(path) ? statSync(`${path}-wal`, { throwIfNoEntry: false }) : undefined
}

/** Changes whenever the file or its WAL does. */
export function stampWithWal(path: string, stats: Stats = statSync(path)): string {
  return stampOfDocument(stats, walOf(path))
}

/** A database's commits go to its WAL, and may not reach the file for hours. */
export function databaseBehind(path: string): string | undefined {
  return path.endsWith('-wal') ? path.slice(0, -'-wal'.length) : undefined
}

const isWritable = (path: string): boolean => orNothing(() => accessSync(path, constants.W_OK) ?? true) === true

/** Reads another program's database, and leaves its folder as it is. */
export async function openDatabase<T>(path: string, use: (db: Sqlite.Database) => T | Promise<T>): Promise<T> {
  const read = async (file: string, readonly = true): Promise<T> => {
    const db = openHandle(file, { readonly, fileMustExist: true, timeout: BUSY_WAIT_MS })
    try {
      db.pragma('query_only = on')
      return await use(db)
    } finally {
      db.close()
    }
  }
  const has = (suffix: string): boolean => existsSync(path + suffix)
  if ((has('-wal') && has('-shm')) || has('-journal')) return read(path)

  // It is not in use, and a read-only connection would leave a WAL and its index beside it, so a copy is read. A file too
  // large to copy at each sync is opened for writing, which removes both at the close, unless that would check a WAL in.
  if (!has('-wal') && statSync(path).size > MOST_COPIED_BYTES && [path, dirname(path)].every(isWritable))
    return read(path, false)
  return inPrivateFolder(async (folder) => {
    const stamp = stampWithWal(path)
    const copy = join(folder, 'copy.db')
    for (const suffix of ['', '-wal'].filter(has))
      await copyFile(path + suffix, copy + suffix, constants.COPYFILE_FICLONE)
    return read(stampWithWal(path) === stamp ? copy : path)
  })
}

/** The bytes of a new database. */
export async function* writeDatabase(
  store: SqliteStore,
  parts: AsyncIterable<StoredItem[]>,
  common: StoredItem[],
): AsyncGenerator<Buffer> {
  const folder = await makePrivateFolder()
  try {
    const path = join(folder, 'new.db')
    const db = openHandle(path)
    try {
      db.exec('pragma synchronous = off; pragma foreign_keys = off; begin')
      for await (const items of parts) store.write?.(db, items, common)
      db.exec('commit')
    } catch (error) {
      if (!/^SQLITE_(CONSTRAINT|ERROR|MISMATCH)/.test(codeOf(error) ?? '')) throw error
      throw new JournalError('io_error', `Its rows make no database (${messageOf(error)}). Restore fewer sessions.`)
    } finally {
      db.close()
    }
    yield* createReadStream(path)
  } finally {
    await rm(folder, { recursive: true, force: true })
  }
}

/** Leaves NULLs out, so that a new column changes no row. What JSON cannot hold is wrapped. */
export function toJsonRow(row: Record<string, unknown>): JsonObject {
  const wrap = (cell: unknown): unknown => {
    if (Buffer.isBuffer(cell)) return { $base64: cell.toString('base64') }
    if (typeof cell === 'bigint') return Number.isSafeInteger(Number(cell)) ? Number(cell) : { $integer: String(cell) }
    return typeof cell === 'number' && !Number.isFinite(cell) ? { $real: String(cell) } : cell
  }
  return Object.fromEntries(Object.entries(row).flatMap(([name, cell]) => (cell === null ? [] : [[name, wrap(cell)]])))
}

export function toCell(value: unknown): unknown {
  if (Number.isSafeInteger(value)) return BigInt(value as number)
  if (!isObject(value)) return value ?? null
  if ('$base64' in value) return Buffer.from(String(value.$base64), 'base64')
  return '$integer' in value ? BigInt(String(value.$integer)) : Number(value.$real)
}

export interface Column {
  name: string
  type: string
  dflt_value: string | null
  pk: number
}

export function columnsIn(db: Sqlite.Database, table: string): Column[] {
  return db.prepare('select name, type, dflt_value, pk from pragma_table_info(?)').all(table) as Column[]
}

const PLAIN_TYPE = /^[a-z ]*$/i

const PLAIN_DEFAULT = /^(-?[\d.]+|'[^']*')$/

export const quote = (name: string): string => `"${name.replaceAll('"', '""')}"`

/** Makes the table, or adds the columns that it lacks: its sessions were read at different points of its history. */
export function widen(db: Sqlite.Database, table: string, columns: Column[]): void {
  const define = ({ name, type, dflt_value: fallback }: Column): string =>
    `${quote(name)} ${PLAIN_TYPE.test(type) ? type : ''}${fallback && PLAIN_DEFAULT.test(fallback) ? ` default ${fallback}` : ''}`
  const existing = columnsIn(db, table).map(({ name }) => name)
  if (existing.length > 0) {
    for (const column of columns)
      if (!existing.includes(column.name)) db.exec(`alter table ${table} add column ${define(column)}`)
  } else {
    const key = columns
      .filter(({ pk }) => pk > 0)
      .sort((a, b) => a.pk - b.pk)
      .map(({ name }) => quote(name))
    db.exec(
      `create table ${table} (${[...columns.map(define), ...(key.length > 0 ? [`primary key (${key.join()})`] : [])].join()})`,
    )
  }
}
