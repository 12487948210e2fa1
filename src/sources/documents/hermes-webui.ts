import { posix } from 'node:path'
import { hermesWebui } from '../../formats/hermes.js'
import { ensure } from '../../model/ensure.js'
import { asObject, asText, isObject, type JsonObject } from '../../model/json.js'
import { turnJournalOwner } from '../layouts/hermes.js'
import { allItems, asJsonFile, type DocumentKind, type Item } from './document-kind.js'
import { recordsOf, writeObject } from './hermes-gateway.js'
import { printOf } from './identify.js'
import { listItems, splitObject } from './split-object.js'

const { name: format } = hermesWebui

export const TOMBSTONES = '_deleted_webui_sessions.json'

function savedSession(name: string, suffix: string, isBackup: boolean): DocumentKind {
  return {
    name,
    format,
    considers: (path) => path.endsWith(suffix) && !/^(_|request_dump_)/.test(posix.basename(path)),

    async read(file, take): Promise<boolean> {
      const saved = asObject(file.json())
      const sessionId = asText(saved.session_id)
      if (!sessionId || !Array.isArray(saved.messages)) return false
      const { fields, lists } = splitObject(saved)
      const messages = (lists.get('messages') ?? []).map((item) => asMessage(item, isBackup))
      lists.delete('messages')
      const context = isBackup ? [] : (lists.get('context_messages') ?? [])
      const spoken = isShortened(messages, context) ? withCompaction(messages, context) : messages
      const kept = [...lists.values()].flat().filter(({ as }) => !as)
      const parentId = asText(saved.parent_session_id)
      const parent = parentId === undefined ? undefined : { id: parentId, relation: 'fork' as const }
      // A backup's title and counters are older than the session's.
      await take({
        sessionId,
        parent,
        items: [...fields.map((field) => (isBackup ? { ...field, as: undefined } : field)), ...kept, ...spoken],
      })
      return true
    },

    write: writeObject,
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

/** A context that only lags behind, or words a prompt differently, is no compaction. */
function isShortened(messages: Item[], context: Item[]): boolean {
  const last = context.at(-1)
  if (!last) return false
  const print = printOf(hermesWebui, last.value)
  return context.length <= messages.findLastIndex(({ value }) => printOf(hermesWebui, value) === print)
}

/** Up to the last message that the model's context has: what that lacks is compacted, and what only it has is a summary. */
function withCompaction(messages: Item[], context: Item[]): Item[] {
  const prints = messages.map(({ value }) => printOf(hermesWebui, value))
  const result: Item[] = []
  let end = messages.length
  let matched = false
  for (const item of context.toReversed()) {
    const index = end > 0 ? prints.lastIndexOf(printOf(hermesWebui, item.value), end - 1) : -1
    if (index < 0) {
      if (matched) result.push(Object.assign(item, { as: 'context', state: 'active' }))
      continue
    }
    for (const skipped of messages.slice(index + 1, end).reverse())
      result.push(matched ? { ...skipped, state: 'compacted' } : skipped)
    result.push(messages[index] as Item)
    end = index
    matched = true
  }
  return [
    ...messages.slice(0, end).map((item): Item => (matched ? { ...item, state: 'compacted' } : item)),
    ...result.reverse(),
  ]
}

/** After a crash, a prompt that was submitted may be nowhere else. */
export const webuiTurns: DocumentKind = {
  name: 'webui-turns',
  format,
  considers: (path) => turnJournalOwner(path) !== undefined,

  async read(file, take): Promise<boolean> {
    const open = new Map<unknown, JsonObject>()
    for (const { event, turn_id, role = 'user', content, created_at } of recordsOf(file)) {
      if (event === 'submitted') open.set(turn_id, { role, content, timestamp: created_at })
      if (event === 'completed') open.delete(turn_id)
    }
    const items = listItems('turn', [...open.values()]).map(
      (item): Item => ({ ...item, as: 'message', state: 'held', recent: true }),
    )
    await take({ sessionId: turnJournalOwner(file.path) as string, items })
    return true
  },
}

export const webuiIndex: DocumentKind = {
  name: 'webui-index',
  format,
  isIndex: true,
  considers: (path) => posix.basename(path) === '_index.json',

  async read(file, take): Promise<boolean> {
    const index = file.json()
    if (!Array.isArray(index) || !index.every((entry) => asText(asObject(entry).session_id))) return false
    const parts = new Map<string, Item[]>()
    for (const entry of index) {
      const items = ensure(parts, entry.session_id, () => [])
      items.push({ key: `entry ${items.length}`, value: entry })
    }
    for (const [sessionId, items] of parts) await take({ sessionId, items })
    return true
  },

  /** In the interface's own order. Storing each entry's place would change them all whenever one session is used. */
  async *write(parts): AsyncGenerator<Buffer> {
    const entries = (await allItems(parts)).map(({ value }) => asObject(value))
    const by = (field: string, a: JsonObject, b: JsonObject): number => Number(b[field] ?? 0) - Number(a[field] ?? 0)
    yield asJsonFile(entries.sort((a, b) => by('pinned', a, b) || by('updated_at', a, b)))
  },
}

/** It holds nothing but ids, so it need not be split by session. */
export const webuiTombstones: DocumentKind = {
  name: 'webui-tombstones',
  format,
  isIndex: true,
  considers: (path) => posix.basename(path) === TOMBSTONES,

  async read(file, take): Promise<boolean> {
    const saved = file.json()
    if (!isObject(saved) || !Array.isArray(saved.ids)) return false
    const { fields, lists } = splitObject(saved)
    await take({
      sessionId: '',
      items: [...fields.map(({ key, value }) => ({ key, value })), ...[...lists.values()].flat()],
    })
    return true
  },

  write: writeObject,
}
