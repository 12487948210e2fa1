import { descendantsOf, findSession, sessionsStartingWith } from '../../../projections/session-queries.js'
import type { SessionRow } from '../../../projections/sessions.js'
import type { SourceState, SourceWatermark } from '../../../projections/sources.js'
import { listWatermarks } from '../../../projections/watermarks.js'
import { invalidInput, JournalError } from '../../model/journal-error.js'
import { take } from '../../model/page.js'
import type { Database } from '../../model/projection.js'
import { isPulled, isShared, SHARED_PREFIX } from '../../model/source.js'
import { scanSessions } from '../../sessions/list-sessions.js'
import { resolveSession } from '../../sessions/resolve-session.js'
import type { NeedFinder } from '../needs.js'
import { faultOfFile, type Warning } from '../report.js'
import type { Ingestion } from '../stores/store-kind.js'
import { type ChosenSession, isChosenByMap, type RestoreChoice } from './restoration.js'
import type { ProjectMap } from './targets.js'

const isKept = ({ status }: SessionRow): boolean => status === 'active' || status === 'archived'

/** The sessions that a restore is about, each with the sources that were asked for, and then those that they need. */
export async function chooseSessions(
  log: Ingestion['log'],
  needs: NeedFinder,
  map: ProjectMap,
  choice: RestoreChoice,
  warnings: Warning[],
): Promise<ChosenSession[]> {
  const chosen = new Map<string, ChosenSession>()
  let generations = 1
  for (const session of await findSessions(log, choice)) {
    const sources = await chooseSources(log.db, session, choice)
    for (const { detail } of sources) generations = Math.max(generations, detail.generation)
    const mayMove = choice.map !== undefined || map.registryOf(session.format) !== undefined
    const cwd = mayMove ? await projectOf(log.db, map, session) : null
    const move = mayMove ? map.moveOf(session.format, await cwdToMap(log.db, map, session)) : undefined
    chosen.set(session.sessionId, { session, sources, cwd, move, own: await ownFiles(log, session, sources) })
  }
  if ((choice.generation ?? 1) > generations)
    throw invalidInput(`No file has a generation ${choice.generation}. The last is ${generations}.`)
  if (choice.source !== undefined) return [...chosen.values()]

  const isMoved = ({ cwd }: ChosenSession): boolean => map.pathOf(cwd) !== undefined
  // A set visits what is added to it, so the needs of a needed session are met too.
  const needing = new Set([...chosen.values()].filter((one) => !isChosenByMap(choice) || isMoved(one)))
  const absent = new Set<string>()
  for (const one of needing) {
    for (const id of await neededBy(needs, one, warnings)) {
      if (absent.has(id)) continue
      const known = chosen.get(id)
      if (known && needing.has(known)) continue
      const session = known?.session ?? (await findSession(log.db, id))
      if (!session) absent.add(id)
      else if (isKept(session)) {
        const sources = await chooseSources(log.db, session, {})
        // A marker may be among a project's own files.
        const needed = { session, sources, cwd: one.cwd, move: isShared(id) ? one.move : undefined, isNeeded: true }
        chosen.set(id, needed)
        needing.add(needed)
      } else if (choice.ids && !isShared(id)) {
        const message = `It needs the session "${id}", which is ${session.status}, and so is not restored.`
        warnings.push({ kind: 'skipped', path: one.sources[0]?.path ?? '', message })
      }
    }
  }
  if (choice.all || (choice.missing && !choice.ids?.length)) {
    for (const session of (await sessionsStartingWith(log.db, SHARED_PREFIX)).filter(isKept)) {
      if (chosen.has(session.sessionId)) continue
      const sources = await chooseSources(log.db, session, {})
      chosen.set(session.sessionId, { session, sources, cwd: null, isNeeded: true })
    }
  }
  return [...chosen.values()]
}

async function neededBy(
  needs: NeedFinder,
  { session, sources }: ChosenSession,
  warnings: Warning[],
): Promise<string[]> {
  const paths = sources.map(({ path }) => path as string)
  const ids = needs.sessionsOf(session, paths)
  for (const source of sources.filter(({ kind }) => kind === 'source')) {
    // The file's own turn meets the same damage, and reports it.
    const base = await needs.baseInJournal(source).catch((error) => void faultOfFile(error))
    if (base === undefined) continue
    const copies = await needs.sourcesWith(base)
    ids.push(...copies.map(({ sessionId }) => sessionId))
    if (copies.length > 0) continue
    const message = `It begins in another file, ${base}, which the journal does not hold. Its agent needs that to resume it.`
    warnings.push({ kind: 'skipped', path: source.path as string, message })
  }
  return ids
}

/** A subagent may work elsewhere, but its files lie with those of the session that started it. */
async function projectOf(db: Database, map: ProjectMap, session: SessionRow): Promise<string | null> {
  const { relation, parentId } = session
  const parent = relation === 'subagent' && parentId !== null ? await findSession(db, parentId) : undefined
  return cwdToMap(db, map, parent ?? session)
}

/** A session that a map has moved still answers to the cwd in its records, so that the map can be repeated or corrected. */
async function cwdToMap(db: Database, map: ProjectMap, { sessionId, cwd }: SessionRow): Promise<string | null> {
  const sources = await listWatermarks<SourceState>(db, 'source', { sessionIds: [sessionId] })
  const recorded = sources.flatMap(({ detail }) => detail.labels?.cwd ?? []).find((path) => map.pathOf(path))
  const isStill = recorded !== undefined && (map.pathOf(recorded) === cwd || map.pathOf(cwd) === undefined)
  return isStill ? recorded : cwd
}

async function ownFiles(
  log: Ingestion['log'],
  { sessionId, relation, parentId }: SessionRow,
  sources: readonly SourceWatermark[],
): Promise<SourceState[] | undefined> {
  if (!sources.some(({ host }) => isPulled(host))) return undefined
  const sessionIds = relation === 'subagent' && parentId !== null ? [sessionId, parentId] : [sessionId]
  const own = await listWatermarks<SourceState>(log.db, ['source', 'document'], { here: log, sessionIds })
  return own.map(({ detail }) => detail).reverse()
}

async function chooseSources(
  db: Database,
  { sessionId }: SessionRow,
  choice: RestoreChoice,
): Promise<SourceWatermark[]> {
  const all = await listWatermarks<SourceState>(db, ['source', 'retired', 'document'], { sessionIds: [sessionId] })
  all.sort((a, b) => a.detail.source - b.detail.source)
  const isRetaken = (source: SourceWatermark): boolean =>
    source.detail.broken === true && all.some(({ path, detail }) => path === source.path && !detail.broken)
  if (choice.source === undefined) return all.filter((source) => !source.detail.displaced && !isRetaken(source))
  const chosen = all.filter(({ detail }) => detail.source === choice.source)
  if (chosen.length === 0) throw invalidInput(`The session "${sessionId}" has no source ${choice.source}.`)
  return chosen
}

async function findSessions(log: Ingestion['log'], { ids = [], all, source }: RestoreChoice): Promise<SessionRow[]> {
  if (all || ids.length === 0) return take(scanSessions(log, { includeSubagents: true }), Number.POSITIVE_INFINITY)
  const chosen = new Map<string, SessionRow>()
  for (const id of ids) {
    const session = await resolveSession(log.db, id)
    if (!isKept(session))
      throw new JournalError(
        'session_deleted',
        `The session "${session.sessionId}" is ${session.status}, so it is not restored.`,
      )
    const family = source === undefined ? await conversationFrom(log.db, session) : [session]
    if (family.every(({ sourceCount }) => sourceCount === 0)) {
      throw invalidInput(
        `The session "${session.sessionId}" was not synced from a file, so there is none to restore. Export it instead.`,
      )
    }
    for (const member of family) chosen.set(member.sessionId, member)
  }
  return [...chosen.values()]
}

/** A session, those in which it goes on, and the subagents of them all. */
async function conversationFrom(db: Database, first: SessionRow): Promise<SessionRow[]> {
  const found = new Map([[first.sessionId, first]])
  for (const { sessionId } of found.values())
    for (const relation of ['subagent', 'continuation'] as const)
      for (const session of await descendantsOf(db, sessionId, relation)) found.set(session.sessionId, session)
  // A parent comes before its subagents, and takes them with it if it is deleted.
  for (const [id, one] of found)
    if (!isKept(one) || (one !== first && one.relation === 'subagent' && !found.has(one.parentId as string)))
      found.delete(id)
  return [...found.values()]
}
