import { posix } from 'node:path'
import { type Candidate, type Claim, type Layout, recordedSession, subagentClaim, UUID, uuidInName } from './layout.js'

const FORMAT = 'claude-code'

const IN_PROJECT = /\/projects\/(?:[A-Za-z]-)?-[^/]*\/([^/]+)\.jsonl$/
const SIDE_FILES = [
  new RegExp(`/(${UUID})/(?:subagents|tool-results)/(?!.*/${UUID}\\.jsonl$)`, 'i'),
  new RegExp(`/projects/(?:[a-z]-)?-[^/]*/(${UUID})/`, 'i'),
]
const SUBAGENT = /\/(agent-[^/]+)\.jsonl$/

/** The session whose folder holds the file. */
function folderOwner(path: string): string | undefined {
  return (SIDE_FILES[0]?.exec(path) ?? SIDE_FILES[1]?.exec(path))?.[1]
}

/** A file that is empty, or damaged throughout, is Claude Code's if its name or place says so. */
function looksLikeOurs(file: Candidate): boolean {
  const format = file.format()
  if (IN_PROJECT.test(file.path) && uuidInName(file.path)) return [FORMAT, 'native', undefined].includes(format)
  const named = uuidInName(file.path) !== undefined || SUBAGENT.test(file.path)
  return format === FORMAT || (named && format === undefined && file.records().length === 0)
}

export const claudeCodeLayout: Layout = {
  considers: (path) => posix.extname(path) === '.jsonl' || folderOwner(path) !== undefined,

  sessionOf: (path) => folderOwner(path) ?? uuidInName(path),

  claim(file): Claim | undefined {
    const owner = folderOwner(file.path)
    const agent = SUBAGENT.exec(file.path)?.[1]
    if (owner && agent && file.path.includes('/subagents/')) return subagentClaim(FORMAT, agent, owner)
    if (owner) return { sessionId: owner, format: FORMAT, mode: 'bytes' }
    if (!looksLikeOurs(file)) return undefined
    if (agent) return subagentClaim(FORMAT, agent, recordedSession(file))
    const sessionId = uuidInName(file.path) ?? IN_PROJECT.exec(file.path)?.[1] ?? recordedSession(file)
    return sessionId === undefined ? undefined : { sessionId, format: FORMAT, mode: 'lines' }
  },
}
