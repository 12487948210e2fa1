import type { SourceMode } from '../../model/event.js'
import { asText, type JsonObject } from '../../model/json.js'
import type { Parent } from '../../model/session-info.js'

export const UUID = '[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}'
const NAMED_BY_UUID = new RegExp(`/(${UUID})\\.jsonl$`, 'i')

/** Whose a file is, and how to read it. */
export interface Claim {
  sessionId: string
  format: string
  mode: SourceMode
  parent?: Parent
  /** The session is named after the file's path, so only the inode can show that the file moved. */
  byPath?: boolean
  /** The file is about to be replaced by a restore, and is journaled only so that nothing is lost. */
  displaced?: boolean
  /** Why a transcript's bytes are only kept. */
  unread?: string
}

export interface Candidate {
  /** The full path, with forward slashes, and with the ending that an agent would give it. */
  path: string
  /** The same with the ending that it has, such as `.jsonl.gz`. */
  savedPath: string
  /** Its first records, and the format that the caller named or that recognises them. Both are read on first use. */
  records(): JsonObject[]
  format(): string | undefined
  /** Whether its first line is sound. */
  startsWhole(): boolean
}

/** How one agent lays its files out. */
export interface Layout {
  /** Whether a file at this path is worth opening. */
  considers(path: string): boolean
  claim(file: Candidate): Claim | undefined
  /** The session that the path alone names. A session's files are taken together, so that its events have one order. */
  sessionOf?(path: string): string | undefined
}

export function uuidInName(path: string): string | undefined {
  return NAMED_BY_UUID.exec(path)?.[1]
}

export function recordedSession(file: Candidate): string | undefined {
  return file
    .records()
    .map((record) => asText(record.sessionId))
    .find(Boolean)
}

export function subagentClaim(format: string, name: string, parent: string | undefined): Claim {
  if (parent === undefined) return { sessionId: name, format, mode: 'lines', byPath: true }
  return { sessionId: `${parent}:${name}`, format, mode: 'lines', parent: { id: parent, relation: 'subagent' } }
}
