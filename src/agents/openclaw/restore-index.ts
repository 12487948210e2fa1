import { existsSync, lstatSync } from 'node:fs'
import { normalize, posix } from 'node:path'
import { asObject, isObject, type JsonObject } from '../../model/json.js'
import { orNothing } from '../../model/or-nothing.js'
import { shellWord } from '../../model/shell-word.js'
import { stampOf } from '../../model/source.js'
import { withSlashes } from '../../sources/paths.js'
import type { Warning } from '../../sources/report.js'
import { LEFT_AS_IT_IS, type Outcome, type Restoration } from '../../sources/restore/restoration.js'
import { asJsonFile, openWholeFile } from '../../sources/stores/documents/whole-file.js'
import type { Ingestion } from '../../sources/stores/store-kind.js'
import { writeFileSafely } from '../../sources/write-file.js'
import type { RestoredFile } from '../agent.js'
import { INDEX } from './folders.js'
import type { Chat } from './reader.js'

/** An entry that a restore wants in `sessions.json`. */
export interface Listing {
  sessionId: string
  chat: Chat
  /** The path of its transcript. */
  transcript?: string
  /** For a session that must be listed, under another key if its own is taken. The highest gets a key that several want. */
  rank?: number
}

/** With these, OpenClaw would send a reply again, or go on with a run that is long over. */
const TRANSIENT_FIELDS = /^(?:pending|(?:main)?restartRecovery|activeWriter|lifecycleRun|status$|abortedLastRun$)/i

/** These say where a chat's replies go. A session under another key is no longer that chat. */
const DELIVERY_FIELDS = /^(?:delivery|origin$|route$|last(?:Channel|To|AccountId|ThreadId)$)/

const PLACE = /^(.*)\/agents\/([^/]+)\/sessions\/[^/]+$/

const without = (entry: JsonObject, fields: RegExp): JsonObject =>
  Object.fromEntries(Object.entries(entry).filter(([name]) => !fields.test(name)))

/** OpenClaw archives a session after 30 idle days, and then refuses to resume it. So one that must resume is dated now. */
export function forImport(entry: JsonObject, mustResume: boolean): JsonObject {
  const settled = without(entry, TRANSIENT_FIELDS)
  return mustResume ? { ...without(settled, /^archive/), updatedAt: Date.now() } : settled
}

/** Adds the sessions that the file lacks. Its own entries stay, and no chat is taken from the session that it is in. */
export async function listSessions(
  { log }: Ingestion,
  { options: { dryRun, missing, onlyCreates }, report }: Restoration,
  path: string,
  listings: readonly Listing[],
): Promise<Outcome | undefined> {
  const stats = lstatSync(path, { throwIfNoEntry: false })
  const own = stats ? stats.isFile() && orNothing(() => openWholeFile(path, log).json()) : {}
  if (!isObject(own)) return { conflict: 'Something that is not this index is in its place. Move that away.' }
  const agent = PLACE.exec(withSlashes(path))?.[2] ?? 'main'

  const chats = new Map(Object.entries(own))
  const listed = new Set(Object.values(own).map((entry) => asObject(entry).sessionId))
  const refused = new Set<unknown>(report.conflicts)
  for (const { sessionId, chat, transcript, rank } of listings.toSorted((a, b) => (b.rank ?? 0) - (a.rank ?? 0))) {
    if (listed.has(sessionId) || refused.has(transcript)) continue
    const { sessionKey, entry } = chat
    // OpenClaw gives the same key to a session that is started by its id.
    const explicitKey = `agent:${agent}:explicit:${sessionId}`
    if (sessionKey !== undefined && !chats.has(sessionKey)) chats.set(sessionKey, entry)
    else if (rank !== undefined && !chats.has(explicitKey)) chats.set(explicitKey, without(entry, DELIVERY_FIELDS))
  }

  const isChanged = chats.size > Object.keys(own).length
  if (isChanged && stats && onlyCreates) return LEFT_AS_IT_IS
  if (
    isChanged &&
    !dryRun &&
    !(await writeFileSafely(path, [asJsonFile(Object.fromEntries(chats))], stats && stampOf(stats)))
  )
    return { conflict: 'It changed during the restore. Try again.' }
  return isChanged ? 'restored' : stats && !missing ? 'unchanged' : undefined
}

/** Resumed before the import, a session would start empty. */
export function adviseImport(files: readonly RestoredFile[]): Warning[] {
  const transcripts = files.filter(({ path }) => path.endsWith('.jsonl'))
  const indexes = new Set(transcripts.map(({ path }) => posix.join(path, '..', INDEX)))
  return [...indexes].filter(existsSync).map((path) => {
    const state = PLACE.exec(path)?.[1]
    const command = `${state ? `OPENCLAW_STATE_DIR=${shellWord(state)} ` : ''}openclaw doctor --session-sqlite import --session-sqlite-all-agents`
    const message = `From version 2026.7.2, OpenClaw must import these sessions before it resumes them or starts its gateway. Stop the gateway, and run: ${command}`
    return { kind: 'before_resume', path: normalize(path), message }
  })
}
