import { existsSync, realpathSync } from 'node:fs'
import { relative, resolve } from 'node:path'
import { descendantsOf } from '../../projections/session-queries.js'
import type { SessionRow } from '../../projections/sessions.js'
import { isLater, type Root, type SourceState, type SourceWatermark } from '../../projections/sources.js'
import { listWatermarks } from '../../projections/watermarks.js'
import type { Log } from '../log/log.js'
import { invalidInput, JournalError } from '../model/journal-error.js'
import { take } from '../model/page.js'
import { fullPath, type Location } from '../model/source.js'
import { scanSessions } from '../sessions/list-sessions.js'
import { resolveSession } from '../sessions/resolve-session.js'
import { isMissing } from '../sessions/session-info.js'
import { withSlashes } from './layouts/layouts.js'
import type { Warning } from './report.js'
import { isInside } from './scan.js'

export interface RestoreChoice {
  /** These sessions, found as by `resolve`, with their subagents. */
  ids?: string[]
  /** Every session that is not deleted. */
  all?: boolean
  /** Only the files that are gone from their place. */
  missing?: boolean
  /** Under this folder, at their path below the synced folder, instead of in place. */
  to?: string
  /** An earlier version of a file that was rewritten, counted from 1. A file with fewer comes in its last. */
  generation?: number
  /** Only this source of the sessions in `ids`, by the number that a warning or an event gives. */
  source?: number
}

export interface PlannedFile {
  session: SessionRow
  source: SourceWatermark
  target: Location
  /** The file that goes to the same path instead. It is earlier in the plan. */
  rival?: PlannedFile
}

/** Chooses the files to restore, and where each goes. */
export async function planRestore(log: Log, choice: RestoreChoice, warnings: Warning[]): Promise<PlannedFile[]> {
  const { ids, missing, to, generation = 1 } = choice
  const targetOf = await targetsUnder(log, to)
  const files: PlannedFile[] = []
  let generations = 1
  for (const session of await chooseSessions(log, choice)) {
    for (const source of await chooseSources(log, session, choice)) {
      generations = Math.max(generations, source.detail.generation)
      if (missing && (source.kind === 'retired' || !isMissing(log, source))) continue
      const obstacle = to === undefined ? whyNotInPlace(log, source) : undefined
      if (!obstacle) files.push({ session, source, target: targetOf(source.detail) })
      else if (ids) warnings.push({ kind: 'skipped', path: source.path as string, message: obstacle })
    }
  }
  if (generation > generations)
    throw invalidInput(`No file has a generation ${generation}. The last is ${generations}.`)
  return withRivals(files)
}

function whyNotInPlace(log: Log, { kind, host }: SourceWatermark): string | undefined {
  if (kind === 'retired') return 'The path is no longer that of this source. Restore it to a folder.'
  return (log.hostScope ?? host) === host ? undefined : `It is a file of ${host}. Restore it to a folder.`
}

/** Under another folder, paths count from the outermost synced folder, so that files synced in several steps stay together. */
async function targetsUnder(log: Log, to: string | undefined): Promise<(source: Location) => Location> {
  const { host } = log
  if (to === undefined) return ({ root, path }) => ({ host, root, path })
  const root = existsSync(to) ? realpathSync(to) : resolve(to)
  const folders = (await listWatermarks<Root>(log.db, 'root'))
    .filter(({ detail }) => !detail.isFile)
    .map((folder) => ({ host: folder.host, path: folder.path as string }))
    .sort((a, b) => a.path.length - b.path.length)
  return (source) => {
    const outermost = folders.find(
      (folder) => (log.hostScope === undefined || folder.host === source.host) && isInside(source.root, folder.path),
    )
    return { host, root, path: outermost ? withSlashes(relative(outermost.path, fullPath(source))) : source.path }
  }
}

/** Files from two synced folders can meet at one path. The one with the latest content gets it. */
function withRivals(files: PlannedFile[]): PlannedFile[] {
  const winners = new Map<string, PlannedFile>()
  for (const file of files) {
    const path = fullPath(file.target)
    const winner = winners.get(path)
    if (!winner || isLater(file.source.detail, winner.source.detail)) winners.set(path, file)
  }
  const ranked = files.map((file) => ({ file, winner: winners.get(fullPath(file.target)) }))
  return [
    ...ranked.filter(({ file, winner }) => file === winner).map(({ file }) => file),
    ...ranked.filter(({ file, winner }) => file !== winner).map(({ file, winner }) => ({ ...file, rival: winner })),
  ]
}

async function chooseSources(log: Log, { sessionId }: SessionRow, choice: RestoreChoice): Promise<SourceWatermark[]> {
  const list = (kind: 'source' | 'retired'): Promise<SourceWatermark[]> =>
    listWatermarks<SourceState>(log.db, kind, { sessionIds: [sessionId] })
  const all = [...(await list('source')), ...(await list('retired'))].sort((a, b) => a.detail.source - b.detail.source)
  if (choice.source === undefined) return all.filter(({ detail }) => !detail.displaced)
  const chosen = all.filter(({ detail }) => detail.source === choice.source)
  if (chosen.length === 0) throw invalidInput(`The session "${sessionId}" has no source ${choice.source}.`)
  return chosen
}

async function chooseSessions(log: Log, { ids = [], all, source }: RestoreChoice): Promise<SessionRow[]> {
  if (all || ids.length === 0) return take(scanSessions(log, { includeSubagents: true }), Number.POSITIVE_INFINITY)
  const chosen = new Map<string, SessionRow>()
  const isKept = ({ status }: SessionRow): boolean => status === 'active' || status === 'archived'
  for (const id of ids) {
    const session = await resolveSession(log.db, id)
    if (!isKept(session))
      throw new JournalError(
        'session_deleted',
        `The session "${session.sessionId}" is ${session.status}, so it is not restored.`,
      )
    const subagents = source === undefined ? await descendantsOf(log.db, session.sessionId, 'subagent') : []
    const family = [session, ...subagents].filter(isKept)
    if (family.every(({ sourceCount }) => sourceCount === 0)) {
      throw invalidInput(
        `The session "${session.sessionId}" was not synced from a file, so there is none to restore. Export it instead.`,
      )
    }
    for (const member of family) chosen.set(member.sessionId, member)
  }
  return [...chosen.values()]
}
