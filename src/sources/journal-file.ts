import { lstatSync } from 'node:fs'
import type { SourceWatermark } from '../../projections/sources.js'
import type { Log } from '../log/log.js'
import { JournalError } from '../model/journal-error.js'
import { fullPath, type Location } from '../model/source.js'
import type { Claim } from './layouts/layout.js'
import { emptyReport } from './report.js'
import { findKnown } from './scan.js'
import { syncFiles } from './sync-files.js'

/** Syncs one file into the session that the claim names, and gives its watermark. Fails if it cannot be read. */
export async function journalFile(
  log: Log,
  location: Location,
  claim: Claim,
  signal: AbortSignal,
): Promise<SourceWatermark | undefined> {
  const path = fullPath(location)
  const known = await findKnown(log, path, claim.sessionId)
  const found = {
    location: known?.detail ?? location,
    stats: lstatSync(path),
    known,
    said: {},
    claim: known ? { ...claim, displaced: known.detail.displaced } : claim,
  }
  const report = emptyReport()
  await syncFiles(log, [found], report, { signal })
  const failure = report.warnings.find(({ kind }) => kind === 'unreadable')
  if (failure) throw new JournalError('io_error', failure.message)
  return findKnown(log, path, claim.sessionId)
}
