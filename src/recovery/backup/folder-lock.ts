import { readFileSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { utimes } from 'node:fs/promises'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { codeOf, JournalError } from '../../model/journal-error.js'
import { isObject, tryParse } from '../../model/json.js'
import { isDead, type ProcessIdentity, thisProcess } from '../../sessions/process-identity.js'

const LOCK = '.lock'
const BEAT_MS = 10_000
const STALE_MS = 12 * BEAT_MS
/** A lock is empty for the moment between its making and its writing. */
const EMPTY_MS = 1000

function isStale(path: string): boolean {
  const stats = statSync(path, { throwIfNoEntry: false })
  if (!stats) return true
  const holder = tryParse(readFileSync(path, 'utf8'))
  const age = Date.now() - stats.mtimeMs
  return isObject(holder) ? age > STALE_MS || isDead(holder as unknown as ProcessIdentity) : age > EMPTY_MS
}

/** Two backups into one folder would each remove the other's new segments. A dead holder needs no clearing. */
export async function withFolderLock<T>(folder: string, work: () => Promise<T>): Promise<T> {
  const path = join(folder, LOCK)
  const take = (): boolean => {
    try {
      writeFileSync(path, JSON.stringify(thisProcess()), { flag: 'wx', mode: 0o600 })
      return true
    } catch (error) {
      if (codeOf(error) !== 'EEXIST') throw error
      return false
    }
  }
  for (let waitedMs = 0; !take(); waitedMs += 100) {
    if (isStale(path)) rmSync(path, { force: true })
    else if (waitedMs > EMPTY_MS)
      throw new JournalError('journal_busy', `Another process is backing up to ${folder}. Wait for it, or stop it.`)
    else await sleep(100)
  }
  const beat = setInterval(() => utimes(path, new Date(), new Date()).catch(() => undefined), BEAT_MS).unref()
  try {
    return await work()
  } finally {
    clearInterval(beat)
    rmSync(path, { force: true })
  }
}
