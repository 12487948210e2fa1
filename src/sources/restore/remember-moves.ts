import { existsSync } from 'node:fs'
import type { Log } from '../../log/log.js'
import { JournalError } from '../../model/journal-error.js'
import { fullPath, isShared } from '../../model/source.js'
import { update } from '../../sessions/lifecycle/describe-session.js'
import { submit } from '../../sessions/session-command.js'
import { ingestPaths } from '../ingest/ingest.js'
import { SourceWriter } from '../stores/files/source-writer.js'
import type { Ingestion } from '../stores/store-kind.js'
import type { PlannedFile, Restoration } from './restoration.js'

/**
 * Follows the files that a map has put in place, and gives their sessions the new cwd. Later restores then need no map.
 * It follows those from other machines too, so that the journal knows from which version each goes on.
 */
export async function rememberMoves(
  log: Log,
  ingestion: Ingestion,
  { sessions, report, options: { signal } }: Restoration,
  placed: readonly PlannedFile[],
): Promise<void> {
  const moved = placed.filter(({ target }) => target.mapped === 'project')
  const followed = placed.filter(({ target }) => target.mapped === 'project' || target.pulledFor)
  if (followed.length === 0) return
  const roots = [
    ...(await ingestion.known.roots()),
    ...new Map(followed.map(({ target: { root } }) => [root, { path: root }])).values(),
  ]
  const paths = followed.map(({ target }) => fullPath(target))
  const { warnings } = await ingestPaths(ingestion, roots, paths, { signal })
  report.warnings.push(...warnings.filter(({ kind }) => kind === 'unreadable'))

  const pathOfSession = new Map<string, string>()
  for (const { source, target, sessions: held = [] } of moved) {
    for (const { sessionId } of held) pathOfSession.set(sessionId, fullPath(target))
    if (!source) continue
    pathOfSession.set(source.sessionId, fullPath(target))
    // A project's own files are kept under its folder's name, so a sync does not see them move.
    const left = isShared(source.sessionId) && (await ingestion.known.fileAt(source.path as string, source.sessionId))
    if (left && !existsSync(left.path as string)) await SourceWriter.write(log, left, (writer) => writer.retire())
  }
  async function setCwd(sessionId: string, cwd: string, path: string): Promise<void> {
    try {
      await submit({ log, sessionId }, {}, update({ cwd }, log.limits))
    } catch (error) {
      if (!(error instanceof JournalError)) throw error
      report.warnings.push({ kind: 'skipped', path, message: `Its session keeps the old cwd. ${error.message}` })
    }
  }
  await Promise.all(
    sessions.map(({ session: { sessionId }, move }) => {
      const path = pathOfSession.get(sessionId)
      return move && path ? setCwd(sessionId, move.cwd, path) : undefined
    }),
  )
}
