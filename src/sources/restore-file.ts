import { lstatSync } from 'node:fs'
import type { SourceWatermark } from '../../projections/sources.js'
import type { Log } from '../log/log.js'
import { fullPath, type Location } from '../model/source.js'
import { findDivergence } from './extents.js'
import { holdsExactly } from './file-content.js'
import { FileHistories } from './file-histories.js'
import { Intake } from './intake.js'
import { journalFile } from './journal-file.js'
import type { Warning } from './report.js'
import { CHANGED_MEANWHILE, DIFFERS, NOT_A_FILE, type Outcome } from './restore-outcome.js'
import { findKnown } from './scan.js'
import { SourceFile } from './source-file.js'
import { SourceWriter } from './source-writer.js'
import { writeFileSafely } from './write-file.js'

export interface FileRestore {
  source: SourceWatermark
  content(): AsyncIterable<Buffer>
  /** The content is a repaired copy, and not what the journal has. */
  isRepaired?: boolean
  target: Location
  force?: boolean
  dryRun?: boolean
  signal: AbortSignal
  onBytes(count: number): void
  warn(warning: Omit<Warning, 'path'>): void
}

/** Writes one file. Its target is known to stay inside its folder. */
export async function restoreFile(log: Log, restore: FileRestore): Promise<Outcome> {
  const { content, target, force, dryRun } = restore
  const path = fullPath(target)
  const existing = lstatSync(path, { throwIfNoEntry: false })
  if (existing && !existing.isFile()) return NOT_A_FILE

  if (existing && (await holdsExactly(path, content()))) return 'unchanged'
  if (existing && !force) return DIFFERS
  if (dryRun) return 'restored'

  const replaced = existing && (await journalTarget(log, restore))
  if (replaced?.detail.displaced) await letGo(log, replaced, restore)
  if (!(await writeFileSafely(path, counted(restore), replaced?.detail.stat))) return CHANGED_MEANWHILE
  const isFollowed = restore.isRepaired && !log.readOnly && (await setOriginalApart(log, restore))
  // Otherwise the bytes that were replaced would now be "the file as last synced".
  if (isFollowed || (replaced && !replaced.detail.displaced)) await journalTarget(log, restore)
  return 'restored'
}

async function* counted({ content, onBytes }: FileRestore): AsyncGenerator<Buffer> {
  for await (const bytes of content()) {
    yield bytes
    onBytes(bytes.length)
  }
}

/** Syncs the file at the target into the session: as the source that follows that path, or else as a displaced one. */
function journalTarget(log: Log, { source, target, signal }: FileRestore): Promise<SourceWatermark | undefined> {
  const { format, mode } = source.detail
  return journalFile(log, target, { sessionId: source.sessionId, format, mode, displaced: true }, signal)
}

/**
 * Ends the original's generation, and says whether the journal follows the target at all. A repair that only adds to
 * the end of a file would otherwise pass for its growth, and the original could no longer be had by itself.
 */
async function setOriginalApart(log: Log, { source, target, warn }: FileRestore): Promise<boolean> {
  const path = fullPath(target)
  const known = await findKnown(log, path, source.sessionId)
  if (!known) return false
  const { format, mode, next, generation } = known.detail
  const extents = await new FileHistories(log.db).extentsOf(known)
  if (!(await SourceFile.use(path, (file) => findDivergence(log.db, file, extents, 'bytes')))) {
    const intake = new Intake(log)
    SourceWriter.of(intake, known, () => undefined).open({ format, mode }, next)
    await intake.flush()
  }
  warn({ kind: 'rewritten', message: `The file was repaired. The version before is kept as generation ${generation}.` })
  return true
}

/** Nobody asked to follow a copy: it would be missed when it is removed, and put back by a restore of what is missing. */
async function letGo(log: Log, displaced: SourceWatermark, { warn }: FileRestore): Promise<void> {
  const { sessionId, detail } = displaced
  const message = `The file that was here is kept as source ${detail.source} of "${sessionId}", which can be restored to another folder.`
  const intake = new Intake(log)
  SourceWriter.of(intake, displaced, () => warn({ kind: 'displaced', message })).retire()
  await intake.flush()
}
