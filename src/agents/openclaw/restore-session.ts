import { posix } from 'node:path'
import type { DocumentWatermark } from '../../../projections/documents.js'
import { readTime } from '../../formats/read-time.js'
import { stringifyExact } from '../../model/exact-json.js'
import { type JsonObject, toNumber } from '../../model/json.js'
import { fullPath } from '../../model/source.js'
import type {
  ChosenSession,
  Copy,
  Outcome,
  PlannedFile,
  Restoration,
  Target,
} from '../../sources/restore/restoration.js'
import { storedItems } from '../../sources/stores/documents/stored-items.js'
import { holdsExactly } from '../../sources/stores/files/compare-file.js'
import type { Ingestion } from '../../sources/stores/store-kind.js'
import { openclawDatabase, type Tables } from './database.js'
import { archivedAs, chatIndex, transcripts } from './files.js'
import type { Chat } from './reader.js'
import { forImport, type Listing } from './restore-index.js'
import { entriesIn } from './transcript.js'

const FILE_NAME = /^[a-z0-9][\w.-]{0,127}$/i

/** A `sessions` folder that is restored to. */
export interface Destination {
  ingestion: Ingestion
  restoration: Restoration
  target: Target
  /** Of the database beside it. */
  tables?: Tables
  /** It has a database, or had one. Otherwise it comes back as an earlier version left it. */
  isImport: boolean
}

export interface SessionPlan {
  /** One that is written anew, where the journal has no such file to give back. */
  transcript?: PlannedFile
  listings?: Listing[]
  /** The paths of files that must not come back, since the session has gone on elsewhere. */
  outdated?: unknown[]
  inDatabase?: Outcome
}

export const isFromStore = ({ name }: { name: string }, { detail }: DocumentWatermark): boolean =>
  detail.document.startsWith(`${name}/`)

const isPlainFile = (document: DocumentWatermark): boolean =>
  isFromStore(transcripts, document) && !archivedAs(document.detail.path)

/** Without `chosen`, the documents are about no session. */
export async function planSession(
  destination: Destination,
  chosen: ChosenSession | undefined,
  all: DocumentWatermark[],
): Promise<SessionPlan> {
  const { ingestion, restoration, tables, isImport } = destination
  const { sessionId } = all[0] as DocumentWatermark
  const skip = ({ path }: DocumentWatermark, message: string): void =>
    void restoration.report.warnings.push({ kind: 'skipped', path: path as string, message })
  const documents = all.filter(({ detail }) => !detail.broken)
  const rows = documents.findLast((document) => isFromStore(openclawDatabase, document))
  const files = documents.filter(isPlainFile).map(({ path }) => path)
  if (tables?.holds(sessionId)) return { outdated: files, inDatabase: await compare(destination, tables, rows) }
  for (const broken of all.filter(({ detail }) => detail.broken))
    skip(broken, `A recovery lost records of "${sessionId}", so it was left out. Sync the file, or export the session.`)

  const isNamed = Boolean(restoration.options.ids?.length)
  const latest = await latestOf(destination, documents)
  const hasFile = latest !== undefined && isPlainFile(latest)
  const outdated = hasFile ? [] : files
  const name = hasFile ? posix.basename(latest.detail.path) : `${sessionId}.jsonl`
  const target = { ...destination.target, path: posix.join(destination.target.path, name) }
  const listed = rows ?? documents.findLast((document) => isFromStore(chatIndex, document))
  const items = listed ? await storedItems(ingestion.log, listed) : []
  const chats = items.filter(({ key }) => key.startsWith('chat')).map(({ value }) => value as Chat)
  const asBefore = isImport ? [] : chats.map((chat) => ({ sessionId, chat, transcript: fullPath(target) }))

  // A session that was reset or deleted is an archive again, unless it is asked for.
  const hasEnded = latest && archivedAs(latest.detail.path) && !isNamed && (!rows || rows.detail.absent)
  if (!chosen || !latest || hasEnded) return { outdated, listings: asBefore }
  const mustResume = isNamed && restoration.options.to === undefined
  if (hasFile && !isImport && !mustResume) return { listings: asBefore }
  if (!hasFile && !FILE_NAME.test(sessionId)) {
    skip(latest, `${JSON.stringify(sessionId)} cannot be a file's name, so it was left out. Export it instead.`)
    return {}
  }

  const { sessionKey, entry }: Chat = chats[0] ?? { entry: {} }
  const rank = toNumber(entry.updatedAt) || chosen.session.updatedAt
  const isTaken = (tables?.nodeOf(sessionKey).current_session_id ?? sessionId) !== sessionId
  const sessionFile = name === `${sessionId}.jsonl` ? undefined : fullPath(target)
  const chat = {
    sessionKey: isTaken ? undefined : sessionKey,
    entry: forImport({ ...entry, sessionId, sessionFile, updatedAt: rank }, mustResume),
  }
  return {
    outdated,
    transcript: hasFile ? undefined : planTranscript(destination, chosen, latest, target),
    listings: [{ sessionId, chat, transcript: fullPath(target), rank }],
  }
}

/** For a session that the database has. An import would put the journal's state in the place of that. */
async function compare(
  destination: Destination,
  tables: Tables,
  rows?: DocumentWatermark,
): Promise<Outcome | undefined> {
  if (destination.restoration.options.missing) return undefined
  const ids = new Set(rows && tables.eventsOf(rows.sessionId).entries.map(({ id }) => id))
  if (!rows || ids.size === 0 || (await entriesOf(destination, rows)).every(({ id }) => ids.has(id))) return 'unchanged'
  const conflict = `It has "${rows.sessionId}" without some of the journal's entries, and is never replaced. Delete the session in OpenClaw, or restore to another folder.`
  return { conflict }
}

/** The transcript that goes furthest. Of equals, an archive says most about the session, and a file has its exact bytes. */
async function latestOf(
  destination: Destination,
  documents: DocumentWatermark[],
): Promise<DocumentWatermark | undefined> {
  const candidates = documents.filter((document) => !isFromStore(chatIndex, document))
  // A backup is from before a transcript was cut, and so has more.
  const current = candidates.filter(({ detail }) => archivedAs(detail.path) !== 'bak')
  if (current.length < 2) return current[0] ?? candidates.at(-1)
  const ranked = []
  for (const document of current) {
    const times = (await entriesOf(destination, document)).map(({ timestamp }) => readTime(timestamp) ?? '')
    const rank = archivedAs(document.detail.path) ? 2 : Number(isPlainFile(document))
    ranked.push({ document, time: times.sort().at(-1) ?? '', count: times.length, rank })
  }
  return ranked.sort((a, b) => b.time.localeCompare(a.time) || b.count - a.count || b.rank - a.rank)[0]?.document
}

function planTranscript(
  destination: Destination,
  { session, move }: ChosenSession,
  document: DocumentWatermark,
  target: Target,
): PlannedFile {
  const lineOf = (entry: JsonObject): Buffer =>
    Buffer.from(`${stringifyExact(move && entry.type === 'session' ? { ...entry, cwd: move.cwd } : entry)}\n`)
  const copy: Copy = {
    async *content(): AsyncGenerator<Buffer> {
      yield Buffer.concat((await entriesOf(destination, document)).map(lineOf))
    },
    async inspect(exists): Promise<Outcome | undefined> {
      if (!exists) return undefined
      const conflict = 'Another transcript of this session is in its place, and is never replaced. Move it away.'
      return (await holdsExactly(fullPath(target), copy.content())) ? 'unchanged' : { conflict }
    },
    keepReplaced: async () => undefined,
    written: async () => undefined,
  }
  return { target, size: 0, sessions: [session], prepare: async () => copy }
}

async function entriesOf({ ingestion, restoration }: Destination, document: DocumentWatermark): Promise<JsonObject[]> {
  return entriesIn(await storedItems(ingestion.log, document, restoration.options.generation))
}
