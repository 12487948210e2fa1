import { existsSync, readdirSync } from 'node:fs'
import { basename, join } from 'node:path'
import { toNumber } from '../../../model/json.js'
import { type Check, counted, type Finding, guarded, repairable, run, unsafe } from '../../../recovery/audit/finding.js'
import { isUnreadable } from '../../../sources/stores/documents/read-document.js'
import { openDatabase } from '../../../sources/stores/documents/sqlite.js'
import type { Ingestion } from '../../../sources/stores/store-kind.js'
import { currentStamp } from '../../../sources/write-file.js'
import { hermesDatabase } from '../../hermes/database.js'
import {
  asSaved,
  hasLost,
  inWebuiFolders,
  lastSynced,
  recovered,
  type Saved,
  type WebuiFolder,
  wasCutOnPurpose,
} from './folder.js'

export const webuiBackups: Check = inWebuiFolders(/\/[^/_][^/]*\.json\.bak$/, async function* (folder) {
  const ids = folder.idsWith('.json.bak')
  const orphans = ids.filter((id) => !existsSync(folder.pathOf(`${id}.json`)))
  const unknownToHermes = await withoutStateRow(folder.ingestion, folder.path, orphans)
  for (const sessionId of ids) {
    if ((await folder.isDismissed(sessionId)) || (await folder.isOffloaded(sessionId))) continue
    const backup = await folder.saved(sessionId, '.json.bak')
    if (orphans.includes(sessionId)) yield* orphan(folder, sessionId, backup, unknownToHermes.has(sessionId))
    else if (backup && folder.isTorn(`${sessionId}.json`)) yield torn(folder, sessionId, backup)
    else if (backup)
      yield* guarded({ sessionId, path: folder.pathOf(`${sessionId}.json`) }, shrunken(folder, sessionId, backup))
  }
})

async function* shrunken(folder: WebuiFolder, sessionId: string, backup: Saved): AsyncGenerator<Finding> {
  const file = await folder.open(`${sessionId}.json`)
  const live = asSaved(file.value, sessionId)
  if (!live || !hasLost(live, backup)) return
  const problem = `The session has ${counted(live.messages.length, 'message')} and its backup ${backup.messages.length}, with no undo or clear between them.`
  const subject = { sessionId, path: folder.pathOf(`${sessionId}.json`) }
  yield repairable('shrunken_live', subject, problem, () => file.replace(recovered(live, backup)))
}

function torn(folder: WebuiFolder, sessionId: string, backup: Saved): Finding {
  const name = `${sessionId}.json`
  const subject = { sessionId, path: folder.pathOf(name) }
  const stamp = currentStamp(subject.path)
  return repairable('torn_live', subject, 'The file is cut off or is not JSON, and its backup is whole.', async () =>
    folder.replaceTorn(sessionId, stamp, await latestWhole(folder, sessionId, backup)),
  )
}

/** The journal may have seen a later version than the backup, and with it an undo that must stand. */
async function latestWhole(folder: WebuiFolder, sessionId: string, backup: Saved): Promise<Saved> {
  const last = asSaved(await lastSynced(folder.ingestion, folder.pathOf(`${sessionId}.json`)), sessionId)
  if (!last || (toNumber(backup.updated_at) > toNumber(last.updated_at) && !wasCutOnPurpose(last, backup)))
    return backup
  return hasLost(last, backup) ? recovered(last, backup) : last
}

async function* orphan(
  folder: WebuiFolder,
  sessionId: string,
  backup: Saved | undefined,
  lacksRow: boolean,
): AsyncGenerator<Finding> {
  const name = `${sessionId}.json`
  const subject = { sessionId, path: folder.pathOf(`${name}.bak`) }
  if (!backup) {
    // Other programs keep backups of their JSON too.
    if (basename(folder.path) !== 'sessions' && !existsSync(folder.pathOf('_index.json'))) return
    const problem = 'Only the backup is left, and it cannot be read. The journal has what was synced before.'
    return yield unsafe('malformed_orphan_backup', subject, `${problem} ${run('restore', sessionId, '--missing')}`)
  }
  if (lacksRow) {
    const problem = `Only the backup is left, and state.db lacks the session, so it was probably deleted. If not, rename the file to ${name}.`
    return yield unsafe('orphan_backup_without_state_row', subject, `${problem} To see it: ${run('show', sessionId)}`)
  }
  yield repairable('orphan_backup', subject, 'Only the backup of the session is left.', async () => {
    const file = await folder.open(name)
    if (file.value === undefined) await file.replace(await latestWhole(folder, sessionId, backup))
  })
}

/** Of some sessions, those that Hermes certainly has no row for: all its databases can be read, and there is one. */
async function withoutStateRow(ingestion: Ingestion, folder: string, ids: readonly string[]): Promise<Set<string>> {
  const databases = ids.length > 0 ? await databasesFor(ingestion, folder) : []
  const lacking = new Set(databases.length > 0 ? ids : [])
  for (const path of databases) {
    await openDatabase(path, (db) => {
      const row = db.prepare('select 1 from sessions where id = ?')
      for (const id of lacking) if (row.get(id)) lacking.delete(id)
    }).catch((error) => {
      if (!isUnreadable(error)) throw error
      lacking.clear()
    })
  }
  return lacking
}

/** Those of the home that the folder is in. If it was put elsewhere, those that the journal follows. */
async function databasesFor({ known, stores }: Ingestion, folder: string): Promise<string[]> {
  const homes = [join(folder, '..'), join(folder, '..', '..')].flatMap((home) => {
    const profiles = join(home, 'profiles')
    return [home, ...(existsSync(profiles) ? readdirSync(profiles).map((name) => join(profiles, name)) : [])]
  })
  const near = homes.map((home) => join(home, 'state.db')).filter(existsSync)
  if (near.length > 0) return near
  const paths = (await known.documents())
    .filter(({ detail }) => stores.ofDocument(detail.document).name === hermesDatabase.name)
    .map(({ path }) => path as string)
  return [...new Set(paths)].filter(existsSync)
}
