import type { Agent } from '../../agents/agent.js'
import { fullPath } from '../../model/source.js'
import { purgeOrphans } from '../../sessions/lifecycle/tombstones.js'
import { type KnownRoot, KnownSources } from '../known-sources.js'
import { emptyReport, type SyncReport } from '../report.js'
import { type ChangedFile, FILES_PER_QUERY, rootOf, scan } from '../scan/scan.js'
import { STORE_KINDS } from '../stores/kinds.js'
import type { Ingestion, IngestRun } from '../stores/store-kind.js'
import { Stores } from '../stores/stores.js'

/** Journals what a scan found, kind by kind. */
export async function ingest(ingestion: Ingestion, files: readonly ChangedFile[], run: IngestRun): Promise<void> {
  let left = files
  for (const kind of STORE_KINDS) {
    const own = left.filter((file) => file.kind === kind)
    const taken = await kind.ingest(ingestion, own, run)
    left = left.filter(({ known, location }) => known || !taken.has(fullPath(location)))
  }
  if (files.length > 0) await purgeOrphans(ingestion.log)
}

/** Journals the tails of a few files without walking their roots, and leaves the verifying of old bytes to a full sync. */
export async function ingestPaths(
  ingestion: Ingestion,
  roots: readonly KnownRoot[],
  paths: readonly string[],
  work: Omit<IngestRun, 'report'>,
): Promise<SyncReport> {
  const report = emptyReport()
  const files: ChangedFile[] = []
  const all = ingestion.stores.withSideFolders(roots)
  const rooted = new Map<string, KnownRoot>()
  for (const path of paths.toSorted()) {
    const root = rootOf(ingestion.stores, path, all)
    if (root) rooted.set(path, root)
  }
  const left = Array.from(rooted, ([path, root]) => ({ ...root, path, isFile: true }))
  while (left.length > 0) {
    for (const found of await scan(ingestion, left.splice(0, FILES_PER_QUERY), false, report)) {
      const path = fullPath(found.location)
      const root = rooted.get(path) as KnownRoot
      const location = found.known ? found.location : ingestion.known.locationOf(path, root)
      files.push({ ...found, location, root, quick: true })
    }
  }
  // As in a scan, a side folder's files come after the transcripts.
  files.sort((a, b) => Number('home' in a.root) - Number('home' in b.root))
  await ingest(ingestion, files, { ...work, report })
  return report
}

export function ingestionOf(log: Ingestion['log'], agents: readonly Agent[]): Ingestion {
  return { log, known: new KnownSources(log), stores: new Stores(agents, log) }
}
