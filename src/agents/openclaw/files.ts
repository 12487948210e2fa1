import { existsSync, readdirSync } from 'node:fs'
import { join, posix } from 'node:path'
import { ensure } from '../../model/ensure.js'
import { digestOf } from '../../model/ids.js'
import { asObject, asText, isObject } from '../../model/json.js'
import { orNothing } from '../../model/or-nothing.js'
import { type DocumentPart, type Store, UUID, type WholeFileStore } from '../../sources/stores/store.js'
import { bytesAt, sessionsOfChats } from '../files.js'
import { idInName } from '../pi/reader.js'
import { parseEntry } from './database.js'
import { DATABASE, INDEX } from './folders.js'
import type { Chat } from './reader.js'
import { coldRows, originOf, partOf } from './transcript.js'

// The files in an agent's `sessions` folder: all its sessions before 2026.7.2, and since then only archives.

const ARCHIVE = /\.jsonl\.(reset|deleted|bak)\.\d{4}-\d\d-\d\dT[^/]*$/
const IN_SESSIONS = /\/sessions\/[^/]+\.jsonl(?:\.zst|\.gz)?$/
const USUAL_PLACE = /\/agents\/[^/]+\/sessions\/[^/]+$/
const USUAL_NAME = new RegExp(`/${UUID}(?:-topic-[^/]*)?\\.jsonl[^/]*$`)
const NAMED_SESSION = /\/(?:\d{4}-\d\d-\d\dT[\d-]+Z_)?([^/]+?)(?:-topic-[^/]*)?\.jsonl[^/]*$/
const CHECKPOINT = new RegExp(`/sessions/([^/]+?)(?:-topic-[^/]*)?\\.checkpoint\\.${UUID}\\.jsonl$`)
/** The start of a line. Other agents have these words too, but further in. */
const ENTRY = /^[^{\n]*\{\s*"type"\s*:\s*"(?:session"|message"|\w+",\s*"id"\s*:\s*"[^"]*",\s*"parentId")/m
const TRAJECTORY = new RegExp(`/(?:sessions/|${UUID})[^/]*\\.trajectory\\.jsonl[^/]*$`)
const HEAD_BYTES = 1024

/** They are read as a whole, since the database holds their messages too once it has imported them. */
export const transcripts: WholeFileStore = {
  kind: 'whole',
  name: 'openclaw-transcript',
  isAskedFirst: true,
  matches: mayBeTranscript,
  keepsBytesFor: ownerOf,

  read({ path, records }, warn): DocumentPart[] | undefined {
    const sessionId = ownerOf(path)
    return sessionId === undefined ? undefined : [partOf(sessionId, records(), warn)]
  },
}

/** The database's rows of an idle session. Only the database that names it can use the file, so its bytes are not kept. */
const coldArchives: WholeFileStore = {
  kind: 'whole',
  name: 'openclaw-cold',
  matches: (path) => path.endsWith('.jsonl.zst') && path.includes('/sessions/cold/'),

  read(file, warn): DocumentPart[] | undefined {
    const records = file.records()
    const { kind, sessionId } = records[0] ?? {}
    if (kind !== 'header' || typeof sessionId !== 'string') return undefined
    const entries = coldRows(records).map((row) => parseEntry(asText(row.event_json)) ?? row)
    return [partOf(sessionId, entries, warn)]
  },
}

/** `sessions.json`, which has an entry for each chat. */
export const chatIndex: WholeFileStore = {
  kind: 'whole',
  name: 'openclaw-index',
  isIndex: true,
  isAskedFirst: true,
  matches: (path) => path.endsWith(`/${INDEX}`),

  read(file): DocumentPart[] | undefined {
    const chats = file.json()
    if (!isObject(chats)) return undefined
    const sessionAt = (sessionKey: string): string | undefined => asText(asObject(chats[sessionKey]).sessionId)
    const keys = Object.keys(chats)
    const isOurs = USUAL_PLACE.test(file.path) || keys.some((key) => /^(agent:|main$|global$)/.test(key))
    if (!isOurs || (keys.length > 0 && !keys.some(sessionAt))) return undefined

    const parts = new Map<string, DocumentPart>()
    for (const sessionKey of keys) {
      const [sessionId = '', entry] = [sessionAt(sessionKey), asObject(chats[sessionKey])]
      const parent = sessionId ? originOf(entry, sessionAt) : undefined
      const value: Chat = { sessionKey, entry }
      const { items } = ensure(parts, sessionId, () => ({ sessionId, parent, items: [] }))
      items.push({ key: `chat ${digestOf(sessionKey)}`, value, as: sessionId ? 'session' : undefined })
    }
    return [...parts.values()]
  },
}

export const fileStores: Store[] = [
  transcripts,
  coldArchives,
  chatIndex,
  { kind: 'bytes', sessionOf: (path) => CHECKPOINT.exec(path)?.[1], mayVanish: wasMoved },
  // A trace of the requests, with the settings that they were made under.
  { kind: 'ignored', matches: (path) => TRAJECTORY.test(path) },
]

/** Why the file is an archive, if it is one. */
export const archivedAs = (path: string): string | undefined => ARCHIVE.exec(path)?.[1]

/** Every sync asks this of every file. */
function mayBeTranscript(path: string): boolean {
  if (!IN_SESSIONS.test(path)) return ARCHIVE.test(path)
  // A name that starts with a time is pi's own too.
  if (USUAL_NAME.test(path) || (USUAL_PLACE.test(path) && !idInName(path))) return true
  return hasOurNeighbours(posix.dirname(path))
}

const lookedAt = new Map<string, boolean>()

/** The answer is reused until the calling code next yields. */
function hasOurNeighbours(folder: string): boolean {
  if (lookedAt.size === 0) queueMicrotask(() => lookedAt.clear())
  return ensure(lookedAt, folder, () => [INDEX, '../agent'].some((name) => existsSync(posix.join(folder, name))))
}

/** Other programs have such folders too, so the start of the file decides. Where that cannot be read, the name does. */
function ownerOf(path: string): string | undefined {
  if (!mayBeTranscript(path)) return undefined
  const head = /\.(zst|gz)$/.test(path) ? '' : headOf(path)
  const [first = ''] = head.split('\n', 1)
  const id = /"type"\s*:\s*"session"/.test(first) ? /"id"\s*:\s*"([\w.:-]+)"/.exec(first)?.[1] : undefined
  const isOurs = head.includes('{"') ? ENTRY.test(head) : isUsual(path)
  return id ?? (isOurs ? NAMED_SESSION.exec(path)?.[1] : undefined)
}

const isUsual = (path: string): boolean => [USUAL_PLACE, USUAL_NAME, ARCHIVE].some((pattern) => pattern.test(path))

/** Without its NULs, text in UTF-16 reads as any other. */
function headOf(path: string): string {
  return bytesAt(path, HEAD_BYTES)?.toString('latin1').replaceAll('\0', '') ?? ''
}

/** A transcript leaves its place when it is imported into the database, and when it is archived. */
function wasMoved(path: string): boolean {
  if (!IN_SESSIONS.test(path)) return false
  const { dir, base } = posix.parse(path)
  const isArchived = (name: string): boolean => name.startsWith(base) && ARCHIVE.test(name)
  return existsSync(posix.join(dir, '..', DATABASE)) || orNothing(() => readdirSync(dir).some(isArchived)) === true
}

export async function currentSessions(folder: string): Promise<Set<unknown>> {
  return new Set(sessionsOfChats(join(folder, INDEX), 'sessionId'))
}
