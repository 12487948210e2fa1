import { mkdirSync, realpathSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { listWatermarks, type Watermark, watermarks } from '../../../projections/watermarks.js'
import { type LogStorage, lastPosition } from '../../log/event-queries.js'
import type { Log } from '../../log/log.js'
import { check, checkOptions, is, WORK_RULES } from '../../model/check.js'
import { digestOf } from '../../model/ids.js'
import { codeOf, invalidInput } from '../../model/journal-error.js'
import type { WorkOptions } from '../../model/progress.js'
import { folderPlace } from '../places/folder.js'
import { isRemote } from '../places/is-remote.js'
import { openPlace } from '../places/open-place.js'
import { isBucket, type Place } from '../places/place.js'
import { withLock } from './lock.js'
import { MANIFEST, segmentFiles } from './segment.js'
import { openBackup, updateBackup } from './update-backup.js'

const FOLLOW_MS = 500

export interface BackupOptions extends WorkOptions {
  /** Goes on until the signal aborts or the journal closes. After its first run, it waits for a bucket that is out of reach. */
  follow?: boolean
  /** With the key of `SESSION_JOURNAL_KEY` or `createKey`. A backup on S3 always is, and one that is stays so. */
  encrypt?: boolean
}

export interface BackupReport {
  /** How many this call added. */
  events: number
  /** How far the backup reaches. */
  position: number
}

export interface BackupState {
  path: string
  position: number
  /** How many events the journal is ahead. */
  lag: number
  /** Since its last run. One that follows does not run while it has no lag. */
  ageSeconds: number
}

export async function backup(log: Log, target: string, options: BackupOptions): Promise<BackupReport> {
  check('The place of a backup', target, is.name)
  checkOptions(options, { follow: is.boolean, encrypt: is.boolean, ...WORK_RULES })
  return log.task(options.signal, async (signal) => {
    return withLock(await placeFor(target, options.encrypt, signal), async (place, checkLock) => {
      const { location } = place
      let manifest = await openBackup(log, place)
      // A first run that is killed leaves events here too, so a purge or an erasure must know of the place.
      if (manifest.position === 0) await noteBackup(log, location, 0, await log.engine.now())
      let events = 0
      let isCutOff = false
      const update = async (): Promise<void> => {
        const startedAt = await log.engine.now()
        const updated = await updateBackup(log, place, manifest, { ...options, signal })
        manifest = updated.manifest
        events += updated.events
        await noteBackup(log, location, manifest.position, startedAt)
      }
      try {
        await update()
        while (options.follow) {
          await sleep(FOLLOW_MS, undefined, { signal })
          checkLock()
          if ((await lastPosition(log.db)) === manifest.position && !isCutOff) continue
          try {
            // Its lock does not keep other machines away, and an upload that seemed to fail may have arrived.
            if (place.isEncrypted) manifest = await openBackup(log, place)
            await update()
            isCutOff = false
          } catch (error) {
            isCutOff = isBucket(location) && codeOf(error) === 'journal_unavailable'
            if (!isCutOff) throw error
          }
        }
      } catch (error) {
        if (!options.follow || !signal.aborted || !['aborted', 'ABORT_ERR'].includes(codeOf(error) ?? '')) throw error
      }
      return { events, position: manifest.position }
    })
  })
}

async function placeFor(target: string, encrypt: boolean | undefined, signal: AbortSignal): Promise<Place> {
  // This fails without a key, before any folder is made.
  const place = await openPlace(target, { encrypt, signal })
  if (await isRemote(target, signal))
    throw invalidInput(`${target} is a remote, and a backup needs a place of its own. Run: session-journal remote sync`)
  if (isBucket(target)) return place
  mkdirSync(target, { recursive: true, mode: 0o700 })
  const folder = realpathSync(target)
  const plain = place.isEncrypted ? await folderPlace(folder).list() : undefined
  if (plain && (plain.files.has(MANIFEST) || segmentFiles(plain).length > 0))
    throw invalidInput(`${folder} holds a backup that is not encrypted. Use a new folder, and then delete this one.`)
  return folder === target ? place : openPlace(folder, { encrypt })
}

/** For `health`, `purge` and `erase`. It is no event, or each backup would leave one more to back up. */
async function noteBackup(
  { engine, host, readOnly }: Pick<Log, 'engine' | 'host' | 'readOnly'>,
  path: string,
  position: number,
  at: number,
): Promise<void> {
  if (readOnly) return
  const key = `backup:${digestOf(`${host}\n${path}`)}`
  const row: Watermark<{ at: number }> = { sessionId: '', key, kind: 'backup', position, host, path, detail: { at } }
  await engine.write(async (transaction) => transaction.putRows(watermarks(), [row]))
}

export async function backupStates({ db, engine }: LogStorage): Promise<BackupState[]> {
  const noted = await listWatermarks<{ at: number }>(db, 'backup')
  const [head, now] = [await lastPosition(db), await engine.now()]
  return noted.map(({ path, position, detail }) => ({
    path: path as string,
    position,
    lag: head - position,
    ageSeconds: Math.max(0, now - detail.at) / 1000,
  }))
}
