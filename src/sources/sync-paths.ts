import type { Log } from '../log/log.js'
import { kindsFor } from './documents/kinds.js'
import { isConsidered } from './layouts/layouts.js'
import { emptyReport, type SyncReport } from './report.js'
import type { KnownRoot } from './roots.js'
import { type Found, isInside, locationUnder, scan } from './scan.js'
import { type FilesOptions, syncFiles } from './sync-files.js'

/** The root under which a full sync would take the file, if it would. One that says what the file is goes first. */
export function rootOf(path: string, roots: readonly KnownRoot[]): KnownRoot | undefined {
  const mayBeSource = isConsidered(path) || kindsFor(path).length > 0
  const holders = roots.filter((root) => (root.isFile ? root.path === path : mayBeSource && isInside(path, root.path)))
  return holders.findLast(({ sessionId, format }) => sessionId || format) ?? holders[0]
}

/** Journals the tails of a few files without walking their roots, and leaves the verifying of old bytes to a full sync. */
export async function syncPaths(
  log: Log,
  roots: readonly KnownRoot[],
  paths: readonly string[],
  options: FilesOptions,
): Promise<SyncReport> {
  const report = emptyReport()
  const files: Found[] = []
  for (const path of paths.toSorted()) {
    const root = rootOf(path, roots)
    if (!root) continue
    for (const found of await scan(log, [{ ...root, path, isFile: true }], false, report)) {
      const location = found.known ? found.location : locationUnder(log, path, root)
      files.push({ ...found, location, said: root, quick: true })
    }
  }
  await syncFiles(log, files, report, options)
  return report
}
