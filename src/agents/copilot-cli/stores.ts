import { existsSync } from 'node:fs'
import { asObject, asText } from '../../model/json.js'
import { withSlashes } from '../../sources/paths.js'
import { joinObject, splitObject } from '../../sources/stores/documents/split-object.js'
import {
  type BytesStore,
  type DocumentPart,
  type IgnoredFiles,
  type Item,
  type LinesStore,
  type Owner,
  type Store,
  UUID,
  type WholeFileStore,
} from '../../sources/stores/store.js'
import { homeOf } from '../home.js'
import { copilotReader, earlyRecords, WORKSPACE } from './reader.js'
import { valueIn } from './workspace.js'

export const SESSIONS = 'session-state'
export const EARLY_SESSIONS = 'history-session-state'
export const EVENTS = 'events.jsonl'
const WORKSPACE_FILE = 'workspace.yaml'

export const copilotHome = (): string => homeOf(['COPILOT_HOME'], '.copilot')

const SIDE_FILE = '(?:plan\\.md|session\\.db|(?:checkpoints|files|research)/.+)'
/** A program may choose any id. A folder that was copied out of its place is known by a UUID. */
const IN_FOLDER = new RegExp(
  `/(${SESSIONS}/[^/]+|${UUID})/(events\\.jsonl(?:\\.gz)?|workspace\\.yaml|${SIDE_FILE})$`,
  'i',
)
const FLAT = new RegExp(`/${SESSIONS}/([^/]+)\\.jsonl$`)
const EARLY = new RegExp(`/${EARLY_SESSIONS}/session_[^/]+\\.json$`)

/** For one of the named files of a session's folder. A folder without events is of a session that never began. */
function placeOf(path: string): { sessionId: string; name: string } | undefined {
  const [, folder, name] = IN_FOLDER.exec(path) ?? []
  if (!folder || !name) return undefined
  const has = (file: string): boolean => existsSync(path.slice(0, -name.length) + file)
  const isOurs = folder.includes('/') || has(WORKSPACE_FILE)
  const hasBegun = (): boolean => name.startsWith(EVENTS) || has(EVENTS) || has(`${EVENTS}.gz`)
  return isOurs && hasBegun() ? { sessionId: folder.slice(folder.indexOf('/') + 1), name } : undefined
}

function sessionAt(path: string, isWanted: (name: string) => boolean): string | undefined {
  const place = placeOf(path)
  return place && isWanted(place.name) ? place.sessionId : undefined
}

const transcriptOwner = (path: string): string | undefined =>
  path.endsWith('.jsonl') ? (sessionAt(path, (name) => name === EVENTS) ?? FLAT.exec(path)?.[1]) : undefined

const events: LinesStore = {
  kind: 'lines',
  matches: (path) => path.endsWith('.jsonl'),
  sessionOf: transcriptOwner,

  ownerOf({ path, format, records }): Owner | undefined {
    const named = transcriptOwner(path)
    if (format() !== copilotReader.name && (format() || !named)) return undefined
    const start = records().find(({ type }) => type === 'session.start')
    const sessionId = named ?? asText(asObject(start?.data).sessionId)
    return sessionId === undefined ? undefined : { sessionId }
  },
}

export const isWorkspace = (path: string): boolean =>
  path.endsWith(WORKSPACE_FILE) && IN_FOLDER.exec(path)?.[2] === WORKSPACE_FILE

const workspaceOwner = (path: string): string | undefined => (isWorkspace(path) ? placeOf(path)?.sessionId : undefined)

const workspace: WholeFileStore = {
  kind: 'whole',
  name: 'copilot-workspace',
  matches: (path) => workspaceOwner(path) !== undefined,
  keepsBytesFor: workspaceOwner,

  read({ path, text }): DocumentPart[] | undefined {
    const [sessionId, yaml] = [workspaceOwner(path), text()]
    const [name, userNamed] = [valueIn(yaml, 'name'), valueIn(yaml, 'user_named')]
    // Versions without that flag kept their own title as `summary`.
    const isManual = name !== undefined && userNamed !== 'false'
    const value = { type: WORKSPACE, name: name ?? valueIn(yaml, 'summary'), isManual, cwd: valueIn(yaml, 'cwd') }
    return sessionId === undefined ? undefined : [{ sessionId, items: [{ key: 'head', value, as: 'session' }] }]
  },
}

const sideFileOwner = (path: string): string | undefined =>
  sessionAt(path, (name) => !name.startsWith(EVENTS) && name !== WORKSPACE_FILE)

const sideFiles: BytesStore = {
  kind: 'bytes',
  sessionOf: sideFileOwner,
  receives: (path) => IN_FOLDER.test(path),
  // A rewind removes the later checkpoints, and the model may remove its own files.
  mayVanish: (path) => sideFileOwner(path) !== undefined,
}

const earlySessions: WholeFileStore = {
  kind: 'whole',
  name: 'copilot-early',
  matches: (path) => EARLY.test(path),
  owns: (path) => EARLY.test(path),
  mayOffload: true,
  write: (items) =>
    joinObject(items.map((item) => ({ ...item, value: asObject(item.value).chatMessage ?? item.value }))),

  read(file): DocumentPart[] {
    const saved = asObject(file.json())
    const sessionId = asText(saved.sessionId)
    const { fields, lists } = splitObject(saved)
    const messages = lists.get('chatMessages')
    if (!sessionId || !messages) throw new SyntaxError('it is of an unknown version, without sessionId or chatMessages')
    lists.delete('chatMessages')
    const records = earlyRecords(saved)
    const spoken = messages.map(
      (item, at): Item => ({ ...item, value: records[at], id: records[at]?.id, as: 'message' }),
    )
    return [{ sessionId, items: [...fields, ...[...lists.values()].flat(), ...spoken] }]
  },
}

const PRIVATE = /\/(?:(?:mcp-)?config\.json|providers\.json|session-store\.db|mcp-(?:oauth-config|secrets)(?:\/.+)?)$/
const SNAPSHOTS = new RegExp(`/${SESSIONS}/[^/]+/rewind-[^/]*snapshots$`)

function isPrivate(path: string): boolean {
  const found = PRIVATE.exec(path)
  return found !== null && existsSync(`${path.slice(0, found.index)}/${SESSIONS}`)
}

/** Credentials, the index of all sessions, and the copies of a project's files that a rewind would put back. */
const ignored: IgnoredFiles = {
  kind: 'ignored',
  matches: isPrivate,
  matchesFolder: (path) => isPrivate(path) || SNAPSHOTS.test(path),
}

export const copilotStores: readonly Store[] = [events, workspace, sideFiles, earlySessions, ignored]

/** Whether a file in a session's folder is journaled. Its locks are not. */
export const isKept = (path: string): boolean => placeOf(withSlashes(path)) !== undefined
