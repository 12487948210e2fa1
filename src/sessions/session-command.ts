import type { ReceiptRow } from '../../projections/receipts.js'
import { getSession, type SessionRow, sessions } from '../../projections/sessions.js'
import type { Command, Commit } from '../log/commit.js'
import type { Log } from '../log/log.js'
import { type Draft, eventId, type LogEvent, type Meta } from '../model/event.js'
import { sessionStream } from '../model/ids.js'
import { JournalError } from '../model/journal-error.js'
import { checkLease, wantLease } from './lease.js'
import { sessionNotFound } from './resolve-session.js'
import { WriteGuard, type WriteOptions } from './write-guard.js'

export interface WriteResult {
  /** The session's sequence after the write. */
  sequence: number
  /** Of the last event written, if any. */
  eventId?: string
}

/** A session, as one handle may write it. */
export interface SessionTarget {
  log: Log
  sessionId: string
  leaseId?: string
}

export type Standing = SessionRow['status'] | 'new'

/** What a decision about one session works with. */
export interface SessionWrite {
  commit: Commit
  sessionId: string
  session: SessionRow | undefined
  /** To the session's stream, unless the draft names one that belongs to it. */
  emit(draft: Omit<Draft, 'stream' | 'sessionId' | 'meta'> & { stream?: string }): Promise<LogEvent>
  result(): WriteResult
}

export interface SessionDecision<Result> {
  /** The states in which the session takes this write. */
  when: readonly Standing[]
  /** It passes another handle's lease, since it leaves the transcript alone or must never be refused. */
  ignoresOthersLease?: boolean
  bytes: number
  describe(): string
  want?(commit: Commit): void
  decide(write: SessionWrite): Promise<Result>
  /** The answer to a repeat under the same idempotency key. */
  repeated(receipt: ReceiptRow): Result
}

export function submit<Result>(
  target: SessionTarget,
  options: WriteOptions,
  decision: SessionDecision<Result>,
): Promise<Result> {
  return target.log.submit(sessionCommand(target, options, decision))
}

/** Puts the guards that all of a session's writes share around a decision. */
function sessionCommand<Result>(
  { sessionId, leaseId }: SessionTarget,
  options: WriteOptions,
  decision: SessionDecision<Result>,
): Command<Result> {
  const guard = new WriteGuard(sessionStream(sessionId), options, decision.describe)
  return {
    bytes: decision.bytes,

    want(commit): void {
      commit.wantStream(sessionStream(sessionId))
      commit.rows.want(sessions, sessionId, '')
      wantLease(commit, sessionId)
      guard.want(commit)
      decision.want?.(commit)
    },

    async decide(commit): Promise<Result> {
      const earlier = await guard.earlier(commit)
      if (earlier) return decision.repeated(earlier)
      const write = await sessionWrite(commit, sessionId, guard.meta)
      checkStanding(write, decision.when)
      if (leaseId !== undefined || !decision.ignoresOthersLease) await checkLease(commit, sessionId, leaseId)
      guard.checkSequence(`The session "${sessionId}"`, write.session?.sequence ?? 0)
      return decision.decide(write)
    },
  }
}

export async function sessionWrite(commit: Commit, sessionId: string, meta?: Meta): Promise<SessionWrite> {
  const own = sessionStream(sessionId)
  const session = await getSession(commit.rows, sessionId)
  const result: WriteResult = { sequence: session?.sequence ?? 0 }
  return {
    commit,
    sessionId,
    session,
    async emit(draft): Promise<LogEvent> {
      const event = await commit.emit({ stream: own, ...draft, sessionId, meta })
      if (event.stream === own) Object.assign(result, { sequence: event.sequence, eventId: eventId(event) })
      return event
    },
    result: () => ({ ...result }),
  }
}

export function checkStanding(
  { sessionId, session }: Pick<SessionWrite, 'sessionId' | 'session'>,
  when: readonly Standing[],
): void {
  const standing = session?.status ?? 'new'
  if (when.includes(standing)) return
  const subject = `The session "${sessionId}"`
  if (standing === 'new') throw sessionNotFound(sessionId)
  if (standing === 'purged') throw new JournalError('session_deleted', `${subject} was purged, for good. Use a new id.`)
  if (standing === 'forking')
    throw new JournalError('session_exists', `${subject} is an unfinished fork. Wait for it, or fork again.`)
  if (!when.includes('active')) throw sessionExists(sessionId)
  if (standing === 'archived') throw new JournalError('session_archived', `${subject} is archived. Unarchive it first.`)
  throw new JournalError('session_deleted', `${subject} is deleted. Undelete it first.`)
}

export function sessionExists(sessionId: string): JournalError {
  return new JournalError('session_exists', `The session "${sessionId}" exists already. Use another id.`)
}

/** The answer to a repeat, for the writes that answer with a `WriteResult`. */
export function asWritten({ sequence, eventId }: ReceiptRow): WriteResult {
  return { sequence, eventId }
}
