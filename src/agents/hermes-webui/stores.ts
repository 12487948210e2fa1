import { posix } from 'node:path'
import { readParent } from '../../formats/read-session.js'
import { ensure } from '../../model/ensure.js'
import { asObject, asText, isObject, type JsonObject, toNumber } from '../../model/json.js'
import type { Format } from '../../model/reading.js'
import { fingerprintOf } from '../../sources/stores/documents/identify.js'
import { joinObject, listItems, splitObject } from '../../sources/stores/documents/split-object.js'
import { withContext } from '../../sources/stores/documents/with-context.js'
import type { DocumentPart, Item, WholeFileStore } from '../../sources/stores/store.js'
import { hermesReader } from '../hermes/reader.js'

/** It writes the same records as Hermes, and its sessions are in Hermes' database too. */
export const webuiReader: Format = { ...hermesReader, name: 'hermes-webui', supersedes: hermesReader.name }

const TURN_JOURNAL = /\/_turn_journal\/([^/~]+)(?:~[^/]*)?\.jsonl$/

const SECRETS = ['share_token']
export const TOMBSTONES = '_deleted_webui_sessions.json'

function savedSession(name: string, suffix: string, isBackup: boolean): WholeFileStore {
  return {
    kind: 'whole',
    name,
    isTransient: isBackup || undefined,
    tombstones: 'webui-tombstones',
    matches: (path) => path.endsWith(suffix) && !/^(_|request_dump_)/.test(posix.basename(path)),

    read(file): DocumentPart[] | undefined {
      const saved = asObject(file.json())
      const sessionId = asText(saved.session_id)
      if (!sessionId || !Array.isArray(saved.messages)) return undefined
      const { fields, lists } = splitObject(saved, SECRETS)
      const messages = (lists.get('messages') ?? []).map((item) => asMessage(item, isBackup))
      lists.delete('messages')
      const context = isBackup ? [] : (lists.get('context_messages') ?? [])
      const spoken = withCompaction(messages, context)
      const isSpoken = new Set(spoken.map(({ key }) => key))
      const kept = [...lists.values()].flat().filter(({ key }) => !isSpoken.has(key))
      const parent = readParent(saved.parent_session_id, 'fork')
      // A backup's title and counters are older than the session's.
      const head = fields.map((field) => (isBackup ? { ...field, as: undefined } : field))
      return [{ sessionId, parent, items: [...head, ...kept, ...spoken] }]
    },

    write: joinObject,
  }
}

export const webuiSession = savedSession('webui-session', '.json', false)
export const webuiBackup = savedSession('webui-backup', '.json.bak', true)

/** What only a backup has is what the session lost. */
function asMessage(item: Item, isBackup: boolean): Item {
  const { id, role, timestamp } = asObject(item.value)
  const slot = timestamp ? JSON.stringify([id, role, timestamp]) : undefined
  return { ...item, as: 'message', state: isBackup ? 'dropped' : 'active', slot }
}

/** The context stands for the messages up to its last. One that only lags behind, or words a prompt differently, is no compaction. */
function withCompaction(messages: Item[], context: Item[]): Item[] {
  const fingerprint = (value: unknown): string => fingerprintOf(webuiReader, value)
  const last = context.at(-1)
  const wanted = last && fingerprint(last.value)
  const end = wanted ? messages.findLastIndex(({ value }) => fingerprint(value) === wanted) + 1 : 0
  if (context.length >= end) return messages
  return [...withContext(messages.slice(0, end), context, fingerprint), ...messages.slice(end)]
}

/** After a crash, a prompt that was submitted may be nowhere else. */
export const webuiTurns: WholeFileStore = {
  kind: 'whole',
  name: 'webui-turns',
  isTransient: true,
  keepsBytesFor: turnJournalOwner,
  matches: (path) => turnJournalOwner(path) !== undefined,

  read(file): DocumentPart[] | undefined {
    const open = new Map<unknown, JsonObject>()
    for (const { event, turn_id, role = 'user', content, created_at } of file.records()) {
      if (event === 'submitted') open.set(turn_id, { role, content, timestamp: created_at })
      if (event === 'completed') open.delete(turn_id)
    }
    const items = listItems('turn', [...open.values()]).map(
      (item): Item => ({ ...item, as: 'message', state: 'held', recent: true }),
    )
    return [{ sessionId: turnJournalOwner(file.path) as string, items }]
  },
}

export const webuiIndex: WholeFileStore = {
  kind: 'whole',
  name: 'webui-index',
  isIndex: true,
  matches: (path) => path.endsWith('/_index.json'),

  read(file): DocumentPart[] | undefined {
    const index = file.json()
    if (!Array.isArray(index) || !index.every((entry) => asText(asObject(entry).session_id))) return undefined
    const parts = new Map<string, Item[]>()
    for (const entry of index) {
      const items = ensure(parts, entry.session_id, () => [])
      items.push({ key: `entry ${items.length}`, value: entry })
    }
    return Array.from(parts, ([sessionId, items]) => ({ sessionId, items }))
  },

  /** In the interface's own order. Storing each entry's place would change them all whenever one session is used. */
  write(items): JsonObject[] {
    const entries = items.map(({ value }) => asObject(value))
    const by = (field: string, a: JsonObject, b: JsonObject): number =>
      toNumber(b[field] ?? 0) - toNumber(a[field] ?? 0)
    return entries.sort((a, b) => by('pinned', a, b) || by('updated_at', a, b))
  },
}

/** It holds nothing but ids, so it need not be split by session. */
export const webuiTombstones: WholeFileStore = {
  kind: 'whole',
  name: 'webui-tombstones',
  isIndex: true,
  matches: (path) => path.endsWith(`/${TOMBSTONES}`),

  read(file): DocumentPart[] | undefined {
    const saved = file.json()
    if (!isObject(saved) || !Array.isArray(saved.ids)) return undefined
    const { fields, lists } = splitObject(saved, SECRETS)
    return [
      { sessionId: '', items: [...fields.map(({ key, value }) => ({ key, value })), ...[...lists.values()].flat()] },
    ]
  },

  write: joinObject,
}

/** The session of a turn journal. */
export function turnJournalOwner(path: string): string | undefined {
  return TURN_JOURNAL.exec(path)?.[1]
}
