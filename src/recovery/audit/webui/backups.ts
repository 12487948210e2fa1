import { existsSync } from 'node:fs'
import { basename } from 'node:path'
import { guarded } from '../failures.js'
import { type Check, counted, type Finding, repairable, run, unsafe } from '../finding.js'
import { lastSynced } from '../read-json.js'
import { inWebuiFolders, type WebuiFolder } from './folder.js'
import { asSaved, hasLost, recovered, type Saved } from './saved-session.js'
import { withoutStateRow } from './state-rows.js'

export const webuiBackups: Check = inWebuiFolders(/\/[^/_][^/]*\.json\.bak$/, async function* (folder) {
  const ids = folder.idsWith('.json.bak')
  const orphans = ids.filter((id) => !existsSync(folder.pathOf(`${id}.json`)))
  const unknownToHermes = await withoutStateRow(folder.log, folder.path, orphans)
  for (const sessionId of ids) {
    if ((await folder.isDismissed(sessionId)) || (await folder.isOffloaded(sessionId))) continue
    const backup = await folder.saved(sessionId, '.json.bak')
    if (orphans.includes(sessionId)) yield* orphan(folder, sessionId, backup, unknownToHermes.has(sessionId))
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
    // The journal may have seen a later version than the backup, and with it an undo that must stand.
    const last = asSaved(await lastSynced(folder.log, folder.pathOf(name)), sessionId) ?? backup
    if (file.value === undefined) await file.replace(hasLost(last, backup) ? recovered(last, backup) : last)
  })
}
