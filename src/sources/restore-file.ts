import { lstatSync } from 'node:fs'
import type { SourceState, SourceWatermark } from '../../projections/sources.js'
import { listWatermarks } from '../../projections/watermarks.js'
import type { Log } from '../log/log.js'
import { JournalError, throwIfAborted } from '../model/journal-error.js'
import { fullPath, type Location } from '../model/source.js'
import { bytesOf, type Extent, findDivergence, sizeOfExtents } from './extents.js'
import { emptyReport } from './report.js'
import { pickKnown } from './scan.js'
import { SourceFile } from './source-file.js'
import { syncFiles } from './sync-files.js'
import { staysInside, writeFileSafely } from './write-file.js'

export interface FileRestore {
  source: SourceWatermark
  extents: Extent[]
  target: Location
  force?: boolean
  dryRun?: boolean
  signal: AbortSignal
  onBytes(count: number): void
}

export type Outcome = 'restored' | 'unchanged' | { conflict: string }

export async function restoreFile(log: Log, restore: FileRestore): Promise<Outcome> {
  const { extents, target, force, dryRun } = restore
  const path = fullPath(target)
  if (!staysInside(path, target.root)) return { conflict: `It leads out of ${target.root}, so it was not written.` }
  const existing = lstatSync(path, { throwIfNoEntry: false })
  if (existing && !existing.isFile())
    return { conflict: 'Something that is not a file is in its place. Move that away.' }

  const isSame = async (file: SourceFile): Promise<boolean> =>
    file.size === sizeOfExtents(extents) && !(await findDivergence(log.db, file, extents, 'bytes'))
  if (existing && (await SourceFile.use(path, isSame))) return 'unchanged'
  if (existing && !force)
    return { conflict: 'It differs from the journal. Sync it, or force the restore, which journals it first.' }
  if (dryRun) return 'restored'

  const journaled = existing && (await journalTarget(log, restore))
  if (!(await writeFileSafely(path, contentOf(log, restore), journaled)))
    return { conflict: 'It changed during the restore. Try again.' }
  // Otherwise the bytes that were replaced would now be "the file as last synced".
  if (existing) await journalTarget(log, restore)
  return 'restored'
}

async function* contentOf(log: Log, { source, extents, signal, onBytes }: FileRestore): AsyncGenerator<Buffer> {
  let offset = 0
  for (const extent of extents) {
    throwIfAborted(signal)
    if (extent.place.offset !== offset) {
      throw new JournalError(
        'journal_corrupt',
        `The journal lacks bytes ${offset} to ${extent.place.offset} of ${source.path}.`,
      )
    }
    yield await bytesOf(log.db, extent)
    offset += extent.length
    onBytes(extent.length)
  }
}

/** Syncs the file at the target into the session, and gives the stamp of the file that the journal then holds. */
async function journalTarget(log: Log, { source, target, signal }: FileRestore): Promise<string | undefined> {
  const { sessionId, detail } = source
  const path = fullPath(target)
  const watermark = async (): Promise<SourceWatermark | undefined> =>
    pickKnown(await listWatermarks<SourceState>(log.db, 'source', { host: log.hostScope, path }), sessionId)

  const claim = { sessionId, format: detail.format, mode: detail.mode }
  const found = { location: target, stats: lstatSync(path), known: await watermark(), said: {}, claim }
  await syncFiles(log, [found], emptyReport(), { signal })
  return (await watermark())?.detail.stat
}
