import type { SourceWatermark } from '../../projections/sources.js'
import type { Log } from '../log/log.js'
import { fullPath } from '../model/source.js'
import { faultOfFile } from './file-fault.js'
import { FileHistories } from './file-histories.js'
import { continues } from './find-moved.js'
import { Intake } from './intake.js'
import { claimFile } from './layouts/layouts.js'
import { type Found, findKnown } from './scan.js'
import { SourceFile } from './source-file.js'
import { SourceWriter } from './source-writer.js'

export interface RotatedFile {
  found: Found
  countEvent(): void
}

/**
 * Moves each source whose file was renamed while another took its place, and brings the files' `known` up to date.
 * Taken one by one, such files would look like a rewrite and a new source.
 */
export async function followRotations(log: Log, files: readonly RotatedFile[]): Promise<void> {
  const byInode = new Map(files.map((file) => [String(file.found.stats.ino), file]))
  const histories = new FileHistories(log.db)
  const seen = new Set<RotatedFile>()

  async function follow(from: RotatedFile): Promise<void> {
    const source = from.found.known
    const inode = source?.detail.inode
    const to = inode === undefined || inode === String(from.found.stats.ino) ? undefined : byInode.get(inode)
    if (seen.has(from) || !source || !to) return
    seen.add(from)
    if (!(await hasMoved(log, histories, source, to.found).catch(leaveToSync))) return
    // In a chain of renames, the last makes room for the one before.
    await follow(to)

    const intake = new Intake(log)
    const writerOf = (known: SourceWatermark): SourceWriter => SourceWriter.of(intake, known, () => to.countEvent())
    if (to.found.known) writerOf(to.found.known).retire()
    writerOf(source).move(to.found.location)
    await intake.flush()
    for (const file of [from, to]) {
      file.found = {
        ...file.found,
        known: await findKnown(log, fullPath(file.found.location), file.found.said.sessionId),
      }
    }
  }

  for (const file of files) await follow(file)
}

async function hasMoved(log: Log, histories: FileHistories, source: SourceWatermark, to: Found): Promise<boolean> {
  const path = fullPath(to.location)
  const isThere = async (file: SourceFile): Promise<boolean> => {
    const claim = claimFile(path, file, to.said, log.limits)
    const mayBeIts = claim?.mode === 'lines' && (claim.byPath || claim.sessionId === source.sessionId)
    return mayBeIts && continues(log, histories, file, source)
  }
  const isStillHere = (file: SourceFile): Promise<boolean> => continues(log, histories, file, source)
  return (
    source.detail.mode === 'lines' &&
    (await SourceFile.use(path, isThere)) &&
    !(await SourceFile.use(source.path as string, isStillHere))
  )
}

/** The file's own turn meets the same fault, and reports it. */
function leaveToSync(error: unknown): false {
  faultOfFile(error)
  return false
}
