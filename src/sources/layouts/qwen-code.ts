import { posix } from 'node:path'
import { type Candidate, type Claim, type Layout, recordedSession, subagentClaim, uuidInName } from './layout.js'

const FORMAT = 'qwen-code'

const CHAT = /\/chats\/(?:archive\/)?([^/]+)\.jsonl$/
const IN_PROJECT = /\/projects\/(?:[A-Za-z]-)?-[^/]*\/chats\/(?:archive\/)?[^/]+$/
const SIDE_FILE = /\/chats\/(?:archive\/)?([^/]+)\.(?:ledger\.jsonl|(?:runtime|worktree|pr)\.json)$/
const SUBAGENT_FOLDER = /\/projects\/[^/]+\/subagents\/([^/]+)\/agent-[^/]+\.jsonl?$/
const SUBAGENT = /(?:\/subagents\/([^/]+))?\/(agent-[^/]+)\.jsonl$/

/** Where an archived chat is while it is active. */
export function activePathOf(path: string): string | undefined {
  return otherPlace(path, /\/chats\/archive\/(?=[^/]+\.jsonl$)/, '/chats/')
}

export function archivedPathOf(path: string): string | undefined {
  return otherPlace(path, /\/chats\/(?=[^/]+\.jsonl$)/, '/chats/archive/')
}

function otherPlace(path: string, from: RegExp, to: string): string | undefined {
  return from.test(path) ? path.replace(from, to) : undefined
}

function sideFileOwner(path: string): string | undefined {
  return (SIDE_FILE.exec(path) ?? SUBAGENT_FOLDER.exec(path))?.[1]
}

/** Until a file has a message, only its place tells its records from Claude Code's. */
function looksLikeOurs(file: Candidate): boolean {
  const format = file.format()
  if (format === FORMAT) return true
  const records = file.records()
  const couldBe = format === 'claude-code' ? records.every(({ message }) => !message) : !format && records.length === 0
  return couldBe && IN_PROJECT.test(file.path) && posix.extname(file.path) === '.jsonl'
}

export const qwenCodeLayout: Layout = {
  considers: (path) => sideFileOwner(path) !== undefined,

  sessionOf: (path) => sideFileOwner(path) ?? CHAT.exec(path)?.[1],

  claim(file): Claim | undefined {
    const owner = sideFileOwner(file.path)
    const [, folder, agent] = SUBAGENT.exec(file.path) ?? []
    if (owner) return agent ? subagentClaim(FORMAT, agent, owner) : { sessionId: owner, format: FORMAT, mode: 'bytes' }
    if (!looksLikeOurs(file)) return undefined
    const named = CHAT.exec(file.path)?.[1] ?? uuidInName(file.path)
    if (agent && !named) return subagentClaim(FORMAT, agent, folder ?? recordedSession(file))
    const sessionId = named ?? recordedSession(file)
    return sessionId === undefined ? undefined : { sessionId, format: FORMAT, mode: 'lines' }
  },
}
