import { posix } from 'node:path'
import { asText } from '../../model/json.js'
import type { Candidate, Claim, Layout } from './layout.js'

const FORMAT = 'claude-code'
const UUID = '[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}'

const NAMED_BY_UUID = new RegExp(`/(${UUID})\\.jsonl$`, 'i')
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

function recordedSession(file: Candidate): string | undefined {
  return file
    .records()
    .map((record) => asText(record.sessionId))
    .find(Boolean)
}

function subagent(name: string, parent: string | undefined): Claim {
  if (parent === undefined) return { sessionId: name, format: FORMAT, mode: 'lines', byPath: true }
  return { sessionId: `${parent}:${name}`, format: FORMAT, mode: 'lines', parent: { id: parent, relation: 'subagent' } }
}

/** A file that is empty, or damaged throughout, is Claude Code's if its name or place says so. */
function looksLikeOurs(file: Candidate): boolean {
  const format = file.format()
  if (IN_PROJECT.test(file.path) && NAMED_BY_UUID.test(file.path)) return [FORMAT, 'native', undefined].includes(format)
  const named = NAMED_BY_UUID.test(file.path) || SUBAGENT.test(file.path)
  return format === FORMAT || (named && format === undefined && file.records().length === 0)
}

export const claudeCodeLayout: Layout = {
  considers: (path) => posix.extname(path) === '.jsonl' || folderOwner(path) !== undefined,

  sessionOf: (path) => folderOwner(path) ?? NAMED_BY_UUID.exec(path)?.[1],

  claim(file): Claim | undefined {
    const owner = folderOwner(file.path)
    const agent = SUBAGENT.exec(file.path)?.[1]
    if (owner && agent && file.path.includes('/subagents/')) return subagent(agent, owner)
    if (owner) return { sessionId: owner, format: FORMAT, mode: 'bytes' }
    if (!looksLikeOurs(file)) return undefined
    if (agent) return subagent(agent, recordedSession(file))
    const sessionId = (NAMED_BY_UUID.exec(file.path) ?? IN_PROJECT.exec(file.path))?.[1] ?? recordedSession(file)
    return sessionId === undefined ? undefined : { sessionId, format: FORMAT, mode: 'lines' }
  },
}
