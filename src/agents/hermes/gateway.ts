import { existsSync } from 'node:fs'
import { basename, join, posix } from 'node:path'
import { ensure } from '../../model/ensure.js'
import { digestOf } from '../../model/ids.js'
import { asObject, asText, isObject } from '../../model/json.js'
import { joinObject, listItems, splitObject } from '../../sources/stores/documents/split-object.js'
import type { DocumentPart, Item, WholeFileStore } from '../../sources/stores/store.js'
import { sessionsOfChats } from '../files.js'
import { routedSessions } from './routing.js'

const INDEX = 'sessions.json'
const DATED_ID = /^\d{8}_\d{6}_[0-9a-f]+$/
/** Every sync asks this of every file. */
const MAY_BE_TRANSCRIPT = /(?:\/sessions\/[^/]*|_[0-9a-f]+)\.jsonl$/

const held = (item: Item): Item => ({ ...item, as: 'message', state: 'held' })

/** `session_<id>.json` */
export const gatewaySession: WholeFileStore = {
  kind: 'whole',
  name: 'hermes-session',
  mayOffload: true,
  matches: (path) => path.endsWith('.json') && !posix.basename(path).startsWith('request_dump_'),
  receives: (path) => /\/sessions\/session_[^/]+\.json(?:\.gz)?$/.test(path),
  write: joinObject,

  read(file): DocumentPart[] | undefined {
    const saved = asObject(file.json())
    const sessionId = asText(saved.session_id)
    if (!sessionId || !Array.isArray(saved.messages) || !('session_start' in saved || 'last_updated' in saved))
      return undefined
    const { fields, lists } = splitObject(saved, ['share_token'])
    const entries = [...lists].flatMap(([name, items]) => (name === 'messages' ? items.map(held) : items))
    return [{ sessionId, items: [...fields, ...entries] }]
  },
}

/** `<id>.jsonl`. It is read as a whole, since the session's other stores hold its messages too. */
export const gatewayTranscript: WholeFileStore = {
  kind: 'whole',
  name: 'hermes-transcript',
  matches: (path) => transcriptOwner(path) !== undefined,
  keepsBytesFor: transcriptOwner,
  read: ({ path, records }) => [
    { sessionId: transcriptOwner(path) as string, items: listItems('line', records()).map(held) },
  ],
}

/** `sessions.json`, which says which session each chat is in now. */
export const gatewayIndex: WholeFileStore = {
  kind: 'whole',
  name: 'hermes-index',
  isIndex: true,
  matches: (path) => path.endsWith(`/${INDEX}`),
  write: (items) => Object.fromEntries(items.map(({ value }) => value as [string, unknown])),

  read(file): DocumentPart[] | undefined {
    const index = file.json()
    if (!isObject(index)) return undefined
    const ownerOf = (chat: string): string | undefined =>
      chat.startsWith('_') ? '' : asText(asObject(index[chat]).session_id)
    const chats = Object.keys(index).filter((chat) => !chat.startsWith('_'))
    if (chats.length > 0 && !chats.some(ownerOf)) return undefined

    const parts = new Map<string, Required<Pick<DocumentPart, 'sessionId' | 'items' | 'routes'>>>()
    for (const [chat, entry] of Object.entries(index)) {
      const sessionId = ownerOf(chat) ?? ''
      const part = ensure(parts, sessionId, () => ({ sessionId, items: [], routes: new Map() }))
      const key = digestOf(chat)
      part.items.push({ key, value: [chat, entry] })
      if (sessionId) part.routes.set(key, chat)
    }
    return [...parts.values()]
  },
}

/** The session of one of the gateway's older transcripts, if its name or its neighbours say that it is one. */
export function transcriptOwner(path: string): string | undefined {
  if (!MAY_BE_TRANSCRIPT.test(path)) return undefined
  const { dir, name } = posix.parse(path)
  if (name.startsWith('request_dump_')) return undefined
  const hasNeighbour = (file: string): boolean => existsSync(posix.join(dir, file))
  const inGateway = posix.basename(dir) === 'sessions' && [INDEX, '../state.db'].some(hasNeighbour)
  return DATED_ID.test(name) || inGateway ? name : undefined
}

export async function currentSessions(folder: string): Promise<Set<unknown>> {
  const routed = basename(folder) === 'sessions' ? await routedSessions(join(folder, '..', 'state.db')) : []
  return new Set([...routed, ...sessionsOfChats(join(folder, INDEX), 'session_id')])
}
