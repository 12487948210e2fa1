import { existsSync, lstatSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { Readable } from 'node:stream'
import { createGzip } from 'node:zlib'
import type { DocumentState, DocumentWatermark } from '../../../projections/documents.js'
import { findSession } from '../../../projections/session-queries.js'
import type { SessionRow } from '../../../projections/sessions.js'
import { listWatermarks } from '../../../projections/watermarks.js'
import type { Log } from '../../log/log.js'
import { ensure } from '../../model/ensure.js'
import { throwIfAborted } from '../../model/journal-error.js'
import { fullPath, type Location } from '../../model/source.js'
import { faultOfFile } from '../file-fault.js'
import { emptyReport } from '../report.js'
import {
  CHANGED_MEANWHILE,
  DIFFERS,
  leadsOutOf,
  NOT_A_FILE,
  noteOutcome,
  type Outcome,
  type Outcomes,
} from '../restore-outcome.js'
import { currentStamp, staysInside, writeFileSafely } from '../write-file.js'
import type { Stored } from './document-kind.js'
import { hermesDatabase } from './hermes-database.js'
import { webuiBackup, webuiSession, webuiTombstones } from './hermes-webui.js'
import { kindOf } from './kinds.js'
import { digestOfItems } from './plan-change.js'
import { readDocument } from './read-document.js'
import { storedItems } from './stored-items.js'
import { syncDocuments } from './sync-documents.js'

interface Options {
  ids?: string[]
  missing?: boolean
  to?: string
  generation?: number
  source?: number
  dryRun?: boolean
  force?: boolean
  signal: AbortSignal
}

/** Writes the documents of some sessions. They come back equal in content, not in bytes. */
export async function restoreDocuments(
  log: Log,
  sessions: readonly SessionRow[],
  options: Options,
  targetOf: (source: Location) => Location,
  report: Outcomes,
): Promise<void> {
  const all = await listWatermarks<DocumentState>(log.db, 'document', {
    host: options.to === undefined ? log.hostScope : undefined,
  })
  const chosen = new Set(sessions.map(({ sessionId }) => sessionId))
  const deleted = options.ids?.length ? new Set<unknown>() : await deletedInWebui(log, all)
  const files = new Map<string, DocumentWatermark[]>()
  for (const part of all.toReversed()) ensure(files, fullPath(targetOf(part.detail)), () => []).push(part)

  for (const [path, every] of files) {
    const [{ detail, path: origin }] = every as [DocumentWatermark]
    const kind = kindOf(detail.document)
    const isWanted = ({ sessionId, detail, path }: DocumentWatermark): boolean =>
      (sessionId === '' ? !options.ids?.length : chosen.has(sessionId)) &&
      (options.source ?? detail.source) === detail.source &&
      !((kind === webuiSession || kind === webuiBackup) && deleted.has(join(dirname(path as string), sessionId)))
    const wanted = every.filter(isWanted)
    const done = [report.restored, report.unchanged, report.conflicts].some((paths) => paths.includes(path))
    if (
      !kind.write ||
      wanted.length === 0 ||
      done ||
      (options.missing && existsSync(origin as string) && !wanted.some(({ detail }) => detail.absent))
    )
      continue
    // An index is whole or not at all, and the agent's own is newer than the journal's.
    if (kind.isIndex && options.ids?.length && existsSync(path)) continue
    const chosenParts = kind.isIndex ? await withoutDeleted(log, every) : wanted
    const parts = chosenParts.filter(({ detail }) => !detail.broken)
    for (const { sessionId } of chosenParts.filter(({ detail }) => detail.broken)) {
      const message = `A recovery lost records of "${sessionId}", so it was left out. Sync the file, or export the session.`
      report.warnings.push({ kind: 'skipped', path, message })
    }
    if (parts.length === 0) continue

    const outcome = await restoreDocument(log, parts, targetOf(detail), options).catch(
      (error): Outcome => ({ conflict: faultOfFile(error) }),
    )
    noteOutcome(report, path, outcome)
  }
}

async function restoreDocument(
  log: Log,
  parts: DocumentWatermark[],
  target: Location,
  options: Options,
): Promise<Outcome> {
  const { generation, force, dryRun, signal } = options
  const path = fullPath(target)
  const kind = kindOf(parts[0]?.detail.document as string)
  if (!staysInside(path, target.root)) return leadsOutOf(target.root)
  const existing = lstatSync(path, { throwIfNoEntry: false })
  if (existing && !existing.isFile()) return NOT_A_FILE
  const found = existing && (await digestsIn(log, path, parts))
  if (found === 'same' && generation === undefined) return 'unchanged'

  if (kind === hermesDatabase && (existing || existsSync(`${path}-wal`))) {
    return { conflict: 'A database, or its WAL, is in its place, and is never replaced. Restore to another folder.' }
  }
  if (existing && !force) return DIFFERS
  if (existing && (found === 'unreadable' || path !== parts[0]?.path))
    return { conflict: 'It cannot be journaled as this document, so it was not replaced. Move it away.' }
  if (dryRun) return 'restored'

  const journal = (): Promise<unknown> =>
    syncDocuments(log, [{ location: target, stats: lstatSync(path), said: {} }], emptyReport(), signal)
  const stamp = currentStamp(path)
  if (existing) await journal()
  async function* content(): AsyncGenerator<Stored[]> {
    for (const part of parts) {
      throwIfAborted(signal)
      yield await storedItems(log.db, part, generation)
    }
  }
  const plain = Readable.from(kind.write?.(content()) ?? [])
  if (!(await writeFileSafely(path, path.endsWith('.gz') ? plain.compose(createGzip()) : plain, stamp)))
    return CHANGED_MEANWHILE
  // Otherwise what was replaced would now be "the file as last synced".
  if (existing) await journal()
  return 'restored'
}

/** Whether the file at a path already says what these parts do. */
async function digestsIn(
  log: Log,
  path: string,
  parts: readonly DocumentWatermark[],
): Promise<'same' | 'other' | 'unreadable'> {
  const digests = new Map<string, string>()
  const kind = kindOf(parts[0]?.detail.document as string)
  const recognised = await readDocument(
    path,
    [kind],
    { limits: log.limits, warn: () => undefined },
    async (_, { sessionId, items }) => {
      digests.set(sessionId, digestOfItems(items))
    },
  ).catch(() => undefined)
  if (!recognised) return 'unreadable'
  for (const part of parts) {
    const stored = part.detail.digest ?? digestOfItems(await storedItems(log.db, part))
    if (stored !== (digests.get(part.sessionId) ?? digestOfItems([]))) return 'other'
  }
  return 'same'
}

async function withoutDeleted({ db }: Log, parts: readonly DocumentWatermark[]): Promise<DocumentWatermark[]> {
  const sessions = await Promise.all(parts.map(({ sessionId }) => findSession(db, sessionId)))
  return parts.filter((_, index) => sessions[index]?.status !== 'deleted')
}

/** As folder and id. Only a restore that names such a session brings it back. */
async function deletedInWebui({ db }: Log, all: readonly DocumentWatermark[]): Promise<Set<unknown>> {
  const deleted = new Set<unknown>()
  for (const part of all.filter(({ detail }) => kindOf(detail.document) === webuiTombstones)) {
    for (const { value } of await storedItems(db, part))
      if (typeof value === 'string') deleted.add(join(dirname(part.path as string), value))
  }
  return deleted
}
