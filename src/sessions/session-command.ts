import type { ReceiptRow } from '../../projections/receipts.js'
import { getSession, type SessionRow, sessions } from '../../projections/sessions.js'
import type { Commit } from '../log/commit.js'
import type { Log } from '../log/log.js'
import type { DraftContent } from '../model/event.js'
import { sessionStream } from '../model/ids.js'
import { JournalError } from '../model/journal-error.js'
import { defined } from '../model/json.js'
import { checkLease, holders, LEASE_KEY } from './holders.js'
import { sessionNotFound } from './resolve-session.js'
import { interruptAbandoned } from './runs/close-run.js'
import { type SessionWrite, sessionWrite, WriteGuard, type WriteOptions, type WriteResult } from './session-write.js'

/** A session, as one handle may write it. */
export interface SessionTarget {
  log: Log
  sessionId: string
  leaseId?: string
  /** Whether a run is at work in this very journal, however late its heartbeat. */
  ownsRun?(runId: string): boolean
}

export type SessionState = SessionRow['status'] | 'new'

export interface SessionDecision<Result> {
  /** The states in which the session takes this write. */
  when: SessionState[]
  /** It passes another handle's lease, since it leaves the transcript alone or must never be refused. */
  ignoresOthersLease?: boolean
  /** Any other write first interrupts the abandoned runs, so that their text comes before it. */
  leavesRunsAlone?: boolean
  /** It only begins the call, whose last commit leaves the receipt. */
  onlyBegins?: boolean
  /** See `Command.mayGuess`. */
  mayGuess?: boolean
  bytes?: number
  describe(): string
  want?(commit: Commit): void
  decide(write: SessionWrite): Promise<Result>
  /** The answer to a repeat under the same idempotency key. */
  repeated(receipt: ReceiptRow, commit: Commit): Result | Promise<Result>
}

/** Puts the guards that all of a session's writes share around a decision. */
export function submit<Result>(
  { log, sessionId, leaseId, ownsRun }: SessionTarget,
  options: WriteOptions,
  decision: SessionDecision<Result>,
): Promise<Result> {
  const guard = new WriteGuard(log, sessionStream(sessionId), options, decision.describe)
  return log.submit({
    bytes: decision.bytes ?? 0,
    mayGuess: decision.mayGuess && leaseId === undefined,

    want(commit): void {
      commit.wantStream(sessionStream(sessionId))
      commit.rows.want(sessions, sessionId, '')
      commit.rows.want(holders, sessionId, LEASE_KEY)
      guard.want(commit)
      decision.want?.(commit)
    },

    async decide(commit): Promise<Result> {
      const earlier = await guard.earlier(commit)
      if (earlier) return decision.repeated(earlier, commit)
      const session = await getSession(commit.rows, sessionId)
      checkSessionState(sessionId, session, decision.when)
      if (leaseId !== undefined || !decision.ignoresOthersLease) await checkLease(commit, sessionId, leaseId)
      guard.checkSequence(`The session "${sessionId}"`, session?.sequence ?? 0)
      if (session?.openRuns.length && !decision.leavesRunsAlone)
        await interruptAbandoned(commit, session, { ownsRun, leaseId })
      const write = await sessionWrite(commit, sessionId, guard.meta)
      const result = await decision.decide(write)
      // Nothing can change a purged session, so a retry needs no receipt.
      if (guard.meta && !decision.onlyBegins && session?.status !== 'purged')
        await guard.useKey(commit, write.result().sequence)
      return result
    },
  })
}

export function checkSessionState(sessionId: string, session: SessionRow | undefined, when: SessionState[]): void {
  const state = session?.status ?? 'new'
  if (when.includes(state)) return
  const subject = `The session "${sessionId}"`
  if (state === 'new') throw sessionNotFound(sessionId)
  if (state === 'purged') throw new JournalError('session_deleted', `${subject} was purged, for good. Use a new id.`)
  if (state === 'forking')
    throw new JournalError('session_exists', `${subject} is an unfinished fork. Wait for it, or fork again.`)
  if (!when.includes('active')) throw sessionExists(sessionId)
  if (state === 'archived') throw new JournalError('session_archived', `${subject} is archived. Unarchive it first.`)
  throw new JournalError('session_deleted', `${subject} is deleted. Undelete it first.`)
}

export function sessionExists(sessionId: string): JournalError {
  return new JournalError('session_exists', `The session "${sessionId}" exists already. Use another id.`)
}

/** The answer to a repeat, for the writes that answer with a `WriteResult`. */
export function asWritten({ sequence, eventId }: ReceiptRow): WriteResult {
  return defined({ sequence, eventId: eventId ?? undefined })
}

/** A write of one event, which is left out unless it is needed. */
export function singleEvent(
  when: SessionState[],
  draft: DraftContent,
  isNeeded: (write: SessionWrite) => boolean | Promise<boolean> = () => true,
): SessionDecision<WriteResult> {
  return {
    when,
    bytes: draft.payload.size,
    describe: () => `${draft.storedType ?? draft.type} ${draft.payload.canonicalHash}`,
    repeated: asWritten,
    async decide(write): Promise<WriteResult> {
      if (await isNeeded(write)) await write.emit(draft)
      return write.result()
    },
  }
}
