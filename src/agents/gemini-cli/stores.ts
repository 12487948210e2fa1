import { existsSync } from 'node:fs'
import { join, posix } from 'node:path'
import { readParent } from '../../formats/read-session.js'
import { asArray, asObject, asText } from '../../model/json.js'
import type { Parent } from '../../model/session-info.js'
import { sharedId } from '../../model/source.js'
import { namesIn } from '../../sources/paths.js'
import { unknownVersion } from '../../sources/report.js'
import { joinObject, splitObject } from '../../sources/stores/documents/split-object.js'
import type { BytesStore, DocumentPart, Item, LinesStore, Owner, WholeFileStore } from '../../sources/stores/store.js'
import type { Needs } from '../agent.js'
import { cwdOf, MARKER, placeOf } from './projects.js'
import { geminiCliReader, isHeader, isNotice } from './reader.js'

const CHAT = /\/chats\/session-\d{4}-\d\d-\d\dT[^/]+\.jsonl?$/
const SUBAGENT = /\/chats\/([^/]+)\/(?!session-)([^/]+)\.jsonl?$/
const SAVED_WHOLE = /\/(?:session-[^/]+|chats\/[^/]+\/[^/]+)\.json$/
const SIDE_FILE = /^(?:tool-outputs\/session-([^/]+)|([^/]+)\/(?:plans|tracker|tasks))\//
const NO_SESSION = /^(.*)\/(?:logs\.json|checkpoint-[^/]*\.json|checkpoints\/[^/]+\.json|logs\/session-[^/]+\.jsonl)$/

const parentOf = (path: string): Parent | undefined => readParent(SUBAGENT.exec(path)?.[1], 'subagent')

export const chats: LinesStore = {
  kind: 'lines',
  matches: (path) => path.endsWith('.jsonl'),

  ownerOf({ path, format, records }): Owner | undefined {
    const isOurs = format() === geminiCliReader.name
    if (!isOurs && !(CHAT.test(path) && !format() && records()[0])) return undefined
    // Each resume names the session again.
    const named = records().map((record) => (isHeader(record) ? record : asObject(record.$set)).sessionId)
    const sessionId = named.map(asText).find(Boolean) ?? SUBAGENT.exec(path)?.[2]
    const found = { parent: parentOf(path), cwd: cwdOf(path) }
    if (sessionId !== undefined) return { sessionId, ...found }
    return CHAT.test(path) ? { sessionId: posix.parse(path).name, byPath: true, ...found } : undefined
  },
}

/** Until April 2026. A resume copies such a chat to a file of lines, with the same ids, and leaves it. */
export const olderChats: WholeFileStore = {
  kind: 'whole',
  name: 'gemini-cli-chat',
  mayOffload: true,
  matches: (path) => path.endsWith('.json') && SAVED_WHOLE.test(path),
  owns: (path) => CHAT.test(path),
  write: joinObject,

  read({ path, json }, warn): DocumentPart[] | undefined {
    const saved = asObject(json())
    // Early releases of Qwen Code had this layout too.
    const isOurs = isHeader(saved) && !asArray(saved.messages).some((message) => asObject(message).type === 'qwen')
    if (!isOurs) return undefined
    const { fields, lists } = splitObject(saved)
    const { unknownVersion: version } = geminiCliReader.read({ ...saved, messages: undefined }, {})
    if (version !== undefined) warn(unknownVersion(version))
    const entries = [...lists].flatMap(([name, items]) => (name === 'messages' ? items.map(asMessage) : items))
    const sessionId = saved.sessionId as string
    return [{ sessionId, items: [...fields, ...entries], parent: parentOf(path), cwd: cwdOf(path) }]
  },
}

/** The reader names a notice itself. */
function asMessage(item: Item): Item {
  const message = asObject(item.value)
  return isNotice(message) ? { ...item, as: 'session' } : { ...item, as: 'message', id: asText(message.id) }
}

/** A session's long outputs, plans and tasks; and a project's marker and memory, which are no one session's. */
export const sideFiles: BytesStore = {
  kind: 'bytes',
  mayVanish: (path) => ownerOfSideFile(path, () => true) !== undefined,
  sessionOf: (path) => ownerOfSideFile(path, hasChat),
}

function ownerOfSideFile(path: string, isThere: typeof hasChat): string | undefined {
  const { projects, name = '', below = '' } = placeOf(path) ?? {}
  if (projects === undefined || below.startsWith('chats/') || path.endsWith('.lock')) return undefined
  const project = join(projects, name)
  const isProject = (): boolean =>
    projects.endsWith('/.gemini/tmp') || [MARKER, 'chats'].every((own) => existsSync(join(project, own)))
  if (below === MARKER || below.startsWith('memory/'))
    return isProject() ? sharedId(geminiCliReader.name, name) : undefined
  const [, ofOutputs, ofFolder] = SIDE_FILE.exec(below) ?? []
  const id = ofOutputs ?? ofFolder
  // Such files of a session that is long gone would be a blank session here.
  return id && (ofOutputs || isProject()) && isThere(join(project, 'chats'), id) ? id : undefined
}

/** A chat's name has only the start of its id. */
export const isChatOf = (name: string, sessionId: string): boolean =>
  name.replace(/\.jsonl?$/, '').endsWith(`-${sessionId.slice(0, 8)}`) && name.startsWith('session-')

function hasChat(folder: string, id: string): boolean {
  const names = namesIn(folder)
  const isParent = (name: string): boolean => !name.includes('.') && existsSync(join(folder, name, `${id}.jsonl`))
  return names.some((name) => isChatOf(name, id)) || names.some(isParent)
}

/** Prompts for the up arrow, saved states and a log of requests. They repeat the chats, and the last may hold a key. */
export function isNoSession(path: string): boolean {
  const project = NO_SESSION.exec(path)?.[1]
  if (project === undefined) return false
  const isInHome = /\/\.gemini\/tmp\/[^/]+$/.test(project)
  const hasChats = (): boolean => namesIn(join(project, 'chats')).some((name) => CHAT.test(`/chats/${name}`))
  return isInHome || existsSync(join(project, MARKER)) || hasChats()
}

export const geminiNeeds: Needs = {
  sessions: ({ paths }) =>
    [...new Set(paths.flatMap((path) => placeOf(path)?.name ?? []))].map((name) =>
      sharedId(geminiCliReader.name, name),
    ),
}
