import { descendantsOf, findSession } from '../../projections/session-queries.js'
import type { SessionRow } from '../../projections/sessions.js'
import { isLater, type SourceState, type SourceWatermark } from '../../projections/sources.js'
import { listWatermarks } from '../../projections/watermarks.js'
import type { Log } from '../log/log.js'
import { invalidInput, JournalError } from '../model/journal-error.js'
import { take } from '../model/page.js'
import { fullPath } from '../model/source.js'
import { scanSessions } from '../sessions/list-sessions.js'
import { resolveSession } from '../sessions/resolve-session.js'
import { isMissing } from '../sessions/session-info.js'
import type { Warning } from './report.js'
import type { Target, TargetOf } from './restore-targets.js'

export interface RestoreChoice {
  /** These sessions, found as by `resolve`, with their subagents. */
  ids?: string[]
  /** Every session that is not deleted. */
  all?: boolean
  /** Only the files that are gone from their place. */
  missing?: boolean
  /** Under this folder, at their path below the synced folder, instead of in place. */
  to?: string
  /** Old and new paths of projects. Their sessions go where the agent looks for them there. Alone, it chooses those. */
  map?: Record<string, string>
  /** An earlier version of a file that was rewritten, counted from 1. A file with fewer comes in its last. */
  generation?: number
  /** Only this source of the sessions in `ids`, by the number that a warning or an event gives. */
  source?: number
}

export interface PlannedFile {
  session: SessionRow
  source: SourceWatermark
  target: Target
  /** The file that goes to the same path instead. It is earlier in the plan. */
  rival?: PlannedFile
}

export function isChosenByMap({ ids, all, missing }: RestoreChoice): boolean {
  return !ids?.length && !all && !missing
}

/** Chooses the sessions and the files to restore, and where each goes. Documents are planned on their own. */
export async function planRestore(
  log: Log,
  choice: RestoreChoice,
  targetOf: TargetOf,
  warnings: Warning[],
): Promise<{ sessions: SessionRow[]; files: PlannedFile[] }> {
  const { ids, missing, to, generation = 1 } = choice
  const sessions = await chooseSessions(log, choice)
  const files: PlannedFile[] = []
  let generations = 1
  for (const session of sessions) {
    const cwd = choice.map ? await projectOf(log, session) : null
    for (const source of await chooseSources(log, session, choice)) {
      generations = Math.max(generations, source.detail.generation)
      if (source.kind === 'document') continue
      if (missing && (source.kind === 'retired' || !isMissing(log, source))) continue
      const target = targetOf(source.detail, { format: source.detail.format, cwd })
      if (isChosenByMap(choice) && !target.mapped) continue
      const obstacle = to === undefined ? whyNotInPlace(log, source, target) : undefined
      if (!obstacle) files.push({ session, source, target })
      else if (ids) warnings.push({ kind: 'skipped', path: source.path as string, message: obstacle })
    }
  }
  if (generation > generations)
    throw invalidInput(`No file has a generation ${generation}. The last is ${generations}.`)
  if (isChosenByMap(choice) && files.length === 0)
    throw invalidInput('No session with files has its cwd at or below an old path of the map. Check the paths.')
  return { sessions, files: withRivals(files) }
}

/** A subagent may work elsewhere, but its files lie with those of the session that started it. */
async function projectOf({ db }: Log, { cwd, relation, parentId }: SessionRow): Promise<string | null> {
  const parent = relation === 'subagent' && parentId !== null ? await findSession(db, parentId) : undefined
  return parent ? parent.cwd : cwd
}

function whyNotInPlace(log: Log, { kind, host }: SourceWatermark, { mapped }: Target): string | undefined {
  if (kind === 'retired') return 'The path is no longer that of this source. Restore it to a folder.'
  return mapped || (log.hostScope ?? host) === host ? undefined : `It is a file of ${host}. Restore it to a folder.`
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
  const all = await listWatermarks<SourceState>(log.db, ['source', 'retired', 'document'], { sessionIds: [sessionId] })
  all.sort((a, b) => a.detail.source - b.detail.source)
  const isRetaken = (source: SourceWatermark): boolean =>
    source.detail.broken === true && all.some(({ path, detail }) => path === source.path && !detail.broken)
  if (choice.source === undefined) return all.filter((source) => !source.detail.displaced && !isRetaken(source))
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
