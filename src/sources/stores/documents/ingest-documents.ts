import { statSync } from 'node:fs'
import { dirname, join, sep } from 'node:path'
import { setTimeout as sleep, setImmediate as yieldToEventLoop } from 'node:timers/promises'
import { type DocumentWatermark, itemsOf } from '../../../../projections/documents.js'
import { codeOf, isAbsence, isSystemError, messageOf, throwIfAborted } from '../../../model/journal-error.js'
import { shellWord } from '../../../model/shell-word.js'
import { fullPath, type Location } from '../../../model/source.js'
import { withoutGzip, withSlashes } from '../../paths.js'
import { unreadable, warner } from '../../report.js'
import { awaitClockStep } from '../files/source-file.js'
import type { DocumentPart, DocumentStore, LazyPart } from '../store.js'
import type { FoundFile, Ingestion, IngestRun } from '../store-kind.js'
import { deservesWarning, isDamagedDatabase, isUnreadable, readDocument } from './read-document.js'
import { walOf } from './sqlite.js'
import { Marks, READ_AGAIN, saveStamp, stampOfFiles } from './stamps.js'
import { remainsOf } from './stored-items.js'
import { HalfWritten, owns, plausibleStores } from './whole-file.js'
import { type PartSync, syncPart } from './write-part.js'

/** How long a save that was met half done is waited for, each time. */
const SAVE_WAITS_MS = [20, 80, 200]

/** Gives the paths that were a document and nothing else. */
export async function ingestDocuments(
  ingestion: Ingestion,
  files: readonly FoundFile[],
  run: IngestRun,
): Promise<Set<string>> {
  const { stores } = ingestion
  const rank = ({ location }: FoundFile): number =>
    stores.documents.indexOf(stores.documentsAt(fullPath(location)).at(-1) as DocumentStore)
  // A store comes before the copies of it in the folders below.
  const depth = ({ location }: FoundFile): number => fullPath(location).split(sep).length
  const taken = new Set<string>()
  // These come first: once a file's stamp is saved, nothing says that another depends on its change.
  const { sources } = run.report
  for (const location of await informedBy(ingestion, files)) await ingestDocument(ingestion, location, run)
  run.report.sources = sources
  for (const { location } of files.toSorted((a, b) => rank(a) - rank(b) || depth(a) - depth(b))) {
    throwIfAborted(run.signal)
    const path = fullPath(location)
    if ((await ingestDocument(ingestion, location, run)) && !stores.keepsLinesOf(path)) taken.add(path)
  }
  return taken
}

/** The known documents that have not changed themselves, but read one of these files beside them. */
async function informedBy({ known, stores }: Ingestion, files: readonly FoundFile[]): Promise<Location[]> {
  const paths = new Set(files.map(({ location }) => fullPath(location)))
  const informed: Location[] = []
  for (const path of [...paths]) {
    for (const store of stores.documentsAt(path)) {
      const name = store.kind === 'whole' && store.informs?.(withoutGzip(withSlashes(path)))
      const other = name && join(dirname(path), name)
      if (!other || paths.has(other)) continue
      paths.add(other)
      const [part] = await known.documents({ path: other })
      if (part) informed.push(part.detail)
    }
  }
  return informed
}

/** Says whether the file is a document, readable or not, so that no other kind of store need take it. */
async function ingestDocument(
  ingestion: Ingestion,
  location: Location,
  run: IngestRun,
  waitsMs: readonly number[] = SAVE_WAITS_MS,
): Promise<boolean> {
  const { report, signal } = run
  const { log, stores } = ingestion
  const path = fullPath(location)
  const warn = warner(report, path)
  const known = await ingestion.known.documents({ path })
  const unseen = new Map(known.map((part) => [part.sessionId, part]))
  const eventsBefore = report.events
  const onEvents = (count: number): void => {
    report.events += count
  }
  const syncOf = (store: DocumentStore): PartSync => ({ log, stores, store, location, signal, onEvents })
  let isWhole = true
  /** One session's damaged events stop no other. Damage to the whole journal fails the commit of the stamp. */
  function reportDamage(sessionId: string, error: unknown): void {
    if (codeOf(error) !== 'journal_corrupt') throw error
    isWhole = false
    unseen.delete(sessionId)
    const subject = sessionId === '' ? 'A part of the file' : `The session "${sessionId}"`
    warn({ kind: 'unreadable', message: `${subject} cannot be synced. ${messageOf(error)}` })
  }

  try {
    const stamp = stampOfFiles(path, statSync(path), stores)
    await awaitClockStep(Math.max(statSync(path).ctimeMs, walOf(path)?.mtimeMs ?? 0))
    const candidates = await plausibleStores(path, stores.documentsAt(path, known))
    const marks = new Marks(log, path)
    async function skips({ sessionId, mark }: LazyPart): Promise<boolean> {
      await yieldToEventLoop()
      const digest = run.ignoresMarks ? undefined : unseen.get(sessionId)?.detail.digest
      const isCurrent = await marks.isCurrent(sessionId, mark(), digest)
      if (isCurrent) unseen.delete(sessionId)
      return isCurrent
    }
    const reading = { limits: log.limits, warn, canWait: waitsMs.length > 0, skips }
    async function take(part: DocumentPart, store: DocumentStore): Promise<void> {
      const before = unseen.get(part.sessionId)
      if (part.isMention && before && (await hasRecords(log, store, before))) return
      unseen.delete(part.sessionId)
      marks.noteRead(part.sessionId, await syncPart(syncOf(store), part))
      await yieldToEventLoop()
    }
    const store = await readDocument(path, candidates, reading, (part, store) =>
      take(part, store).catch((error) => reportDamage(part.sessionId, error)),
    )
    if (!store && known.length > 0) throw new SyntaxError('it no longer holds a session')
    if (!store && candidates.some((one) => owns(one, path)))
      throw new SyntaxError('it is not in a version of its format that this release knows')
    if (store)
      for (const part of unseen.values())
        await noteGone(syncOf(store), part).catch((error) => reportDamage(part.sessionId, error))
    const seen = { stamp: isWhole ? stamp : READ_AGAIN, recognised: store !== undefined }
    await Promise.all([marks.save(), saveStamp(log, path, seen)])

    // A file of lines is counted where its bytes are stored.
    if (store && (store.write || !stores.keepsLinesOf(path))) {
      report.sources++
      if (report.events > eventsBefore) report.changed++
    }
    return store !== undefined
  } catch (error) {
    if (error instanceof HalfWritten) {
      await sleep(waitsMs[0])
      return ingestDocument(ingestion, location, run, waitsMs.slice(1))
    }
    if (!isUnreadable(error)) throw error
    if (isSystemError(error)) {
      if (!isAbsence(error)) warn(unreadable(path, error))
      return true
    }
    // A damaged database still gives the sessions that are whole.
    if (report.events > eventsBefore) {
      report.sources++
      report.changed++
    }
    const remedy =
      isDamagedDatabase(error) && stores.documentsAt(path).some(({ format }) => stores.canSalvage(format))
        ? ` Its rows can be saved into a new journal. Run: session-journal salvage ${shellWord(path)} --to rescued.db`
        : ''
    const message = `It cannot be read (${messageOf(error)}). What the journal holds of it stands.${remedy}`
    const matters = deservesWarning(path, stores.documentsAt(path), known.length > 0)
    if (matters) warn({ kind: 'unreadable', message })
    return matters
  }
}

/** A session that a store has pruned stays whole. One that an index no longer lists has no entry. */
async function noteGone(sync: PartSync, part: DocumentWatermark): Promise<void> {
  const { log, store } = sync
  const gone = { sessionId: part.sessionId, items: [], routes: new Map() }
  if (store.kind === 'sqlite' && store.remains && !part.detail.absent && !part.detail.broken)
    await syncPart(sync, { ...gone, items: await remainsOf(log, store, part) })
  await syncPart(sync, gone, store.isIndex && !store.isAppended ? undefined : true)
}

async function hasRecords(log: Ingestion['log'], store: DocumentStore, part: DocumentWatermark): Promise<boolean> {
  if (store.kind === 'whole') {
    const rows = store.spread ? await itemsOf(log.db, part.sessionId) : []
    return rows.some(({ document, message, removed }) => document === part.detail.document && message && !removed)
  }
  return Boolean(part.detail.absent || part.detail.broken) || (await remainsOf(log, store, part)).some(({ as }) => as)
}
