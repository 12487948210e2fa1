import { existsSync, lstatSync, readdirSync, realpathSync, rmSync } from 'node:fs'
import { mkdir, mkdtemp, open, rename, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { digestOf, newId } from '../model/ids.js'
import { isAbsence } from '../model/journal-error.js'
import { stampOf } from '../model/source.js'
import { isDead, type ProcessIdentity, thisProcess } from '../sessions/process-identity.js'
import { isInside } from './paths.js'

/** Whether writing `path` would stay inside `folder`, once `..` and links are followed. */
export function staysInside(path: string, folder: string): boolean {
  if (!isInside(path, folder) || path === folder) return false
  let ancestor = dirname(path)
  while (!lstatSync(ancestor, { throwIfNoEntry: false })) ancestor = dirname(ancestor)
  return !isInside(ancestor, folder) || (existsSync(ancestor) && isInside(realpathSync(ancestor), realpathSync(folder)))
}

export function currentStamp(path: string): string | undefined {
  const stats = lstatSync(path, { throwIfNoEntry: false })
  return stats && stampOf(stats)
}

/**
 * Puts a private file in place, whole or not at all, and on disk before it resolves. `replaces` is the stamp of what
 * may be there. Says false, and changes nothing, if something else has appeared meanwhile. `lastCheck` may
 * throw, once the content is written.
 */
export async function writeFileSafely(
  path: string,
  content: AsyncIterable<Buffer> | Iterable<Buffer>,
  replaces?: string,
  lastCheck?: (path: string) => unknown,
  modifiedAt?: number,
): Promise<boolean> {
  const folder = dirname(path)
  const firstMade = await mkdir(folder, { recursive: true, mode: 0o700 })
  const temporary = join(folder, unfinishedName())
  try {
    const file = await open(temporary, 'wx', 0o600)
    try {
      for await (const bytes of content) await file.writeFile(bytes)
      // A part of a millisecond keeps the rounding of seconds from making it an earlier one.
      if (modifiedAt !== undefined) await file.utimes(new Date(), (modifiedAt + 0.25) / 1000)
      await file.sync()
    } finally {
      await file.close()
    }
    await lastCheck?.(path)
    if (currentStamp(path) !== replaces) return false
    await rename(temporary, path)
  } finally {
    await rm(temporary, { force: true })
  }
  // A new name is on disk only once its folder is synced, and so for each folder that was made.
  await syncFolder(folder)
  for (let made = folder; firstMade && isInside(made, firstMade); made = dirname(made)) await syncFolder(dirname(made))
  return true
}

export async function syncFolder(path: string): Promise<void> {
  if (process.platform === 'win32') return
  const folder = await open(path, 'r')
  try {
    await folder.sync()
  } finally {
    await folder.close()
  }
}

const NAME = /^\.[0-9A-Z]{26}\.([0-9a-f]{8})\.(\d+)\.(\d*)\.restoring$/
/** A restore writes without a pause, so a file that is this old has no writer, wherever that ran. */
const ABANDONED_MS = 3_600_000

/** The name of a file while it is restored. It says who is writing, so that others can tell when nobody is. */
export function unfinishedName({ space, pid, started = '' }: ProcessIdentity = thisProcess()): string {
  return `.${newId()}.${tagOf(space)}.${pid}.${started}.restoring`
}

export function isUnfinished(name: string): boolean {
  return NAME.test(name)
}

/** Removes what killed restores left in a folder. */
export function removeAbandoned(folder: string): void {
  if (!lstatSync(folder, { throwIfNoEntry: false })) return
  for (const name of readdirSync(folder).filter(isUnfinished)) {
    const path = join(folder, name)
    const stats = lstatSync(path, { throwIfNoEntry: false })
    if (stats?.isFile() && (hasDeadWriter(name) || Date.now() - stats.mtimeMs > ABANDONED_MS))
      rmSync(path, { force: true })
  }
}

function hasDeadWriter(name: string): boolean {
  const [, tag, pid, started] = NAME.exec(name) ?? []
  const { space } = thisProcess()
  return tag === tagOf(space) && isDead({ space, pid: Number(pid), started: started || undefined })
}

function tagOf(space: string): string {
  return digestOf(space).slice(0, 8)
}

/** Makes a temporary folder that only this user can read. */
export function makePrivateFolder(): Promise<string> {
  return mkdtemp(join(tmpdir(), 'session-journal-')).catch(explainNoTemporaryFolder)
}

/** Throws a system error without the code ENOENT, which would pass for the absence of the file that is being read. */
export function explainNoTemporaryFolder(error: NodeJS.ErrnoException): never {
  if (!isAbsence(error)) throw error
  const message = `there is no folder ${tmpdir()} for temporary files: make it, or set TMPDIR`
  throw Object.assign(new Error(message, { cause: error }), { syscall: error.syscall })
}

/** Gives `work` a private folder, and removes it afterwards. */
export async function inPrivateFolder<T>(work: (folder: string) => Promise<T>): Promise<T> {
  const folder = await makePrivateFolder()
  try {
    return await work(folder)
  } finally {
    await rm(folder, { recursive: true, force: true })
  }
}
