import type { Candidate, LinesStore, Owner } from '../../sources/stores/store.js'
import type { Agent } from '../agent.js'
import { claudeCodeReader } from '../claude-code/reader.js'
import { recordedSession, subagentOf, uuidInName } from '../claude-code/stores.js'
import { projectFolders } from './folders.js'
import { qwenHomeStores, qwenNeeds, qwenRelocation } from './home.js'
import { qwenHook } from './hook.js'
import { qwenCodeReader } from './reader.js'

const CHAT = /\/chats\/(?:archive\/)?([^/]+)\.jsonl$/
const IN_PROJECT = /\/projects\/(?:[A-Za-z]-)?-[^/]*\/chats\/(?:archive\/)?[^/]+\.jsonl$/
const SIDE_FILE = /\/chats\/(?:archive\/)?([^/]+)\.(?:ledger\.jsonl|(?:runtime|worktree|pr)\.json)$/
const SUBAGENT_FOLDER = /\/projects\/[^/]+\/subagents\/([^/]+)\/agent-[^/]+\.jsonl?$/
const SUBAGENT = /(?:\/subagents\/([^/]+))?\/(agent-[^/]+)\.jsonl$/

const chats: LinesStore = {
  kind: 'lines',
  matches: (path) => path.endsWith('.jsonl'),
  sessionOf: (path) => pathOwner(path) ?? CHAT.exec(path)?.[1],
  archive: {
    folders: /\/chats(?:\/archive)?(?=\/[^/.]+\.jsonl$)/,
    activePathOf: (path) => replaced(path, /\/chats\/archive\/(?=[^/]+\.jsonl$)/, '/chats/'),
    archivedPathOf: (path) => replaced(path, /\/chats\/(?=[^/]+\.jsonl$)/, '/chats/archive/'),
  },

  ownerOf(file): Owner | undefined {
    const owner = pathOwner(file.path)
    const [, folder, subagent] = SUBAGENT.exec(file.path) ?? []
    if (owner) return subagent ? subagentOf(owner, subagent) : undefined
    if (!looksLikeOurs(file)) return undefined
    const named = CHAT.exec(file.path)?.[1] ?? uuidInName(file.path)
    if (subagent && !named) return subagentOf(folder ?? recordedSession(file), subagent)
    const sessionId = named ?? recordedSession(file)
    return sessionId === undefined ? undefined : { sessionId }
  },
}

export const qwenCode: Agent = {
  ...qwenCodeReader,
  title: 'Qwen Code',
  folders: projectFolders,
  stores: [
    chats,
    ...qwenHomeStores,
    { kind: 'bytes', sessionOf: (path) => (SUBAGENT.test(path) ? undefined : pathOwner(path)) },
  ],
  resume: (sessionId) => ['qwen', '--resume', sessionId],
  needs: qwenNeeds,
  relocate: qwenRelocation,
  hook: qwenHook,
  write: async () => (await import('./write.js')).qwenCodeWriter,
  repair: async () => (await import('./repair.js')).qwenCodeRepair,
}

/** The session that a side file or a subagent's file belongs to. */
function pathOwner(path: string): string | undefined {
  return (SIDE_FILE.exec(path) ?? SUBAGENT_FOLDER.exec(path))?.[1]
}

/** Until a file has a message, only its place tells its records from Claude Code's. */
function looksLikeOurs(file: Candidate): boolean {
  const format = file.format()
  if (format === qwenCodeReader.name) return true
  const records = file.records()
  const couldBe = format === claudeCodeReader.name ? records.every(({ message }) => !message) : !format && !records[0]
  return couldBe && IN_PROJECT.test(file.path)
}

function replaced(path: string, from: RegExp, to: string): string | undefined {
  return from.test(path) ? path.replace(from, to) : undefined
}
