import { existsSync, type Stats, statSync } from 'node:fs'
import { copyFile } from 'node:fs/promises'
import { join } from 'node:path'
import type Sqlite from 'better-sqlite3'
import { stampOfDocument } from '../../model/source.js'
import { inPrivateFolder } from '../private-folder.js'

const BUSY_WAIT_MS = 1000

export async function loadSqlite(): Promise<typeof Sqlite> {
  return (await import('better-sqlite3')).default
}

/** Changes whenever the file does. */
export function stampWithWal(path: string, stats: Stats = statSync(path)): string {
  const wal = path.endsWith('.db') ? statSync(`${path}-wal`, { throwIfNoEntry: false }) : undefined
  return stampOfDocument(stats, wal)
}

/** Reads another program's database, and leaves its folder as it is. */
export async function openHermesDatabase<T>(path: string, use: (db: Sqlite.Database) => T | Promise<T>): Promise<T> {
  const Database = await loadSqlite()
  const read = async (file: string): Promise<T> => {
    const db = new Database(file, { readonly: true, fileMustExist: true, timeout: BUSY_WAIT_MS })
    try {
      return await use(db)
    } finally {
      db.close()
    }
  }
  const has = (suffix: string): boolean => existsSync(path + suffix)
  if ((has('-wal') && has('-shm')) || has('-journal')) return read(path)

  // It is not in use, and even a reader would leave a WAL and its index beside it.
  return inPrivateFolder(async (folder) => {
    const stamp = stampWithWal(path)
    const copy = join(folder, 'state.db')
    for (const suffix of ['', '-wal'].filter(has)) await copyFile(path + suffix, copy + suffix)
    return read(stampWithWal(path) === stamp ? copy : path)
  })
}
