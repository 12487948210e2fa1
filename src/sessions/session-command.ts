import { type ReceiptRow, receipts } from '../../projections/receipts.js'
import { getSession, type SessionRow, sessions } from '../../projections/sessions.js'
import type { Command, Commit } from '../log/commit.js'
import { is } from '../model/check.js'
import type { Draft, LogEvent, Receipt } from '../model/event.js'
import { digestOf, sessionStream } from '../model/ids.js'
import { JournalError } from '../model/journal-error.js'

/** What every write takes. */
export interface WriteOptions {
  /** Refuses the write unless the session is at this sequence. 0 means that there is no such session yet. */
  expectedSequence?: number
  /** A repeat of the call under this key stores nothing. Another call under it is refused. */
  idempotencyKey?: string
}

export const WRITE_RULES = { expectedSequence: is.integer(0), idempotencyKey: is.text }

/** What a decision about one session works with. */
export interface SessionWrite {
  commit: Commit
  sessionId: string
  /** As it was before this command. */
  session: SessionRow | undefined
  emit(draft: Omit<Draft, 'stream' | 'sessionId'>): Promise<LogEvent>
}

export interface SessionDecision<Result> {
  bytes: number
  /** The call in canonical form, to tell a repeat from another use of its idempotency key. */
  describe(): string
  want?(commit: Commit): void
  decide(write: SessionWrite): Promise<Result>
  /** The answer to a repeat. */
  repeated(receipt: ReceiptRow): Result
}

/** Puts the guards that all of a session's writes share around a decision. */
export function sessionCommand<Result>(
  sessionId: string,
  { expectedSequence, idempotencyKey }: WriteOptions,
  decision: SessionDecision<Result>,
): Command<Result> {
  const stream = sessionStream(sessionId)
  const receipt: Receipt | undefined =
    idempotencyKey === undefined
      ? undefined
      : { key: digestOf(JSON.stringify(idempotencyKey)), fingerprint: digestOf(decision.describe()) }

  return {
    bytes: decision.bytes,

    want(commit): void {
      commit.wantStream(stream)
      commit.rows.want(sessions, sessionId, '')
      if (receipt) commit.rows.want(receipts, sessionId, receipt.key)
      decision.want?.(commit)
    },

    async decide(commit): Promise<Result> {
      // A retry of a write that succeeded would fail on its expected sequence, so the key comes first.
      const earlier = receipt && (await commit.rows.get(receipts, sessionId, receipt.key))
      if (earlier && earlier.fingerprint === receipt?.fingerprint) return decision.repeated(earlier)
      if (earlier) {
        const message = `The idempotency key "${idempotencyKey}" was used for another write to "${sessionId}". Use a new key.`
        throw new JournalError('idempotency_conflict', message)
      }
      const session = await getSession(commit.rows, sessionId)
      const sequence = session?.sequence ?? 0
      if (expectedSequence !== undefined && expectedSequence !== sequence) {
        const message = `The session "${sessionId}" is at sequence ${sequence}, not ${expectedSequence}. Read it again, then retry.`
        throw new JournalError('sequence_conflict', message)
      }
      const emit: SessionWrite['emit'] = (draft) =>
        commit.emit({ ...draft, stream, sessionId, meta: receipt && { receipt } })
      return decision.decide({ commit, sessionId, session, emit })
    },
  }
}
