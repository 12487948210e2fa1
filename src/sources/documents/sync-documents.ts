import { statSync } from 'node:fs'
import { sep } from 'node:path'
import { setImmediate as yieldToEventLoop } from 'node:timers/promises'
import type { DocumentState, DocumentWatermark } from '../../../projections/documents.js'
import { listWatermarks } from '../../../projections/watermarks.js'
import type { Log } from '../../log/log.js'
import { codeOf, isAbsence, isSystemError, messageOf, throwIfAborted } from '../../model/journal-error.js'
import { fullPath } from '../../model/source.js'
import { type SyncReport, warner } from '../report.js'
import type { Found } from '../scan.js'
import { awaitClockStep } from '../source-file.js'
import { unreadable } from '../walk.js'
import type { DocumentKind } from './document-kind.js'
import { KINDS, kindsFor } from './kinds.js'
import { stampWithWal } from './open-database.js'
import { isWorthAWord, plausibleKinds, readDocument } from './read-document.js'
import { saveStamp } from './stamps.js'
import { type PartSync, syncPart } from './sync-part.js'

/** Journals the documents among some files, and gives the paths that were one. */
export async function syncDocuments(
  log: Log,
  files: readonly Found[],
  report: SyncReport,
  signal: AbortSignal,
): Promise<Set<string>> {
  const rank = ({ location }: Found): number => KINDS.indexOf(kindsFor(fullPath(location)).at(-1) as DocumentKind)
  // A store comes before the copies of it in the folders below.
  const depth = ({ location }: Found): number => fullPath(location).split(sep).length
  const recognised = new Set<string>()
  for (const found of files.toSorted((a, b) => rank(a) - rank(b) || depth(a) - depth(b))) {
    throwIfAborted(signal)
    const path = fullPath(found.location)
    if (await syncDocument(log, found, report, signal)) recognised.add(path)
  }
  return recognised
}

async function syncDocument(log: Log, { location }: Found, report: SyncReport, signal: AbortSignal): Promise<boolean> {
  const path = fullPath(location)
  const warn = warner(report, path)
  const known = await listWatermarks<DocumentState>(log.db, 'document', { host: log.hostScope, path })
  const unseen = new Map(known.map((watermark) => [watermark.sessionId, watermark]))
  const eventsBefore = report.events
  const onEvents = (count: number): void => {
    report.events += count
  }
  const syncOf = (kind: DocumentKind): PartSync => ({ log, kind, location, signal, onEvents })

  try {
    const stamp = stampWithWal(path)
    await awaitClockStep(Math.max(statSync(path).ctimeMs, Number(stamp.split(' ')[5] ?? 0)))
    const kind = await readDocument(
      path,
      await plausibleKinds(path, kindsFor(path)),
      { limits: log.limits, warn },
      async (kind, part) => {
        unseen.delete(part.sessionId)
        await syncPart(syncOf(kind), part)
        await yieldToEventLoop()
      },
    )
    if (!kind && known.length > 0) throw new SyntaxError('it no longer holds a session')
    if (kind) for (const watermark of unseen.values()) await leave(syncOf(kind), watermark)
    await saveStamp(log, path, { stamp, recognised: kind !== undefined })
    // A file of lines is counted where its bytes are stored.
    if (kind?.write) {
      report.sources++
      if (report.events > eventsBefore) report.changed++
    }
    return kind !== undefined
  } catch (error) {
    const isDamaged = error instanceof SyntaxError || codeOf(error)?.startsWith('SQLITE_')
    if (!isDamaged && !isSystemError(error)) throw error
    const matters = isWorthAWord(path, known.length > 0)
    if (isDamaged && matters)
      warn({
        kind: 'unreadable',
        message: `It cannot be read (${messageOf(error)}). What the journal holds of it stands.`,
      })
    else if (!isDamaged && !isAbsence(error)) warn(unreadable(path, error))
    return matters || !isDamaged
  }
}

/** A session that a store has pruned stays whole. One that an index no longer lists has no entry. */
function leave(sync: PartSync, { sessionId }: DocumentWatermark): Promise<void> {
  return syncPart(sync, { sessionId, items: [], routes: new Map() }, sync.kind.isIndex ? undefined : true)
}
