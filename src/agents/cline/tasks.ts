import { posix } from 'node:path'
import { isUsableName } from '../../model/check.js'
import { ensure } from '../../model/ensure.js'
import { asArray, asObject, asText, defined, type JsonObject } from '../../model/json.js'
import { DEFAULT_LIMITS } from '../../model/limits.js'
import { listItems } from '../../sources/stores/documents/split-object.js'
import type { BytesStore, DocumentPart, Item, WholeFile, WholeFileStore } from '../../sources/stores/store.js'
import { DELETED_CALLS, reportsCall } from './reader.js'
import { messageItems, messagesIn, type ShownRecord, sessionItem, withPaths } from './records.js'

// `tasks/<id>/` and `state/taskHistory.json`, from before version 4 of the extension.

export const INDEX = 'taskHistory.json'
const CONVERSATION = 'api_conversation_history.json'
/** The first versions had the second name. */
const SHOWN = ['ui_messages.json', 'claude_messages.json']
const SIDE_FILE = /\/(\d{13})\/(?:task_metadata\.json|context_history\.json|focus_chain_taskid_\d+\.md)$/

const taskOf = (path: string): string => posix.basename(posix.dirname(path))

function filesNamed(...names: string[]): Pick<WholeFileStore, 'kind' | 'matches' | 'owns'> {
  const endings = names.map((name) => `/${name}`)
  const matches = (path: string): boolean => endings.some((ending) => path.endsWith(ending))
  return { kind: 'whole', matches, owns: matches }
}

/** What the model was sent. Its times, its usage and what has left the context are in the other files. */
export const taskConversation: WholeFileStore = {
  ...filesNamed(CONVERSATION),
  name: 'cline-task',
  rewindsByRemoval: true,
  write: messagesIn,

  read(file): DocumentPart[] | undefined {
    const messages = file.json()
    if (!Array.isArray(messages)) return undefined
    const sessionId = taskOf(file.path)
    const shown = asArray(SHOWN.map(file.beside).find(Array.isArray)).map(asObject)
    const times = requestTimes(shown)
    const isCounted = shown.some(reportsCall) || undefined
    let time: unknown = /^\d{13}$/.test(sessionId) ? Number(sessionId) : undefined
    const items = messageItems(messages, (index) => {
      time = times.get(index) ?? time
      return { time, isCounted, inTask: true }
    })
    const range = deletedRange(file, shown.at(-1) ?? {})
    const [first = 0, last = -1] = range
    const stateAt = (index: number): Item['state'] => (index >= first && index <= last ? 'compacted' : 'active')
    const stated = items.map((item, index) => ({ ...item, state: stateAt(index), untimed: times.size === 0 }))
    // A change of states alone would not count as a change of the document.
    return [{ sessionId, items: [{ key: 'deleted', value: range }, ...stated] }]
  },
}

/** By the index of the user message that each request added. Before entries had an index, each added a pair. */
function requestTimes(shown: readonly JsonObject[]): Map<number, unknown> {
  const requests = shown.filter(({ say }) => say === 'api_req_started')
  return new Map(
    requests.map(({ ts, conversationHistoryIndex: last }, nth) => [typeof last === 'number' ? last + 1 : 2 * nth, ts]),
  )
}

/** The first and last message that have left the context. The index is asked last: it is large, and often changes. */
function deletedRange(file: WholeFile, lastShown: JsonObject): number[] {
  const isListed = (entry: unknown): boolean => asObject(entry).id === taskOf(file.path)
  const entry =
    'conversationHistoryIndex' in lastShown ? lastShown : asArray(file.beside(`../../state/${INDEX}`)).find(isListed)
  return asArray(asObject(entry).conversationHistoryDeletedRange).filter((index) => typeof index === 'number')
}

/** What the person was shown. Only the usage is read. */
export const taskShown: WholeFileStore = {
  ...filesNamed(...SHOWN),
  name: 'cline-shown',
  informs: () => CONVERSATION,
  write: (items) => items.map(({ value }) => asObject(value).shown),

  read(file): DocumentPart[] | undefined {
    const entries = file.json()
    if (!Array.isArray(entries)) return undefined
    // An entry is saved many times while its answer streams, and keeps its time.
    const names = entries.map((entry) => asObject(entry).ts ?? entry)
    const items = listItems('shown', names).map((item, index): Item => {
      const shown = entries[index]
      const since = asObject(shown).say === DELETED_CALLS ? (asObject(entries[index - 1]).ts ?? 0) : undefined
      const value = defined<ShownRecord>({ shown, since })
      return { ...item, value, as: reportsCall(shown) ? 'call' : undefined }
    })
    return [{ sessionId: taskOf(file.path), items }]
  },
}

export const taskSideFiles: BytesStore = { kind: 'bytes', sessionOf: (path) => SIDE_FILE.exec(path)?.[1] }

/** Cline offers only the tasks that this lists. */
export const taskIndex: WholeFileStore = {
  ...filesNamed(INDEX),
  name: 'cline-tasks',
  isIndex: true,
  isAppended: true,
  write: (items) => items.filter(({ at }) => at !== undefined).map(({ value }) => value),

  read(file): DocumentPart[] | undefined {
    const entries = file.json()
    if (!Array.isArray(entries)) return undefined
    const parts = new Map<string, Item[]>()
    for (const [at, value] of entries.entries()) {
      const id = asText(asObject(value).id)
      // An entry that is left out here would be lost when a restore writes the file.
      const items = ensure(parts, id && isUsableName(id, DEFAULT_LIMITS) ? id : '', () => [])
      items.push({ key: `entry ${items.length}`, value, at })
    }
    return Array.from(parts, ([sessionId, items]) => ({ sessionId, items: sessionId ? withSessionItem(items) : items }))
  },

  move(items, { pathOf }): Item[] {
    const moved = (entry: unknown): JsonObject => withPaths(asObject(entry), PROJECT_FIELDS, pathOf)
    return withSessionItem(
      items.flatMap((item) => (item.at === undefined ? [] : { ...item, value: moved(item.value) })),
    )
  },
}

const PROJECT_FIELDS = ['cwdOnTaskInitialization', 'shadowGitConfigWorkTree']

/** An entry's `task` is only the first prompt, which gives the title anyway. */
function withSessionItem(entries: Item[]): Item[] {
  const entry = asObject(entries[0]?.value)
  return [...entries, sessionItem({ cwd: PROJECT_FIELDS.map((field) => asText(entry[field])).find(Boolean) })]
}
