import { lstatSync } from 'node:fs'
import type { SourceWatermark } from '../../projections/sources.js'
import type { Log } from '../log/log.js'
import { JournalError, throwIfAborted } from '../model/journal-error.js'
import { fullPath, type Location } from '../model/source.js'
import { bytesOf, type Extent, findDivergence, sizeOfExtents } from './extents.js'
import { Intake } from './intake.js'
import { emptyReport, type Warning } from './report.js'
import { findKnown } from './scan.js'
import { SourceFile } from './source-file.js'
import { SourceWriter } from './source-writer.js'
import { syncFiles } from './sync-files.js'
import { writeFileSafely } from './write-file.js'

export interface FileRestore {
  source: SourceWatermark
  extents: Extent[]
  target: Location
  force?: boolean
  dryRun?: boolean
  signal: AbortSignal
  onBytes(count: number): void
  warn(warning: Omit<Warning, 'path'>): void
}

export type Outcome = 'restored' | 'unchanged' | { conflict: string; kind?: Warning['kind'] }

/** Writes one file. Its target is known to stay inside its folder. */
export async function restoreFile(log: Log, restore: FileRestore): Promise<Outcome> {
  const { extents, target, force, dryRun } = restore
  const path = fullPath(target)
  const existing = lstatSync(path, { throwIfNoEntry: false })
  if (existing && !existing.isFile())
    return { conflict: 'Something that is not a file is in its place. Move that away.' }

  const isSame = async (file: SourceFile): Promise<boolean> =>
    file.size === sizeOfExtents(extents) && !(await findDivergence(log.db, file, extents, 'bytes'))
  if (existing && (await SourceFile.use(path, isSame))) return 'unchanged'
  if (existing && !force)
    return { conflict: 'It differs from the journal. Sync it, or force the restore, which journals it first.' }
  if (dryRun) return 'restored'

  const replaced = existing && (await journalTarget(log, restore))
  if (replaced?.detail.displaced) await letGo(log, replaced, restore)
  if (!(await writeFileSafely(path, contentOf(log, restore), replaced?.detail.stat)))
    return { conflict: 'It changed during the restore. Try again.' }
  // Otherwise the bytes that were replaced would now be "the file as last synced".
  if (replaced && !replaced.detail.displaced) await journalTarget(log, restore)
  return 'restored'
}

async function* contentOf(log: Log, { extents, signal, onBytes }: FileRestore): AsyncGenerator<Buffer> {
  for (const extent of extents) {
    throwIfAborted(signal)
    yield await bytesOf(log.db, extent)
    onBytes(extent.length)
  }
}

/** Syncs the file at the target into the session: as the source that follows that path, or else as a displaced one. */
async function journalTarget(log: Log, { source, target, signal }: FileRestore): Promise<SourceWatermark | undefined> {
  const { sessionId, detail } = source
  const path = fullPath(target)
  const known = await findKnown(log, path, sessionId)
  const claim = {
    sessionId,
    format: detail.format,
    mode: detail.mode,
    displaced: known ? known.detail.displaced : true,
  }
  const report = emptyReport()
  await syncFiles(
    log,
    [{ location: known?.detail ?? target, stats: lstatSync(path), known, said: {}, claim }],
    report,
    { signal },
  )
  const failure = report.warnings.find(({ kind }) => kind === 'unreadable')
  if (failure) throw new JournalError('io_error', failure.message)
  return findKnown(log, path, sessionId)
}

/** Nobody asked to follow a copy: it would be missed when it is removed, and put back by a restore of what is missing. */
async function letGo(log: Log, displaced: SourceWatermark, { warn }: FileRestore): Promise<void> {
  const { sessionId, detail } = displaced
  const message = `The file that was here is kept as source ${detail.source} of "${sessionId}", which can be restored to another folder.`
  const intake = new Intake(log)
  SourceWriter.of(intake, displaced, () => warn({ kind: 'displaced', message })).retire()
  await intake.flush()
}
