import type { SourceMode } from '../../model/event.js'
import type { JsonObject } from '../../model/json.js'
import type { Parent } from '../../model/session-info.js'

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
}

export interface Candidate {
  /** The full path, with forward slashes. */
  path: string
  /** Its first records, and the format that the caller named or that recognises them. Both are read on first use. */
  records(): JsonObject[]
  format(): string | undefined
}

/** How one agent lays its files out. */
export interface Layout {
  /** Whether a file at this path is worth opening. */
  considers(path: string): boolean
  claim(file: Candidate): Claim | undefined
  /** The session that the path alone names. A session's files are taken together, so that its events have one order. */
  sessionOf?(path: string): string | undefined
}
