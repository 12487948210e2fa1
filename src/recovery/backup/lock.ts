import { mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { utimes } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join, resolve } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { digestOf, newId } from '../../model/ids.js'
import { codeOf, isAbsence, JournalError } from '../../model/journal-error.js'
import { inDataFolder } from '../../model/journal-name.js'
import { isObject, tryParse } from '../../model/json.js'
import { orNothing } from '../../model/or-nothing.js'
import { isAtWork, type ProcessIdentity, thisProcess } from '../../sessions/process-identity.js'
import { isUnfinished, removeAbandoned } from '../../sources/write-file.js'
import { folderPlace } from '../places/folder.js'
import { isBucket, type Place } from '../places/place.js'

const LOCK = '.lock'
const BEAT_MS = 10_000
/** A lock is empty for the moment between its making and its writing. */
const EMPTY_MS = 1000

function contentOf(path: string): string | undefined {
  try {
    return readFileSync(path, 'utf8')
  } catch (error) {
    // A lock that cannot be read, such as another user's, may well be held.
    if (!isAbsence(error)) throw error
    return undefined
  }
}

function isStale(path: string): boolean {
  const stats = statSync(path, { throwIfNoEntry: false })
  if (!stats) return false
  const holder = tryParse(contentOf(path) ?? '')
  if (!isObject(holder)) return Date.now() - stats.mtimeMs > EMPTY_MS
  return !isAtWork(holder as unknown as ProcessIdentity, stats.mtimeMs)
}

/**
 * Two backups into one place would each remove the other's new segments. `work` gets the place to write to, and a check
 * that throws if another backup has taken it, as one on another machine does when this one is paused for long.
 */
export async function withLock<T>(place: Place, work: (place: Place, checkLock: () => void) => Promise<T>): Promise<T> {
  const { location } = place
  if (!place.isEncrypted)
    return withFolderLock(location, location, (checkLock) => work(folderPlace(location, checkLock), checkLock))
  // A lock names its machine, which the store is not to learn, and a bucket cannot grant one.
  return withFolderLock(localFolderFor(location), location, (checkLock) => {
    if (!isBucket(location)) removeAbandoned(location)
    return work(checkedBy(checkLock, place), checkLock)
  })
}

function checkedBy(checkLock: () => void, place: Place): Place {
  return {
    ...place,
    async put(name, content) {
      checkLock()
      await place.put(name, content)
    },
    async delete(name) {
      checkLock()
      await place.delete(name)
    },
  }
}

function localFolderFor(location: string): string {
  const name = digestOf(isBucket(location) ? location : resolve(location))
  const folder = inDataFolder('locks', name)
  try {
    mkdirSync(folder, { recursive: true, mode: 0o700 })
    return folder
  } catch {
    // A container may have no home to write in.
    const temporary = join(tmpdir(), `session-journal-lock-${name}`)
    mkdirSync(temporary, { recursive: true, mode: 0o700 })
    return temporary
  }
}

/** It takes over the lock of a holder that is dead. */
async function withFolderLock<T>(
  folder: string,
  location: string,
  work: (checkLock: () => void) => Promise<T>,
): Promise<T> {
  const path = join(folder, LOCK)
  const own = JSON.stringify({ ...thisProcess(), id: newId() })
  const isOwn = (): boolean => contentOf(path) === own
  const busy = (): JournalError =>
    new JournalError('journal_busy', `Another process is backing up to ${location}. Wait for it, or stop it.`)
  const checkLock = (): void => {
    if (!isOwn()) throw busy()
  }
  const take = (): boolean => {
    try {
      writeFileSync(path, own, { flag: 'wx', mode: 0o600 })
      return true
    } catch (error) {
      if (codeOf(error) !== 'EEXIST') throw error
      return false
    }
  }
  for (let waitedMs = 0; !take(); waitedMs += 100) {
    if (isStale(path)) rmSync(path, { force: true })
    else if (waitedMs > EMPTY_MS) throw busy()
    else await sleep(100)
  }
  const beat = setInterval(
    () => orNothing(isOwn) && utimes(path, new Date(), new Date()).catch(() => undefined),
    BEAT_MS,
  ).unref()
  try {
    // A former holder may be paused between its last check and its rename. This leaves it nothing to rename.
    for (const name of readdirSync(folder).filter(isUnfinished)) rmSync(join(folder, name), { force: true })
    return await work(checkLock)
  } finally {
    clearInterval(beat)
    if (orNothing(isOwn)) rmSync(path, { force: true })
  }
}
