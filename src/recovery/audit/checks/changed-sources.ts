import { setImmediate as yieldToEventLoop } from 'node:timers/promises'
import type { DocumentState, DocumentWatermark } from '../../../../projections/documents.js'
import { isPurged } from '../../../../projections/session-queries.js'
import { listWatermarks } from '../../../../projections/watermarks.js'
import type { Log } from '../../../log/log.js'
import { isAbsence } from '../../../model/journal-error.js'
import { fullPath, inodeOf } from '../../../model/source.js'
import { kindsFor } from '../../../sources/documents/kinds.js'
import { digestOfItems } from '../../../sources/documents/plan-change.js'
import { isWorthAWord, readDocument } from '../../../sources/documents/read-document.js'
import { isEncoded } from '../../../sources/encodings/decode.js'
import { DecodedText } from '../../../sources/encodings/decoded-text.js'
import { FileHistories } from '../../../sources/file-histories.js'
import { claimFile, claimSideFile } from '../../../sources/layouts/layouts.js'
import { emptyReport } from '../../../sources/report.js'
import { knownRoots } from '../../../sources/roots.js'
import { type Found, scan } from '../../../sources/scan.js'
import { SourceFile } from '../../../sources/source-file.js'
import { syncFiles } from '../../../sources/sync-files.js'
import { findingOf } from '../failures.js'
import { counted, type Finding, type Inspection, repairable, run, type Subject, unsafe } from '../finding.js'
import { isUnreadable } from '../read-json.js'
import { isAsStored } from './stored-sources.js'

/** The files that a sync would read, but for those that would give it nothing. */
export async function* changedSources({ log, signal, pause }: Inspection): AsyncGenerator<Finding> {
  const report = emptyReport()
  const changed = await scan(log, await knownRoots(log), true, report)
  for (const { kind, path, message } of report.warnings)
    if (kind === 'unreadable') yield unsafe('unreadable_source', { path }, `${message} ${run('sync')}`)

  const histories = new FileHistories(log.db)
  const inodes = new Set(changed.map(({ stats }) => String(stats.ino)))
  const wasRotated = ({ known, stats }: Found): boolean => {
    const inode = inodeOf(known?.detail.stat) ?? ''
    return inode !== String(stats.ino) && inodes.has(inode)
  }
  const behind = new Map<Found, Subject>()
  for (const [index, found] of changed.entries()) {
    const { known, stats, document, location } = found
    const subject = { sessionId: known?.sessionId, path: fullPath(location) }
    try {
      if (known && stats.size < known.detail.size && !wasRotated(found)) {
        const { size, generation } = known.detail
        const problem = `The file is ${counted(size - stats.size, 'byte')} shorter than the journal's copy. If that was meant, sync it.`
        const undo = run('restore', known.sessionId, '--generation', generation, '--force')
        yield unsafe('source_shrunken', subject, `${problem} To undo it: ${undo}`)
      } else if (known) {
        if (!(await isAsStored(log, histories, known))) behind.set(found, subject)
      } else {
        const sessions = await (document ? newsInDocument(log, subject.path) : ownerOfNewFile(log, found, signal))
        if (sessions.length > 0)
          behind.set(found, { ...subject, sessionId: (sessions.length === 1 && sessions[0]) || undefined })
      }
    } catch (error) {
      if (!isAbsence(error)) yield findingOf(error, subject)
    }
    await pause(index / changed.length)
  }

  // All in one sync, which can then tell moves and rotations from new files.
  const sync = (): Promise<void> => syncFiles(log, [...behind.keys()], emptyReport(), { signal })
  const byPath = new Map(Array.from(behind.values(), (subject) => [subject.path, subject]))
  for (const subject of byPath.values())
    yield repairable('source_behind', subject, 'The file has what the journal lacks.', sync)
}

async function ownerOfNewFile(log: Log, { location, said }: Found, signal: AbortSignal): Promise<string[]> {
  const { limits } = log
  const path = fullPath(location)
  const claim =
    claimSideFile(path, limits) ??
    (await SourceFile.use(path, async (file) => {
      const text = isEncoded(file) ? await DecodedText.open(file, limits, signal) : undefined
      try {
        return claimFile(path, text?.head ?? file, said, limits)
      } finally {
        await text?.close()
      }
    }))
  return claim && !(await isPurged(log.db, claim)) ? [claim.sessionId] : []
}

/** The sessions about which a document says something new, or no longer anything. */
async function newsInDocument(log: Log, path: string): Promise<string[]> {
  const known = await listWatermarks<DocumentState>(log.db, 'document', { host: log.hostScope, path })
  const digests = new Map(known.map(({ sessionId, detail }) => [sessionId, detail.digest]))
  const hasContent = ({ detail }: DocumentWatermark): boolean => !detail.absent && detail.digest !== digestOfItems([])
  const left = new Set(known.filter(hasContent).map(({ sessionId }) => sessionId))
  const sessions: string[] = []
  try {
    const kind = await readDocument(
      path,
      kindsFor(path),
      { limits: log.limits, warn: () => undefined },
      async (_, part) => {
        if (digests.get(part.sessionId) !== digestOfItems(part.items) && !(await isPurged(log.db, part)))
          sessions.push(part.sessionId)
        left.delete(part.sessionId)
        await yieldToEventLoop()
      },
    )
    if (!kind && known.length > 0) throw new SyntaxError('it no longer holds a session')
  } catch (error) {
    // A backup that is all that is left has a finding of its own.
    const matters = isWorthAWord(path, known.length > 0)
    if (!isUnreadable(error) || (matters && !path.endsWith('.bak'))) throw error
    return []
  }
  return [...sessions, ...left]
}
