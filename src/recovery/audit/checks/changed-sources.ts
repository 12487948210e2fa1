import { existsSync } from 'node:fs'
import { basename } from 'node:path'
import { isDeleted } from '../../../../projections/session-queries.js'
import type { Watermark } from '../../../../projections/watermarks.js'
import type { Agent } from '../../../agents/agent.js'
import { isAbsence } from '../../../model/journal-error.js'
import { fullPath, inodeOf, modifiedAt } from '../../../model/source.js'
import { ingest } from '../../../sources/ingest/ingest.js'
import { plainFormOf, statsOf, withSlashes } from '../../../sources/paths.js'
import { emptyReport } from '../../../sources/report.js'
import { type ChangedFile, scan } from '../../../sources/scan/scan.js'
import { documentKind } from '../../../sources/stores/documents/document-kind.js'
import { Marks } from '../../../sources/stores/documents/stamps.js'
import { FileHistories } from '../../../sources/stores/files/file-histories.js'
import type { FoundFile, Ingestion } from '../../../sources/stores/store-kind.js'
import {
  type AgentChecks,
  counted,
  type Finding,
  findingOf,
  type Inspection,
  note,
  repairable,
  run,
  type Subject,
  unsafe,
} from '../finding.js'
import { isOffloaded, syncedFiles } from '../look-ups.js'
import { archiveFolders } from './twins.js'

/** The files that a sync would read, but for those that would give it nothing. */
export async function* changedSources({ ingestion, deep, signal, pause }: Inspection): AsyncGenerator<Finding> {
  const report = emptyReport()
  const changed = await scan(ingestion, await ingestion.known.roots(), true, report)
  if (deep) changed.push(...(await markedDatabases(ingestion, changed)))
  for (const { kind, path, message } of report.warnings)
    if (kind === 'unreadable') yield unsafe('unreadable_source', { path }, `${message} ${run('sync')}`)

  const histories = new FileHistories(ingestion.log.db)
  const inodes = new Set(changed.map(({ stats }) => String(stats.ino)))
  const wasRotated = ({ known, stats }: FoundFile): boolean => {
    const inode = inodeOf(known?.detail.stat) ?? ''
    return inode !== String(stats.ino) && inodes.has(inode)
  }
  const behind = new Map<ChangedFile, Subject>()
  for (const [index, found] of changed.entries()) {
    const { known, stats, kind, location } = found
    const subject = { sessionId: known?.sessionId, path: fullPath(location) }
    try {
      if (known && !known.detail.offloaded && stats.size < known.detail.size && !wasRotated(found)) {
        const { size, generation } = known.detail
        const problem = `The file is ${counted(size - stats.size, 'byte')} shorter than the journal's copy. If that was meant, sync it.`
        const undo = run('restore', known.sessionId, '--generation', generation, '--force')
        yield unsafe('source_shrunken', subject, `${problem} To undo it: ${undo}`)
      } else {
        const sessions = await kind.preview(ingestion, found, { signal, histories })
        if (sessions.length > 0)
          behind.set(found, { ...subject, sessionId: (sessions.length === 1 && sessions[0]) || undefined })
      }
    } catch (error) {
      if (!isAbsence(error)) yield findingOf(error, subject)
    }
    await pause(index / changed.length)
  }

  // All in one sync, which can then tell moves and rotations from new files.
  const sync = (): Promise<void> =>
    ingest(ingestion, [...behind.keys()], { report: emptyReport(), signal, ignoresMarks: true })
  const byPath = new Map(Array.from(behind.values(), (subject) => [subject.path, subject]))
  for (const subject of byPath.values())
    yield repairable('source_behind', subject, 'The file has what the journal lacks.', sync)
}

/** The databases that seem unchanged. A sync may have passed over an edit of a row that left its session's mark as it was. */
async function markedDatabases({ log, known, stores }: Ingestion, changed: ChangedFile[]): Promise<ChangedFile[]> {
  const seen = new Set(changed.map(({ location }) => fullPath(location)))
  const found: ChangedFile[] = []
  for (const { detail: location } of await known.documents()) {
    const path = fullPath(location)
    if (seen.has(path) || stores.ofDocument(location.document).kind !== 'sqlite') continue
    seen.add(path)
    const stats = statsOf(path)
    if (stats && (await new Marks(log, path).areKept())) found.push({ kind: documentKind, location, stats, root: {} })
  }
  return found
}

export type AuditedAgent = Pick<Agent, 'name' | 'retention'> & AgentChecks

/** Nothing tells a lost file from one that a person removed, so only a person may put it back. */
export async function* missingSources(
  inspection: Inspection,
  agents: readonly AuditedAgent[],
): AsyncGenerator<Finding> {
  const { log, known, stores } = inspection.ingestion
  const sources: Watermark<{ document?: string; absent?: true; format?: string; stat?: string }>[] = [
    ...(await known.files()),
    ...(await known.documents()),
  ]
  const folders = archiveFolders(stores)
  const normalised = (path: string): string => withSlashes(plainFormOf(path)).replace(folders, '')
  const paths = new Set(sources.map(({ path }) => path as string))
  const present = new Set([...paths].filter(existsSync).map(normalised))
  const explainers = new Map(agents.map(({ name, absenceExplainer }) => [name, absenceExplainer?.(inspection)]))
  let newcomers: Set<string> | undefined

  for (const [index, { sessionId, path: file, detail }] of sources.sort((a, b) => a.position - b.position).entries()) {
    await inspection.pause(index / sources.length)
    const path = file as string
    if (present.has(normalised(path)) && !detail.absent) continue
    const store = detail.document ? stores.ofDocument(detail.document) : stores.documentsAt(path).at(-1)
    if (store?.isIndex || store?.isTransient) continue
    if ((await isDeleted(log.db, sessionId)) || (await isOffloaded(known, path))) continue
    if (detail.document && store?.tombstones && (await explainers.get(store.format)?.(path, sessionId))) continue
    newcomers ??= await namesBeside(inspection, paths)
    // It has moved, and its new place is reported as behind.
    if (newcomers.has(plainFormOf(basename(path))) && basename(path).includes(sessionId)) continue

    const subject = { sessionId, path }
    const remedy = `The journal holds it, and can put it back. ${run('restore', sessionId, ...(detail.absent ? ['--to', 'DIR'] : ['--missing']))}`
    const agent = agents.find(({ name }) => name === detail.format)
    const retentionMs = agent?.retention?.(withSlashes(path)) ?? Number.POSITIVE_INFINITY
    if (stores.mayVanish(path))
      yield note('source_missing', subject, `The file is gone, as such files come and go. ${remedy}`)
    else if (detail.absent || Date.now() - (modifiedAt(detail.stat) ?? Date.now()) > retentionMs)
      yield note('source_missing', subject, `The agent has cleared the session away. ${remedy}`)
    else yield unsafe('source_missing', subject, `The file is gone, perhaps on purpose. ${remedy}`)
  }
}

/** The names of the files in synced folders that the journal does not know yet. */
async function namesBeside(inspection: Inspection, known: ReadonlySet<string>): Promise<Set<string>> {
  const names = new Set<string>()
  for await (const file of syncedFiles(inspection, /\.json/))
    if (!known.has(fullPath(file))) names.add(plainFormOf(basename(file.path)))
  return names
}
