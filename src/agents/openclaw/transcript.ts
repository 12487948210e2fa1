import { readParent, readUnknownVersion } from '../../formats/read-session.js'
import { readTime } from '../../formats/read-time.js'
import { keyFor } from '../../model/ids.js'
import { asObject, asText, type JsonObject } from '../../model/json.js'
import type { MessageState } from '../../model/message.js'
import type { Parent } from '../../model/session-info.js'
import { unknownVersion, type Warn } from '../../sources/report.js'
import { byIndex } from '../../sources/stores/documents/whole-file.js'
import type { DocumentPart, Item, StoredItem } from '../../sources/stores/store.js'
import { type Copy, openclawReader } from './reader.js'

// A transcript is a tree of entries, the same in the database and in the files. This turns it into a document's items.

const VERSIONS = [1, 2, 3, 4]

/** The types that become the end of the conversation. Any other only hangs in the tree. */
const ADVANCING: readonly unknown[] = [
  ...['message', 'custom_message', 'branch_summary', 'compaction', 'reset'],
  ...['model_change', 'thinking_level_change', 'custom', 'label', 'session_info'],
]

/** How the header of a fork names its parent: in a database, as a file, or by its id alone. */
const PARENT = /^sqlite:[^:]+:([^:]+):|(?:^|[\\/_])([^\\/_]+?)(?:-topic-[^\\/]*)?\.jsonl$|^([\w-]+)$/
/** The pattern takes quadratic time at worst. */
const LONGEST_PATH = 4096

/** `origin` is what the store knows of the session's parent, apart from the transcript. */
export function partOf(sessionId: string, entries: JsonObject[], warn: Warn, origin?: Parent): DocumentPart {
  const header = entries.find(({ type }) => type === 'session') ?? {}
  const version = readUnknownVersion(header.version, VERSIONS)
  if (version !== undefined) warn(unknownVersion(version))
  const named = asText(header.parentSession) ?? ''
  const forked = named.length > LONGEST_PATH ? undefined : PARENT.exec(named)?.slice(1).find(Boolean)
  const parent = origin ?? readParent(forked, 'fork')
  const start = readTime(header.timestamp) ?? ''
  const mayCopy = forked !== undefined || (parent !== undefined && parent.relation !== 'subagent')
  const isCopy = (entry: JsonObject): boolean => mayCopy && (readTime(entry.timestamp) ?? start) < start

  const states = statesOf(entries)
  const ids = new Set<string>()
  const items = entries.map((entry, at): Item => {
    const id = asText(entry.id)
    const key = id === undefined || ids.has(id) ? `entry at ${at}` : `entry id ${keyFor(id)}`
    if (id !== undefined) ids.add(id)
    const value = isCopy(entry) ? ({ copyOf: entry } satisfies Copy) : entry
    const { message, contextOnly, cwd, title, call } = openclawReader.read(value, {})
    if (!message) return { key, at, value, as: cwd || title || call ? 'session' : undefined }
    return { key, at, value, as: contextOnly ? 'context' : 'message', state: states.get(entry) ?? 'rewound' }
  })

  // A rewind goes on in a new session, which begins with a copy of the old one.
  const goesOn = parent?.relation === 'reset' && entries.some(isCopy)
  return {
    sessionId,
    parent: goesOn ? { id: parent.id, relation: 'continuation' } : parent,
    items: summariesFirst(items, entries),
  }
}

/** The entries again, in their order. */
export function entriesIn(items: readonly StoredItem[]): JsonObject[] {
  const values = items.filter(({ key }) => key.startsWith('entry ')).sort(byIndex)
  return values
    .map(({ value }) => asObject(value))
    .map((value) => ('type' in value ? value : asObject(value.copyOf ?? value)))
}

/** The states of the entries on the path to the conversation's end. */
function statesOf(entries: JsonObject[]): Map<JsonObject, MessageState> {
  const path: JsonObject[] = []
  for (let node = endOf(entries); node; node = node.parent) path.push(node.entry)
  path.reverse()
  const cut = path.findLastIndex(({ type }) => type === 'compaction' || type === 'reset')
  const first = path[cut] && firstKept(path[cut], entries)
  const from = first && path.includes(first) ? Math.min(path.indexOf(first), cut) : cut
  const isLeft = ({ type }: JsonObject, at: number): boolean => at < (type === 'compaction' ? cut : from)
  return new Map(path.map((entry, at) => [entry, isLeft(entry, at) ? 'compacted' : 'active']))
}

interface Node {
  entry: JsonObject
  parent: Node | undefined
  /** The last `reset` on the way here. */
  reset: JsonObject | undefined
}

/** A `leaf` entry moves the end, though never to before a reset. An entry on the `side` leaves it where it is. */
function endOf(entries: JsonObject[]): Node | undefined {
  const nodes = new Map<unknown, Node | undefined>([[null, undefined]])
  let end: Node | undefined
  // An entry that names this one as its parent goes on from the end.
  let last: unknown = null
  for (const entry of entries) {
    const { type, id = entry, parentId, targetId } = entry
    const reaches = (other: unknown): boolean => nodes.has(other) && nodes.get(other)?.reset === end?.reset
    if (type === 'leaf') {
      if (reaches(targetId)) [end, last] = [nodes.get(targetId), entry.appendParentId ?? targetId]
      nodes.set(id, end)
    } else if (type !== 'session') {
      const advances = ADVANCING.includes(type) && entry.appendMode !== 'side'
      const parent = advances && (parentId === last || !reaches(parentId)) ? end : nodes.get(parentId)
      const node = { entry, parent, reset: type === 'reset' ? entry : parent?.reset }
      if (id !== null) nodes.set(id, node)
      last = id
      if (advances) end = node
    }
  }
  return end
}

/** Version 1 has no ids, and counts lines. */
function firstKept(
  { firstKeptEntryId, firstKeptEntryIndex }: JsonObject,
  entries: JsonObject[],
): JsonObject | undefined {
  if (typeof firstKeptEntryIndex === 'number') return entries[firstKeptEntryIndex]
  return asText(firstKeptEntryId) ? entries.find(({ id }) => id === firstKeptEntryId) : undefined
}

/** The model sees a summary before the messages that its compaction kept. */
function summariesFirst(items: Item[], entries: JsonObject[]): Item[] {
  const places = new Map<Item, number>()
  for (const [at, entry] of entries.entries()) {
    const first = entry.type === 'compaction' && firstKept(entry, entries)
    places.set(items[at] as Item, first ? Math.min(at, entries.indexOf(first) - 0.5) : at)
  }
  return items.toSorted((a, b) => (places.get(a) as number) - (places.get(b) as number))
}

/** A chat's entry names the chat that started it, and `sessionAt` that one's session. */
export function originOf(entry: JsonObject, sessionAt: (sessionKey: string) => unknown): Parent | undefined {
  const spawner = asText(entry.spawnedBy)
  const origins: [unknown, Parent['relation']][] = [
    [entry.previousSessionId, 'reset'],
    [spawner && (entry.parentSessionId ?? sessionAt(spawner)), 'subagent'],
    [asObject(entry.forkSource).sessionId, 'fork'],
  ]
  const [id, relation] = origins.find(([id]) => asText(id)) ?? []
  return relation && { id: id as string, relation }
}

/** The entries in an archive of OpenClaw's cold storage, which wraps the database's rows. */
export function coldRows(records: readonly unknown[]): JsonObject[] {
  return records.map(asObject).flatMap(({ kind, row }) => (kind === 'event' ? [asObject(row)] : []))
}
