import type { Log } from '../../log/log.js'
import { isAbsence, JournalError, messageOf } from '../../model/journal-error.js'
import { shellWord } from '../../model/shell-word.js'
import type { RunKeeper } from '../../sessions/runs/run-keeper.js'
import { isDamagedDatabase, isUnreadable } from '../../sources/stores/documents/read-document.js'
import type { Ingestion } from '../../sources/stores/store-kind.js'

export type AuditCategory = 'repairable' | 'unsafe_to_repair' | 'note'

export interface AuditItem {
  /** One of {@link AuditKinds}. */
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
  ingestion: Ingestion
  deep: boolean
  backup?: string
  signal: AbortSignal
  /** Lets the event loop turn, and stops an aborted audit. A check that knows how far it is says so, from 0 to 1. */
  pause(share?: number): Promise<void>
}

/** It only reads. Whatever writes is in a finding's `fix`. */
export type Check = (inspection: Inspection) => AsyncIterable<Finding>

/** What one agent adds to an audit. */
export interface AgentChecks {
  /** The checks that can find something repairable. */
  repairing?: readonly Check[]
  /** The others. */
  reporting?: readonly Check[]
  /** For a store with `tombstones`. Called once in an audit, it gives a test of whether a missing file needs no finding. */
  absenceExplainer?(inspection: Inspection): (path: string, sessionId: string) => Promise<boolean>
}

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

export function resumeRepaired(sessionId: string): string {
  return `The agent can resume a repaired copy. ${run('restore', sessionId, '--repaired', '--to', 'DIR')}`
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`
}

/** Damage is what an audit looks for, so meeting it is a finding, and the audit goes on. */
export async function* guarded(subject: Subject, findings: AsyncIterable<Finding>): AsyncGenerator<Finding> {
  try {
    yield* findings
  } catch (error) {
    // An agent may remove a file at any moment.
    if (!isAbsence(error)) yield findingOf(error, subject)
  }
}

export function findingOf(error: unknown, subject: Subject): Finding {
  const code = error instanceof JournalError ? error.code : undefined
  if (code === 'journal_corrupt')
    return unsafe(
      'damaged_event',
      subject,
      `${messageOf(error)} To save what is whole: ${run('restore', '--all', '--to', 'DIR')}`,
    )
  if (code === 'projection_stalled') return unsafe('stalled_projection', subject, messageOf(error))
  if (!isUnreadable(error)) throw error
  const cure =
    subject.path && isDamagedDatabase(error)
      ? `Its rows can be saved into a new journal. ${run('salvage', subject.path, '--to', 'rescued.db')}`
      : `Mend it or move it away. ${run('audit')}`
  return unsafe('unreadable_source', subject, `It cannot be read (${messageOf(error)}). ${cure}`)
}
