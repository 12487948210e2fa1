import { type Stats, statSync } from 'node:fs'
import { setImmediate as yieldToEventLoop } from 'node:timers/promises'
import { ensure } from '../../model/ensure.js'
import { isAbsence } from '../../model/journal-error.js'
import { fullPath } from '../../model/source.js'
import type { KnownRoot } from '../known-sources.js'
import { isInside, withSlashes } from '../paths.js'
import { type SyncReport, unreadable, type Warning } from '../report.js'
import { STORE_KINDS } from '../stores/kinds.js'
import type { FoundFile, Ingestion, Seen, StoreKind } from '../stores/store-kind.js'
import type { Stores } from '../stores/stores.js'
import { walk } from './walk.js'

const FILES_BETWEEN_YIELDS = 2000
/** Up to so many files are looked up by their paths, and not among all that are known. */
export const FILES_PER_QUERY = 500

/** A file can be found once for each kind. */
export interface ChangedFile extends FoundFile {
  kind: StoreKind
}

/** A file that was seen before, or that the walk of `root` came to. */
interface Candidate {
  seen: ((root?: KnownRoot) => Seen) | undefined
  root: KnownRoot | undefined
}

/** Finds the new and changed files by `stat` alone, in sorted order. `everywhere` adds known files that no root holds. */
export async function scan(
  ingestion: Ingestion,
  given: readonly KnownRoot[],
  everywhere: boolean,
  report: SyncReport,
): Promise<ChangedFile[]> {
  const { known, stores } = ingestion
  const roots = stores.withSideFolders(given)
  const areFewFiles = roots.length > 0 && roots.length <= FILES_PER_QUERY && roots.every(({ isFile }) => isFile)
  const only = areFewFiles && !everywhere ? roots.map(({ path }) => path) : undefined
  const isAsked = (path: string): boolean =>
    everywhere || areFewFiles || roots.some((root) => isInside(path, root.path))
  const searches = []
  for (const kind of STORE_KINDS) {
    const files = new Map<string, Candidate>()
    for (const [path, seen] of await kind.lastSeen(ingestion, only))
      if (isAsked(path)) files.set(path, { seen, root: undefined })
    searches.push({ kind, files })
  }

  const isWanted = (path: string): boolean => stores.matches(path)
  const isSkipped = (folder: string): boolean => stores.passesOver(folder)
  let looked = 0
  for (const root of roots) {
    for (const path of root.isFile ? [root.path] : walk(root.path, report.warnings, isWanted, isSkipped)) {
      if (++looked % FILES_BETWEEN_YIELDS === 0) await yieldToEventLoop()
      for (const { kind, files } of searches) {
        const file = files.get(path)
        if (!file?.seen?.(root).isSource && !(mayHold(stores, root, path) && kind.matches(stores, path, root))) continue
        if (!file) files.set(path, { seen: undefined, root })
        else if (!file.root || root.sessionId || root.format) file.root = root
      }
    }
  }

  const changed: ChangedFile[] = []
  const counted = new Set<string>()
  for (const { kind, files } of searches) {
    for (const [path, { seen, root }] of files) {
      if (++looked % FILES_BETWEEN_YIELDS === 0) await yieldToEventLoop()
      if (counted.has(path)) continue
      const { stamp, isSource, known: source, locate } = seen?.(root) ?? {}
      const stats = statOf(path, report.warnings)
      if (stats === 'unreadable') continue
      if (stats && stamp !== kind.stampOf(path, stats, stores)) {
        const location = source?.detail ?? (root ? known.locationOf(path, root) : await locate?.())
        if (location) changed.push({ kind, location, stats, known: source, root: root ?? {} })
      } else if (isSource) {
        report[stats ? 'sources' : 'missing']++
        if (kind !== STORE_KINDS.at(-1)) counted.add(path)
      }
    }
  }
  // A session begins with its transcript, and not with what lies in a side folder.
  return sortedBy(changed, ({ location, root }) => `${Number('home' in root)}${withSlashes(fullPath(location))}`)
}

/** The sessions that changed last come first, each with its files still in sorted order. */
export function newestFirst(stores: Stores, files: readonly ChangedFile[]): ChangedFile[] {
  const groups = new Map<string, ChangedFile[]>()
  for (const file of files) {
    const path = fullPath(file.location)
    ensure(groups, stores.sessionOf(path) ?? file.known?.sessionId ?? path, () => []).push(file)
  }
  return sortedBy(
    [...groups.values()],
    (group) => -group.reduce((latest, { stats }) => Math.max(latest, stats.mtimeMs), 0),
  ).flat()
}

/** The root under which a full sync would take the file, if it would. One that says what the file is goes first. */
export function rootOf(stores: Stores, path: string, roots: readonly KnownRoot[]): KnownRoot | undefined {
  const mayBeSource = STORE_KINDS.some((kind) => kind.matches(stores, path))
  const holders = roots.filter((root) =>
    root.isFile ? root.path === path : mayBeSource && isInside(path, root.path) && mayHold(stores, root, path),
  )
  return holders.findLast(({ sessionId, format }) => sessionId || format) ?? holders[0]
}

/** Of a side folder, only the files that an agent names are opened. */
function mayHold(stores: Stores, { home }: KnownRoot, path: string): boolean {
  return home === undefined || stores.sessionOf(path) !== undefined
}

function statOf(path: string, warnings: Warning[]): Stats | 'unreadable' | undefined {
  try {
    const stats = statSync(path, { throwIfNoEntry: false })
    if (stats && !stats.isFile()) throw new Error('it is not a file')
    return stats
  } catch (error) {
    if (isAbsence(error)) return undefined
    warnings.push(unreadable(path, error))
    return 'unreadable'
  }
}

function sortedBy<T>(items: T[], keyOf: (item: T) => string | number): T[] {
  const keyed = items.map((item) => ({ item, key: keyOf(item) }))
  return keyed.sort((a, b) => (a.key < b.key ? -1 : a.key > b.key ? 1 : 0)).map(({ item }) => item)
}
