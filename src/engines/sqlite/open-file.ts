import { closeSync, fsyncSync, mkdirSync, openSync, realpathSync, statSync } from 'node:fs'
import { dirname, resolve } from 'node:path'
import { FORMAT_VERSION } from '../../../migrations/migrations.js'
import { findWatermark } from '../../../projections/watermarks.js'
import { codeOf, JournalError } from '../../model/journal-error.js'
import { untyped } from '../../model/projection.js'
import { type EngineOptions, notFound, tooNew } from '../engine.js'
import { Connection, connectToWrite } from './connection.js'
import { checkWal, settleWal } from './leftover-wal.js'
import { corrupt, DamagedProjection } from './sqlite-error.js'
import { discardDamaged } from './vacuum.js'

/** Earlier releases of SQLite can lose commits when two connections reset the WAL at once. */
const FIRST_SAFE_VERSIONS = [3_051_003, 3_050_007, 3_044_006]

/** Makes the file if it is wanted and absent, and gives its real path, beside which SQLite keeps the WAL. */
export function ensureFile(target: string, { create }: EngineOptions): string {
  const path = resolve(target)
  if (!statSync(path, { throwIfNoEntry: false })) {
    if (!create) throw notFound(path)
    if (sizeOf(`${path}-wal`) > 0 && !statSync(path, { throwIfNoEntry: false })) {
      throw corrupt(path, 'it is gone, but its WAL is still there')
    }
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 })
    try {
      // SQLite would make it readable by all. The WAL gets the mode of this file.
      closeSync(openSync(path, 'wx', 0o600))
    } catch (error) {
      if (codeOf(error) !== 'EEXIST') throw error
    }
  }
  return realpathSync(path)
}

export function sizeOf(path: string): number {
  return statSync(path, { throwIfNoEntry: false })?.size ?? 0
}

/** Refuses what is not a journal of a known format, without changing it. */
export async function inspect(path: string, { lockWaitMs, create }: EngineOptions): Promise<void> {
  const hasWal = sizeOf(`${path}-wal`) > 0
  // SQLite takes a file of one byte for an empty one, and deletes the WAL of an empty one.
  if (sizeOf(path) === 1 || (hasWal && sizeOf(path) === 0)) throw corrupt(path, 'it is cut off')
  if (hasWal) checkWal(path)
  // A writable connection would fold a WAL into the file on closing; a read-only one would leave a new WAL behind.
  const connection = new Connection(path, hasWal, lockWaitMs)
  try {
    const db = connection.kysely()
    await checkSqliteVersion(connection)
    const tables = (await untyped(db).selectFrom('sqlite_master').select('name').execute()).map(({ name }) => name)
    if (tables.length === 0 && !create) throw notFound(path)
    if (tables.length === 0) return
    const isJournal = tables.includes('journal') && tables.includes('events_by_stream')
    const journal = isJournal ? await db.selectFrom('journal').selectAll().executeTakeFirst() : undefined
    if (!journal) throw corrupt(path, 'it is a database of another kind')
    if (journal.version > FORMAT_VERSION) throw tooNew(path, journal.version)
    await db.selectFrom('events').select('position').orderBy('position', 'desc').limit(1).execute()
  } finally {
    connection.close()
  }
}

async function checkSqliteVersion(connection: Connection): Promise<void> {
  const text = await connection.whenFree(() => connection.prepare('select sqlite_version()').pluck().get() as string)
  if (isSafeVersion(text)) return
  throw new JournalError('journal_unavailable', `SQLite ${text} can lose commits. Install a newer better-sqlite3.`)
}

export function isSafeVersion(text: string): boolean {
  const version = text.split('.').reduce((sum, part) => sum * 1000 + Number(part), 0)
  const series = (number: number): number => Math.floor(number / 1000)
  return FIRST_SAFE_VERSIONS.some((safe, index) => version >= safe && (index === 0 || series(version) === series(safe)))
}

export async function openWriter(path: string, { lockWaitMs }: EngineOptions): Promise<Connection> {
  // Any of them may be new, also when another process or an attempt that failed made the file.
  if (sizeOf(path) === 0) syncFoldersAbove(path)
  const connection = await connectToWrite(path, lockWaitMs)
  try {
    // SQLite opens the WAL at the first read, and the engine must know which file that is.
    await connection.pragma('schema_version')
    // SQLite syncs the WAL's name too, but ignores a failure.
    syncFolder(dirname(path))
    if (sizeOf(`${path}-wal`) > 0) await settleWal(connection, path)
    await discardUnreadableMarks(connection, path, lockWaitMs)
    return connection
  } catch (error) {
    connection.close()
    throw error
  }
}

/** Without the core's watermark a journal cannot open, and so could not be told to rebuild. */
async function discardUnreadableMarks(connection: Connection, path: string, lockWaitMs: number): Promise<void> {
  const db = connection.kysely()
  if (
    !(await untyped(db).selectFrom('sqlite_master').select('name').where('name', '=', 'watermarks').executeTakeFirst())
  )
    return
  try {
    await findWatermark(db, '', 'projection:core')
  } catch (error) {
    if (!(error instanceof DamagedProjection)) throw error
    await discardDamaged(path, lockWaitMs)
  }
}

/** The folder is somebody else's, or its system has no such call. */
const CANNOT_SYNC = ['EACCES', 'EPERM', 'EROFS', 'EISDIR', 'EINVAL', 'ENOTSUP', 'EBADF']

/** Puts the names in a folder on disk. A power cut can take a synced file away as long as its name is not. */
function syncFolder(folder: string): void {
  let descriptor: number | undefined
  try {
    descriptor = openSync(folder, 'r')
    fsyncSync(descriptor)
  } catch (error) {
    if (!CANNOT_SYNC.includes(codeOf(error) ?? '')) throw error
  } finally {
    if (descriptor !== undefined) closeSync(descriptor)
  }
}

function syncFoldersAbove(path: string): void {
  for (let child = path; child !== dirname(child); child = dirname(child)) syncFolder(dirname(child))
}
