import { execFile } from 'node:child_process'
import { existsSync, mkdtempSync, realpathSync, rmSync, statSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join, resolve } from 'node:path'
import { promisify } from 'node:util'
import { invalidInput, JournalError } from '../../model/journal-error.js'
import { Pages } from './pages.js'

/** A private copy of a SQLite file and its WAL, which SQLite never opens. */
export interface DamagedCopy {
  /** The original's path, for messages. */
  name: string
  /** For temporary files. It is removed with the copy. */
  folder: string
  pages: Pages
}

/** The WAL goes first: what a checkpoint takes out of it meanwhile is then in the file. */
const COPY_PROGRAM = `for (const suffix of ['-wal', ''])
  try { require('node:fs').copyFileSync(process.argv[1] + suffix, process.argv[2] + suffix) }
  catch (error) { if (error.code !== 'ENOENT') { console.error(error.message); process.exitCode = 1 } }`

/** Either the file or its WAL may be missing. */
export async function withCopy<T>(path: string, work: (copy: DamagedCopy) => Promise<T>): Promise<T> {
  const original = findOriginal(path)
  const folder = mkdtempSync(join(tmpdir(), 'session-journal-salvage-'))
  let pages: Pages | undefined
  try {
    const copy = join(folder, 'copy')
    await copyElsewhere(original, copy)
    pages = new Pages(copy)
    return await work({ name: resolve(path), folder, pages })
  } finally {
    pages?.close()
    rmSync(folder, { recursive: true, force: true })
  }
}

/** The real path, beside which SQLite keeps the WAL. */
function findOriginal(path: string): string {
  const stats = statSync(path, { throwIfNoEntry: false })
  if (stats?.isFile()) return realpathSync(path)
  if (stats) throw invalidInput(`${path} is not a file. Name the damaged SQLite file.`)
  if (existsSync(`${path}-wal`)) return resolve(path)
  throw new JournalError('journal_not_found', `There is no file at ${path}. Check the path.`)
}

/** In a process of its own, since closing a file here would drop the locks that this process holds on it. */
async function copyElsewhere(from: string, to: string): Promise<void> {
  const env = { ...process.env, NODE_OPTIONS: '', ELECTRON_RUN_AS_NODE: '1' }
  await promisify(execFile)(process.execPath, ['-e', COPY_PROGRAM, from, to], { env }).catch((error) => {
    const cause = error.stderr?.trim() || error.message
    const message = `${from} could not be copied (${cause}). Check its permissions, and the room in ${tmpdir()}.`
    throw new JournalError('io_error', message, error)
  })
}
