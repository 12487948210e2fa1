import { setImmediate as yieldToEventLoop } from 'node:timers/promises'
import type { DocumentWatermark } from '../../../../projections/documents.js'
import { isPurged } from '../../../../projections/session-queries.js'
import { fullPath } from '../../../model/source.js'
import { ingestFile } from '../files/ingest-files.js'
import type { HeldFile, Seen, StoreKind } from '../store-kind.js'
import { ingestDocuments } from './ingest-documents.js'
import { differsOnlyByMasks, hasErasedText } from './masked-items.js'
import { digestOfItems } from './plan-change.js'
import { deservesWarning, isUnreadable, readDocument } from './read-document.js'
import { planDocuments } from './restore-documents.js'
import { databaseBehind } from './sqlite.js'
import { knownStamps, stampOfFiles } from './stamps.js'

/** Files that are saved whole, and databases. The journal follows them record by record, and holds their content. */
export const documentKind: StoreKind = {
  // A file that a caller gives a session is taken as lines. A database cannot be, and names its own sessions.
  matches: (stores, path, root) => stores.documentsAt(path).some(({ kind }) => kind === 'sqlite' || !root?.sessionId),
  stampOf: stampOfFiles,
  fileBehind: databaseBehind,
  ingest: ingestDocuments,
  planRestore: planDocuments,

  async lastSeen({ log, known, stores }, only) {
    const stamps = await knownStamps(log, only)
    const hasAny = [...stamps.values()].some(({ recognised }) => recognised)
    const keptAsBytes = new Set(hasAny ? (await known.files({ path: only })).map(({ path }) => path) : [])
    return Array.from(stamps, ([path, { stamp, recognised }]) => {
      const isSource = recognised && !stores.keepsLinesOf(path) && !keptAsBytes.has(path)
      const locate: Seen['locate'] = async () => (await known.documents({ path }))[0]?.detail
      return [path, () => ({ stamp, isSource, locate })]
    })
  },

  async preview({ log, known, stores }, { location }) {
    const path = fullPath(location)
    const parts = await known.documents({ path })
    const bySession = new Map(parts.map((part) => [part.sessionId, part]))
    const hasContent = ({ detail }: DocumentWatermark): boolean => !detail.absent && detail.digest !== digestOfItems([])
    const left = new Set(parts.filter(hasContent).map(({ sessionId }) => sessionId))
    const absent = new Set(parts.filter(({ detail }) => detail.absent).map(({ sessionId }) => sessionId))
    const sessions: string[] = []
    try {
      const store = await readDocument(path, stores.documentsAt(path, parts), log, async (part) => {
        if (part.isMention && absent.has(part.sessionId)) return
        const stored = bySession.get(part.sessionId)
        const isHeld =
          stored?.detail.digest === digestOfItems(part.items) ||
          (stored && (await differsOnlyByMasks(log, stored, part)))
        if (!isHeld && !(await isPurged(log.db, part))) sessions.push(part.sessionId)
        left.delete(part.sessionId)
        await yieldToEventLoop()
      })
      if (!store && parts.length > 0) throw new SyntaxError('it no longer holds a session')
    } catch (error) {
      // A backup that is all that is left has a finding of its own.
      if (
        !isUnreadable(error) ||
        (deservesWarning(path, stores.documentsAt(path), parts.length > 0) && !path.endsWith('.bak'))
      )
        throw error
      return []
    }
    return [...sessions, ...left]
  },

  async heldFiles(ingestion) {
    const { stores } = ingestion
    const held: HeldFile[] = []
    for (const { sessionId, detail: location } of await ingestion.known.documents()) {
      const { kind, format, isIndex, mayOffload } = stores.ofDocument(location.document)
      const whyShared =
        kind === 'sqlite'
          ? 'It is a database.'
          : isIndex
            ? 'It is an index.'
            : stores.spreadAt(fullPath(location)) && 'Its session is spread over many files.'
      const keepBytes: HeldFile['keepBytes'] = (signal) =>
        ingestFile(ingestion, location, { sessionId, format, mode: 'bytes' }, signal)
      // To keep such a file's exact bytes would store the text again.
      const mayKeep = mayOffload && !(await hasErasedText(ingestion, sessionId, location))
      held.push({ sessionId, location, whyShared, keepBytes: mayKeep ? keepBytes : undefined })
    }
    return held
  },
}
