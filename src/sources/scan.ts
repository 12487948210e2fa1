import { existsSync, type Stats, statSync } from 'node:fs'
import { dirname, relative, sep } from 'node:path'
import { setImmediate as yieldToEventLoop } from 'node:timers/promises'
import type { Root, SourceState, SourceWatermark } from '../../projections/sources.js'
import { listWatermarks } from '../../projections/watermarks.js'
import type { Log } from '../log/log.js'
import { ensure } from '../model/ensure.js'
import { isAbsence } from '../model/journal-error.js'
import { fullPath, type Location, stampOf } from '../model/source.js'
import { kindsFor } from './documents/kinds.js'
import { stampWithWal } from './documents/open-database.js'
import { knownStamps } from './documents/stamps.js'
import type { Claim } from './layouts/layout.js'
import { isConsidered, sessionOfPath, withSlashes } from './layouts/layouts.js'
import type { SyncReport } from './report.js'
import type { KnownRoot } from './roots.js'
import { unreadable, walk } from './walk.js'

const FILES_BETWEEN_YIELDS = 2000

/** A file that may hold something new. */
export interface Found {
  location: Location
  stats: Pick<Stats, 'ino' | 'size' | 'mtimeMs'>
  known?: SourceWatermark
  /** What the caller said about the file, or the folder that holds it. */
  said: Root
  /** Whose it is, when that is not for the file to say. */
  claim?: Claim
  /** Verifies only the last slice of what is known, and leaves the rest to the next sync. */
  quick?: boolean
  /** It is to be read as a document. A file can be found once as that, and once as lines or bytes. */
  document?: true
}

export function isInside(path: string, folder: string): boolean {
  return path === folder || path.startsWith(folder.endsWith(sep) ? folder : folder + sep)
}

/** Of several watermarks for one path, the one of the named session, or else the latest. */
function pickKnown(
  candidates: readonly SourceWatermark[] | undefined,
  sessionId?: string,
): SourceWatermark | undefined {
  return candidates?.findLast((source) => sessionId === undefined || source.sessionId === sessionId)
}

/** The watermark that a path has now. */
export async function findKnown(log: Log, path: string, sessionId?: string): Promise<SourceWatermark | undefined> {
  return pickKnown(await listWatermarks<SourceState>(log.db, 'source', { host: log.hostScope, path }), sessionId)
}

/** Finds the new and changed files by `stat` alone, in sorted order. `everywhere` adds known files that no root holds. */
export async function scan(
  log: Log,
  roots: readonly KnownRoot[],
  everywhere: boolean,
  report: SyncReport,
): Promise<Found[]> {
  const only = !everywhere && roots.length === 1 && roots[0]?.isFile ? roots[0].path : undefined
  const known = new Map<string, SourceWatermark[]>()
  for (const source of await listWatermarks<SourceState>(log.db, 'source', { host: log.hostScope, path: only })) {
    ensure(known, source.path as string, () => []).push(source)
  }

  const documents = new Map<string, KnownRoot>()
  const paths = new Map<string, KnownRoot | undefined>()
  for (const path of known.keys())
    if (everywhere || roots.some((root) => isInside(path, root.path))) paths.set(path, undefined)
  let seen = 0
  for (const root of roots) {
    for (const path of root.isFile ? [root.path] : walk(root.path, report.warnings)) {
      if (++seen % FILES_BETWEEN_YIELDS === 0) await yieldToEventLoop()
      if (!root.sessionId && !documents.has(path) && kindsFor(path).length > 0) documents.set(path, root)
      const isCandidate = root.isFile || known.has(path) || isConsidered(path)
      if (isCandidate && (!paths.get(path) || root.sessionId || root.format)) paths.set(path, root)
    }
  }

  const changed: Found[] = []
  const stamps = await knownStamps(log, only)
  for (const [path, root] of documents) {
    if (++seen % FILES_BETWEEN_YIELDS === 0) await yieldToEventLoop()
    const stats = statOf(path, undefined, report)
    const last = stamps.get(path)
    if (stats && last?.stamp !== stampWithWal(path, stats))
      changed.push({ location: locationUnder(log, path, root), stats, said: root, document: true })
    else if (last?.recognised && isOnlyDocument(path, known.has(path))) {
      paths.delete(path)
      if (stats) report.sources++
    }
  }
  for (const [path, { recognised }] of stamps) {
    const isAsked = everywhere || roots.some((root) => isInside(path, root.path))
    if (recognised && isAsked && isOnlyDocument(path, known.has(path)) && !existsSync(path)) report.missing++
  }
  for (const [path, root] of paths) {
    if (++seen % FILES_BETWEEN_YIELDS === 0) await yieldToEventLoop()
    const source = pickKnown(known.get(path), root?.sessionId)
    const stats = statOf(path, source, report)
    if (!stats) continue
    const sameFormat =
      root?.format === undefined || source?.detail.mode !== 'lines' || root.format === source.detail.format
    if (sameFormat && source?.detail.stat === stampOf(stats)) report.sources++
    else
      changed.push({
        location: source?.detail ?? locationUnder(log, path, root as KnownRoot),
        stats,
        known: source,
        said: root ?? {},
      })
  }
  return sortedBy(changed, ({ location }) => withSlashes(fullPath(location)))
}

/** A document that is a file of lines has its bytes kept too. */
export function isOnlyDocument(path: string, isKnownSource: boolean): boolean {
  return !isKnownSource && !/\.jsonl(\.gz)?$/.test(path)
}

/** The sessions that changed last come first, each with its files still in sorted order. */
export function newestFirst(files: readonly Found[]): Found[] {
  const groups = new Map<string, Found[]>()
  for (const file of files) {
    const path = fullPath(file.location)
    ensure(groups, sessionOfPath(path) ?? file.known?.sessionId ?? path, () => []).push(file)
  }
  return sortedBy(
    [...groups.values()],
    (group) => -group.reduce((latest, { stats }) => Math.max(latest, stats.mtimeMs), 0),
  ).flat()
}

function statOf(path: string, source: SourceWatermark | undefined, report: SyncReport): Stats | undefined {
  try {
    const stats = statSync(path, { throwIfNoEntry: false })
    if (stats && !stats.isFile()) throw new Error('it is not a file')
    if (!stats && source) report.missing++
    return stats
  } catch (error) {
    if (!isAbsence(error)) report.warnings.push(unreadable(path, error))
    else if (source) report.missing++
    return undefined
  }
}

export function locationUnder({ host }: Log, path: string, { path: registered, isFile }: KnownRoot): Location {
  const root = isFile ? dirname(registered) : registered
  return { host, root, path: withSlashes(relative(root, path)) }
}

function sortedBy<T>(items: T[], keyOf: (item: T) => string | number): T[] {
  const keyed = items.map((item) => ({ item, key: keyOf(item) }))
  return keyed.sort((a, b) => (a.key < b.key ? -1 : a.key > b.key ? 1 : 0)).map(({ item }) => item)
}
