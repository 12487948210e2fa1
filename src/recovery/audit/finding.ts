import type { Log } from '../../log/log.js'
import { shellWord } from '../../model/shell-word.js'
import type { RunKeeper } from '../../sessions/runs/run-keeper.js'

export type AuditCategory = 'repairable' | 'unsafe_to_repair' | 'note'

/** docs/audit.md lists the kinds. */
export interface AuditItem {
  kind: string
  category: AuditCategory
  sessionId?: string
  path?: string
  /** Of a file, and of the log. Where there are several, the first. */
  line?: number
  position?: number
  /** What is wrong, and what to run. */
  recommendation: string
}

export type Subject = Pick<AuditItem, 'sessionId' | 'path' | 'line' | 'position'>

/** Findings that share one are mended by one call. */
export type Fix = () => Promise<unknown>

export interface Finding extends AuditItem {
  fix?: Fix
}

export interface Inspection {
  log: Log
  runs: RunKeeper
  deep: boolean
  backup?: string
  signal: AbortSignal
  /** Lets the event loop turn, and stops an aborted audit. A check that knows how far it is says so, from 0 to 1. */
  pause(share?: number): Promise<void>
}

/** It only reads. Whatever writes is in a finding's `fix`. */
export type Check = (inspection: Inspection) => AsyncIterable<Finding>

export function repairable(kind: string, subject: Subject, problem: string, fix: Fix): Finding {
  return { kind, category: 'repairable', ...subject, recommendation: `${problem} ${run('repair')}`, fix }
}

export function unsafe(kind: string, subject: Subject, recommendation: string): Finding {
  return { kind, category: 'unsafe_to_repair', ...subject, recommendation }
}

export function note(kind: string, subject: Subject, recommendation: string): Finding {
  return { kind, category: 'note', ...subject, recommendation }
}

/** A command to paste into a shell. Ids come from other programs' files, so they are quoted. */
export function run(...words: (string | number)[]): string {
  return `Run: session-journal ${words.map(String).map(shellWord).join(' ')}`
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`
}
