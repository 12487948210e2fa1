import { posix } from 'node:path'
import { linesOf } from '../../formats/slice-reader.js'
import { splitRecords } from '../../formats/split-records.js'
import { ensure } from '../../model/ensure.js'
import { digestOf } from '../../model/ids.js'
import { asObject, asText, isObject, type JsonObject } from '../../model/json.js'
import { transcriptOwner } from '../layouts/hermes.js'
import { allItems, asJsonFile, type DocumentFile, type DocumentKind, type Item, type Part } from './document-kind.js'
import { joinObject, listItems, splitObject } from './split-object.js'

const held = (item: Item): Item => ({ ...item, as: 'message', state: 'held' })

export const writeObject: NonNullable<DocumentKind['write']> = async function* (parts) {
  yield asJsonFile(joinObject(await allItems(parts)))
}

export function recordsOf(file: DocumentFile): JsonObject[] {
  return Array.from(linesOf(file.bytes())).flatMap((bytes, index) => {
    const { found, problem } = splitRecords(bytes)
    if (problem)
      file.warn({ kind: 'damaged_line', line: index + 1, message: `Line ${index + 1} ${problem}. Its bytes are kept.` })
    return found.map(({ record }) => record)
  })
}

/** `session_<id>.json` */
export const gatewaySession: DocumentKind = {
  name: 'hermes-session',
  format: 'hermes',
  considers: (path) => path.endsWith('.json') && !posix.basename(path).startsWith('request_dump_'),

  async read(file, take): Promise<boolean> {
    const saved = asObject(file.json())
    const sessionId = asText(saved.session_id)
    if (!sessionId || !Array.isArray(saved.messages) || !('session_start' in saved || 'last_updated' in saved))
      return false
    const { fields, lists } = splitObject(saved)
    await take({
      sessionId,
      items: [...fields, ...[...lists].flatMap(([name, items]) => (name === 'messages' ? items.map(held) : items))],
    })
    return true
  },

  write: writeObject,
}

/** `<id>.jsonl` */
export const gatewayTranscript: DocumentKind = {
  name: 'hermes-transcript',
  format: 'hermes',
  considers: (path) => transcriptOwner(path) !== undefined,

  async read(file, take): Promise<boolean> {
    await take({ sessionId: transcriptOwner(file.path) as string, items: listItems('line', recordsOf(file)).map(held) })
    return true
  },
}

/** `sessions.json`, which says which session each chat is in now. */
export const gatewayIndex: DocumentKind = {
  name: 'hermes-index',
  format: 'hermes',
  isIndex: true,
  considers: (path) => posix.basename(path) === 'sessions.json',

  async read(file, take): Promise<boolean> {
    const index = file.json()
    if (!isObject(index)) return false
    const ownerOf = (chat: string): string | undefined =>
      chat.startsWith('_') ? '' : asText(asObject(index[chat]).session_id)
    const chats = Object.keys(index).filter((chat) => !chat.startsWith('_'))
    if (chats.length > 0 && !chats.some(ownerOf)) return false

    const parts = new Map<string, Required<Omit<Part, 'parent'>>>()
    for (const [chat, entry] of Object.entries(index)) {
      const sessionId = ownerOf(chat) ?? ''
      const part = ensure(parts, sessionId, () => ({ sessionId, items: [], routes: new Map() }))
      const key = digestOf(chat)
      part.items.push({ key, value: [chat, entry] })
      if (sessionId) part.routes.set(key, chat)
    }
    for (const part of parts.values()) await take(part)
    return true
  },

  async *write(parts): AsyncGenerator<Buffer> {
    yield asJsonFile(Object.fromEntries((await allItems(parts)).map(({ value }) => value as [string, unknown])))
  },
}
