import { fullPath } from '../../../model/source.js'
import { withSlashes } from '../../../sources/layouts/layouts.js'
import { findKnown } from '../../../sources/scan.js'
import { isDeleted } from '../deletions.js'
import { type Finding, type Inspection, run, unsafe } from '../finding.js'
import { syncedFiles } from '../synced-files.js'

/** The folders in which Qwen Code and Codex keep active and archived sessions. */
const PLACE = /\/(?:chats(?:\/archive)?|archived_sessions|sessions\/\d{4}\/\d\d\/\d\d)(?=\/[^/.]+\.jsonl$)/

/** Archiving is a rename, which a crash can leave half done. */
export async function* archivedTwins(inspection: Inspection): AsyncGenerator<Finding> {
  const { log } = inspection
  const seen = new Map<string, string>()
  for await (const file of syncedFiles(inspection, PLACE)) {
    const path = fullPath(file)
    const key = withoutPlace(path)
    const twin = seen.get(key)
    seen.set(key, path)
    if (twin === undefined || isArchived(twin) === isArchived(path)) continue

    const [active, archived] = isArchived(path) ? [twin, path] : [path, twin]
    const { sessionId } = (await findKnown(log, active)) ?? (await findKnown(log, archived)) ?? {}
    if (sessionId !== undefined && (await isDeleted(log, sessionId))) continue
    const problem = `The session is also active, at ${active}. The journal keeps both, so sync and remove one.`
    yield unsafe('active_and_archived', { sessionId, path: archived }, `${problem} ${run('sync')}`)
  }
}

/** The same for both of a session's places. */
export function withoutPlace(path: string): string {
  return withSlashes(path).replace(PLACE, '')
}

function isArchived(path: string): boolean {
  return PLACE.exec(withSlashes(path))?.[0].includes('archive') === true
}
