import { setTimeout as sleep } from 'node:timers/promises'
import type { Agent } from '../agents/agent.js'
import type { Log } from '../log/log.js'
import { isAbsence, messageOf, throwIfAborted } from '../model/journal-error.js'
import { fullPath, isShared } from '../model/source.js'
import { isInside, statsOf } from '../sources/paths.js'
import { emptyReport } from '../sources/report.js'
import { discoverFolders, pathsOf } from '../sources/scan/roots.js'
import { scan } from '../sources/scan/scan.js'
import { realPathOf } from '../sources/scan/walk.js'
import type { Sources } from '../sources/sources.js'
import { FileHistories } from '../sources/stores/files/file-histories.js'

/** What the journal holds of one agent on this machine. */
export interface Coverage {
  agent: Agent
  /** Those of its folders and files that exist. */
  paths: string[]
  sessions: number
  /** When the journal last took something from it. */
  asOf: string | null
  /** The files that have what the journal lacks. */
  behind: string[]
  unreadable?: string
}

/** A hook or a watch takes a change within this time. */
const CATCH_UP_MS = 3000

/** Of each agent that is here or that the journal has files from. An agent at work is always a moment ahead, which is no lag. */
export async function coverageOf(log: Log, sources: Sources, signal: AbortSignal): Promise<Coverage[]> {
  const first = await survey(log, sources, signal)
  const changes = first.flatMap(({ behind }) => behind.flatMap((path) => [path, `${path}-wal`]))
  if (!changes.some((path) => Date.now() - (statsOf(path)?.mtimeMs ?? 0) < CATCH_UP_MS)) return first
  await sleep(CATCH_UP_MS, undefined, { signal })
  return (await survey(log, sources, signal)).map((now) => {
    const before = first.find(({ agent }) => agent === now.agent)
    const [wereBehind, hasMoved] = [new Set(before?.behind), now.asOf !== before?.asOf]
    const isBusy = (path: string): boolean => hasMoved && Date.now() - (statsOf(path)?.mtimeMs ?? 0) < CATCH_UP_MS
    return { ...now, behind: now.behind.filter((path) => wereBehind.has(path) && !isBusy(path)) }
  })
}

async function survey(log: Log, { agents, ingestion }: Sources, signal: AbortSignal): Promise<Coverage[]> {
  const { known, stores } = ingestion
  const tallies = agents.map((agent) => ({
    agent,
    paths: pathsOf(agent).flatMap((path) => realPathOf(path) ?? []),
    ids: new Set<string>(),
    position: 0,
    behind: new Set<string>(),
    unreadable: undefined as string | undefined,
  }))
  const places = tallies.flatMap((tally) =>
    stores.withSideFolders(tally.paths.map((path) => ({ path }))).map(({ path }) => ({ path, tally })),
  )
  // The last place to hold a file is the nearest. A file elsewhere is of the agent whose format it has.
  const tallyOf = (file: string, format?: string): (typeof tallies)[number] | undefined =>
    places.findLast(({ path }) => isInside(file, path))?.tally ?? tallies.find(({ agent }) => agent.name === format)
  const cannotRead = (path: string, message: string): void => {
    const tally = tallyOf(path)
    if (tally) tally.unreadable ??= `${path}: ${message}`
  }

  for (const { path, sessionId, position, detail } of [...(await known.files()), ...(await known.documents())]) {
    const tally = tallyOf(path as string, (detail as { format?: string }).format)
    if (!tally) continue
    if (sessionId && !isShared(sessionId)) tally.ids.add(sessionId)
    tally.position = Math.max(tally.position, position)
  }

  const [report, roots, histories] = [emptyReport(), await known.roots(), new FileHistories(log.db)]
  for (const path of discoverFolders(agents, report.warnings))
    if (!roots.some((root) => root.path === path)) roots.push({ path, isFile: statsOf(path)?.isFile() })
  for (const found of await scan(ingestion, roots, true, report)) {
    const path = fullPath(found.location)
    try {
      const sessions = await found.kind.preview(ingestion, found, { signal, histories })
      if (sessions.length > 0) tallyOf(path, found.known?.detail.format)?.behind.add(path)
    } catch (error) {
      throwIfAborted(signal)
      if (!isAbsence(error)) cannotRead(path, `It cannot be read (${messageOf(error)}).`)
    }
  }
  for (const { kind, path, message } of report.warnings) if (kind === 'unreadable') cannotRead(path, message)

  const coverage: Coverage[] = []
  for (const { ids, position, behind, ...rest } of tallies) {
    if (rest.paths.length === 0 && position === 0) continue
    const last = await log.db
      .selectFrom('events')
      .select('recordedAt')
      .where('position', '=', position)
      .executeTakeFirst()
    const asOf = last ? new Date(Number(last.recordedAt)).toISOString() : null
    coverage.push({ ...rest, sessions: ids.size, asOf, behind: [...behind] })
  }
  return coverage
}
