import { dirname, join, posix } from 'node:path'
import { readParent, readUnknownVersion } from '../../formats/read-session.js'
import { asArray, asCount, asObject, asText, isObject, type JsonObject } from '../../model/json.js'
import type { Parent } from '../../model/session-info.js'
import { unknownVersion, type Warn } from '../../sources/report.js'
import { fingerprintOf } from '../../sources/stores/documents/identify.js'
import { joinObject, listItems, splitObject } from '../../sources/stores/documents/split-object.js'
import { withContext } from '../../sources/stores/documents/with-context.js'
import type { DocumentPart, Item, WholeFileStore } from '../../sources/stores/store.js'
import { clineReader } from './reader.js'
import { type MessageRecord, messageItems, messagesIn, sessionItem, withPaths } from './records.js'

// `sessions/<id>/`

const [MESSAGES, COMPACTION, MANIFEST] = ['.messages.json', '.compaction.json', '.json'] as const
const DATED_ID = /^\d{13}_[\w-]+$/

const isNamedAsFolder = (path: string): boolean =>
  posix.basename(path, MANIFEST) === posix.basename(posix.dirname(path))

/** Whether it lies in a session's folder, so that it is Cline's whatever it holds. */
const isInSession = (path: string): boolean => DATED_ID.test(posix.basename(posix.dirname(path)))

const messagesBeside = (ending: string) => (path: string) => posix.basename(path, ending) + MESSAGES

/** The conversation of a session, or of one of its subagents. */
export const sessionMessages: WholeFileStore = {
  kind: 'whole',
  name: 'cline-messages',
  matches: (path) => path.endsWith(MESSAGES),
  owns: isInSession,

  read(file, warn): DocumentPart[] | undefined {
    const saved = file.json()
    const name = posix.basename(file.path, MESSAGES)
    if (!isObject(saved) || !(asText(saved.sessionId) || isInSession(file.path))) return undefined
    checkVersion(warn, saved)
    const manifest = asObject(file.beside(name + MANIFEST))
    const owner = ownerOf(saved, name, manifest)
    if (!Array.isArray(saved.messages)) return [{ ...owner, items: fieldsOf(saved) }]
    const messages = withCompaction(itemsOf(saved.messages, manifest), asObject(file.beside(name + COMPACTION)))
    return [{ ...owner, items: [...fieldsOf({ ...saved, messages: [] }), ...messages] }]
  },

  write(items): JsonObject {
    const saved = joinObject(items)
    return Array.isArray(saved.messages) ? { ...saved, messages: messagesIn(items) } : saved
  },
}

/** `<id>.json`, which says where and how the session ran. */
export const sessionManifest: WholeFileStore = {
  kind: 'whole',
  name: 'cline-manifest',
  matches: (path) =>
    path.endsWith(MANIFEST) && (isNamedAsFolder(path) || DATED_ID.test(posix.basename(path, MANIFEST))),
  owns: (path) => isInSession(path) && isNamedAsFolder(path),
  informs: messagesBeside(MANIFEST),
  write: joinObject,

  read(file, warn): DocumentPart[] | undefined {
    const manifest = asObject(file.json())
    const sessionId = asText(manifest.session_id)
    if (!sessionId || !('messages_path' in manifest || 'workspace_root' in manifest || isInSession(file.path)))
      return undefined
    checkVersion(warn, manifest)
    return [{ sessionId, parent: parentIn(manifest), items: manifestItems(manifest) }]
  },

  move(items, { path, pathOf }): Item[] {
    const manifest = withPaths(joinObject(items), ['cwd', 'workspace_root'], pathOf)
    const beside = (old: string): string => join(dirname(path), old.replace(/^.*[\\/]/s, ''))
    return manifestItems(withPaths(manifest, ['messages_path', 'compaction_path'], beside))
  },
}

/** It is only kept here. Its messages are read with the conversation whose start they stand for. */
export const sessionCompaction: WholeFileStore = {
  kind: 'whole',
  name: 'cline-compaction',
  matches: (path) => path.endsWith(COMPACTION),
  owns: isInSession,
  informs: messagesBeside(COMPACTION),
  write: joinObject,

  read(file, warn): DocumentPart[] | undefined {
    const saved = file.json()
    if (!isObject(saved) || !('source_message_count' in saved || isInSession(file.path))) return undefined
    checkVersion(warn, saved)
    return [{ sessionId: posix.basename(file.path, COMPACTION), items: fieldsOf(saved) }]
  },
}

function checkVersion(warn: Warn, saved: JsonObject): void {
  const version = readUnknownVersion(saved.version, [1])
  if (version !== undefined) warn(unknownVersion(version))
}

function fieldsOf(saved: JsonObject): Item[] {
  const { fields, lists } = splitObject(saved)
  return [...fields.map(({ key, value }) => ({ key, value })), ...[...lists.values()].flat()]
}

/** A later cwd is no move: Cline writes the manifest again from its index, which knows nothing of a map. */
function manifestItems(manifest: JsonObject): Item[] {
  const title = asText(asObject(manifest.metadata).title)
  return [...fieldsOf(manifest), sessionItem({ title, cwd: asText(manifest.cwd) })]
}

/** A subagent's file used to have the id of the session that started it. */
function ownerOf(saved: JsonObject, name: string, manifest: JsonObject): Pick<DocumentPart, 'sessionId' | 'parent'> {
  const id = asText(saved.sessionId) ?? name
  if (saved.agent !== 'subagent' && saved.agent !== 'teammate') return { sessionId: id, parent: parentIn(manifest) }
  const infix = saved.agent === 'teammate' ? '__teamtask__' : '__'
  const root = id.endsWith(infix + name) ? id.slice(0, -(infix + name).length) : id
  const parent = asText(asObject(saved.origin).parentThreadId)
  return { sessionId: parent ? id : root + infix + name, parent: { id: parent ?? root, relation: 'subagent' } }
}

/** A restored checkpoint is a fork too. Each inherits its parent's marks, so the session that began last is meant. */
function parentIn({ metadata }: JsonObject): Parent | undefined {
  const { fork, restoredFromSessionId } = asObject(metadata)
  const id = [asObject(fork).forkedFromSessionId, restoredFromSessionId].filter(asText).sort().at(-1)
  return readParent(id, 'fork')
}

/** A task that goes on as a session keeps its id. Its messages are copied, and this follows them. */
const AFTER_TASK = 'Warning: this is a legacy conversation'

function itemsOf(messages: unknown[], manifest: JsonObject): Item[] {
  const forkedAt = parentIn(manifest) ? startOf(manifest) : 0
  const lastCopy = messages.findLastIndex((message) => timeOf(message) < forkedAt)
  const taskEnd = messages.findIndex((message) => firstTextOf(message)?.startsWith(AFTER_TASK))
  const items = messageItems(messages, (index) => ({
    isCounted: index <= lastCopy || index < taskEnd || undefined,
    inTask: index <= taskEnd || undefined,
  }))
  return items.map((item, index) => (index < taskEnd ? { ...item, state: 'held' } : item))
}

/** Some versions reset `started_at` at a resume. */
function startOf({ session_id, started_at }: JsonObject): number {
  const id = asText(session_id) ?? ''
  return DATED_ID.test(id) ? Number.parseInt(id, 10) : Date.parse(asText(started_at) ?? '')
}

function timeOf(message: unknown): number {
  const { ts } = asObject(message)
  return typeof ts === 'number' ? ts : Number.NaN
}

function firstTextOf(message: unknown): string | undefined {
  const { content } = asObject(message)
  return asText(content) ?? asText(asObject(asArray(content)[0]).text)
}

/** A compaction stands for the first so many messages that the model was sent, unless those were written anew since. */
function withCompaction(items: Item[], compaction: JsonObject): Item[] {
  const { messages, source_message_count, updated_at: time } = compaction
  const messageOf = ({ value }: Item): JsonObject => asObject(asObject(value).message)
  const sent = items.filter((item) => asObject(messageOf(item).metadata).displayOnly !== true)
  const last = sent[asCount(source_message_count) - 1]
  if (!last || !Array.isArray(messages) || timeOf(messageOf(last)) > Date.parse(asText(time) ?? '')) return items
  const end = items.indexOf(last) + 1
  const context = listItems('context', messages).map(({ key, value: message }) => ({
    key,
    value: { message, time, isCounted: true } satisfies MessageRecord,
  }))
  return [
    // A change of states alone would not count as a change of the document.
    { key: 'compaction', value: [end, context.map(({ key }) => key)] },
    ...withContext(items.slice(0, end), context, (value) => fingerprintOf(clineReader, value)),
    ...items.slice(end),
  ]
}
