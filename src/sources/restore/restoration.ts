import type { SessionRow } from '../../../projections/sessions.js'
import type { SourceState, SourceWatermark } from '../../../projections/sources.js'
import type { WorkOptions } from '../../model/progress.js'
import type { Location } from '../../model/source.js'
import type { Warning } from '../report.js'
import type { Relocation } from './relocation.js'

export interface RestoreChoice {
  /** These sessions, found as by `resolve`, with their subagents. */
  ids?: string[]
  /** Every session that is not deleted. */
  all?: boolean
  /** Only the files that are gone from their place. */
  missing?: boolean
  /** Under this folder, at their path below the synced folder, instead of in place. */
  to?: string
  /** Old and new paths of projects. Their sessions go where the agent looks for them there. Alone, it chooses those. */
  map?: Record<string, string>
  /** An earlier version of a file that was rewritten, counted from 1. A file with fewer comes in its last. */
  generation?: number
  /** Only this source of the sessions in `ids`, by the number that a warning or an event gives. */
  source?: number
}

export interface RestoreOptions extends RestoreChoice, WorkOptions {
  dryRun?: boolean
  /** Replaces a file that differs, after journaling it. */
  force?: boolean
  /** Writes copies that the agent can resume, in place of the exact bytes. */
  repaired?: boolean
}

export interface RestoreReport {
  restored: string[]
  unchanged: string[]
  conflicts: string[]
  /** The reason for each conflict, and what else a person should know about a file. */
  warnings: Warning[]
  /** How the repaired files differ from their originals. */
  changes: Change[]
  /** The sessions that had a file restored, without their subagents. The cwd is the one after the map. */
  sessions: { id: string; format: string; cwd?: string }[]
}

/** One thing that `restore({ repaired: true })` did to a file. */
export interface Change {
  path: string
  /** In the original. */
  line?: number
  kind:
    | 'torn_line'
    | 'oversized_line'
    | 'byte_order_mark'
    | 'lone_surrogate'
    | 'empty_text'
    | 'unanswered_tool_call'
    | 'orphan_tool_result'
    | 'missing_parent'
  message: string
}

export function isChosenByMap({ ids, all, missing }: RestoreChoice): boolean {
  return !ids?.length && !all && !missing
}

export interface Target extends Location {
  /** The map had a say in it: its project moves, or just the folder that it was synced from. */
  mapped?: 'project' | 'folder'
  /** For a file that came through a remote: the agent in whose folder it has been given this place. */
  pulledFor?: string
  /** Why it has no place on this machine. */
  refusal?: string
}

export interface Project {
  format: string
  /** The cwd of the file's session, or of the session that it works or is kept for. */
  cwd: string | null
  /** The file is no one session's. */
  isShared?: boolean
  /** The files that the session has on this machine, the latest first. */
  own?: readonly Location[]
}

/** A session's new cwd, and what its agent wants for that. */
export interface Move extends Relocation {
  cwd: string
}

/** Where a file goes. With its format and its project's cwd, the folder that is named after the project is mapped too. */
export type TargetOf = (source: Location, project?: Project) => Target

export interface ChosenSession {
  session: SessionRow
  /** The cwd of the project with which the session's files move. */
  cwd: string | null
  move?: Move
  sources: SourceWatermark[]
  /** For one with files from a remote: what it, and the session that it works for, have on this machine. The latest first. */
  own?: SourceState[]
  /** It comes only because another needs it. So its files come exactly as last synced, and only where there is none. */
  isNeeded?: boolean
}

/** One restore, as a kind of store plans its share of it. */
export interface Restoration {
  /** With `onlyCreates`, no file that is there changes: not an index, nor a database, nor a shorter copy. */
  options: RestoreOptions & { signal: AbortSignal; onlyCreates?: true }
  sessions: ChosenSession[]
  targetOf: TargetOf
  relocationOf(format: string): Relocation
  /** The new path, if the map has one for this. */
  pathOf(old: string): string | undefined
  report: RestoreReport
  /** A copy of a file of lines that its agent can resume, or `undefined` if the file is that already. */
  repair(format: string, content: Copy['content']): Promise<Pick<Copy, 'content' | 'changes'> | undefined>
}

export interface PlannedFile {
  target: Target
  size: number
  /** For a file that is one source of one session. */
  session?: SessionRow
  source?: SourceWatermark
  /** For a document: the sessions that it is written for. */
  sessions?: SessionRow[]
  /** Gives the copy to write. Where there is none, it gives the outcome, or `undefined` to leave the file out of the report. */
  prepare(): Promise<Copy | Outcome | undefined>
}

/** What the journal would write to one path. */
export interface Copy {
  content(): AsyncIterable<Buffer>
  /** How it differs from the original. */
  changes?: Omit<Change, 'path'>[]
  /** Gives the outcome, if what is at the path settles it. */
  inspect(exists: boolean): Promise<Outcome | undefined>
  /** Whether it only adds to what is at the path, or moves that, which then needs no force. */
  addsToExisting?(): Promise<boolean>
  /** Whether the journal has all that is at the path, and this goes on from that. Such a file is simply replaced. */
  extendsExisting?(): Promise<boolean>
  /** Journals the file that it is about to replace, and gives the stamp of what was journaled. */
  keepReplaced(): Promise<string | undefined>
  written(hasReplaced: boolean): Promise<unknown>
}

/** What became of one file. */
export type Outcome = 'restored' | 'unchanged' | { conflict: string; kind?: Warning['kind'] }

/** The one conflict in which force replaces the file. */
export const DIFFERS = {
  conflict: 'It differs from the journal. Sync it, or force the restore, which journals it first.',
}

export const CHANGED_MEANWHILE = { conflict: 'It changed during the restore. Try again.' }

/** What `onlyCreates` makes of a change to a file that is there. */
export const LEFT_AS_IT_IS = {
  conflict: 'It lacks the session, and is left as it is, since only the command adds to a file that is there.',
}

export function noteOutcome(report: RestoreReport, path: string, outcome: Outcome): void {
  if (typeof outcome === 'string') report[outcome].push(path)
  else {
    report.conflicts.push(path)
    report.warnings.push({ kind: outcome.kind ?? 'skipped', path, message: outcome.conflict })
  }
}
