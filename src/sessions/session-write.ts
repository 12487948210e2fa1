import { type ReceiptRow, receipts } from '../../projections/receipts.js'
import { getSession, type SessionRow } from '../../projections/sessions.js'
import type { Commit } from '../log/commit.js'
import { NO_PAYLOAD } from '../log/event-row.js'
import type { Log } from '../log/log.js'
import { is } from '../model/check.js'
import { type DraftContent, eventId, type LogEvent, type Meta, type Receipt } from '../model/event.js'
import { digestOf, ownStream, sessionOfStream, sessionStream } from '../model/ids.js'
import { JournalError } from '../model/journal-error.js'

export interface WriteResult {
  /** The session's sequence after the write. */
  sequence: number
  /** Of the last event written, if any. */
  eventId?: string
}

/** What a decision about one session works with. */
export interface SessionWrite {
  commit: Commit
  sessionId: string
  session: SessionRow | undefined
  /** To the session's stream, unless the draft names one that belongs to it. */
  emit(draft: DraftContent & { stream?: string }): Promise<LogEvent>
  result(): WriteResult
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
      const event = await commit.emit({
        stream: own,
        ...draft,
        sessionId,
        meta: draft.meta ? { ...draft.meta, ...meta } : meta,
      })
      if (event.stream === own) Object.assign(result, { sequence: event.sequence, eventId: eventId(event) })
      return event
    },
    result: () => ({ ...result }),
  }
}

/** What every write takes. */
export interface WriteOptions {
  /**
   * Fails with `sequence_conflict` unless the session, run or route is at this sequence. 0 means that it does not exist
   * yet.
   */
  expectedSequence?: number
  /**
   * A repeat of the call under this key stores nothing, also when the first changed nothing. Another call under it
   * fails with `idempotency_conflict`.
   */
  idempotencyKey?: string
}

export const WRITE_RULES = { expectedSequence: is.integer(0), idempotencyKey: is.text }

/** Holds one write to one stream to its `WriteOptions`. */
export class WriteGuard {
  /** For the events of the write. */
  readonly meta: Meta | undefined
  readonly #stream: string
  readonly #options: WriteOptions
  readonly #receipt: Receipt | undefined

  /** `describe` gives the call in canonical form, to tell a repeat from another use of its key. */
  constructor({ tenant }: Pick<Log, 'tenant'>, stream: string, options: WriteOptions, describe: () => string) {
    this.#stream = stream
    this.#options = options
    if (options.idempotencyKey === undefined) return
    const key = digestOf(JSON.stringify([stream, options.idempotencyKey, ...(tenant === undefined ? [] : [tenant])]))
    this.#receipt = { scope: sessionOfStream(stream) ?? '', key, fingerprint: digestOf(describe()) }
    this.meta = { receipt: this.#receipt }
  }

  want(commit: Commit): void {
    if (this.#receipt) commit.rows.want(receipts, this.#receipt.scope, this.#receipt.key)
  }

  /** The receipt of the call, if it was made before. Ask this first: a retry would fail on its expected sequence. */
  async earlier(commit: Commit): Promise<ReceiptRow | undefined> {
    const earlier = this.#receipt && (await commit.rows.get(receipts, this.#receipt.scope, this.#receipt.key))
    if (!earlier || earlier.fingerprint === this.#receipt?.fingerprint) return earlier
    const message = `The idempotency key "${this.#options.idempotencyKey}" was used for another write. Use a new key.`
    throw new JournalError('idempotency_conflict', message)
  }

  /** Leaves the receipt of a call that wrote no event, or its retry could undo later work. It moves no other stream. */
  async useKey(commit: Commit, sequence: number): Promise<void> {
    if (!this.#receipt || (await this.earlier(commit))) return
    const stream = ownStream('journal', `keys/${this.#stream}`)
    await commit.emit({ stream, type: 'journal.key_used', header: { sequence }, meta: this.meta, payload: NO_PAYLOAD })
  }

  checkSequence(subject: string, sequence: number): void {
    const { expectedSequence = sequence } = this.#options
    if (expectedSequence === sequence) return
    throw new JournalError(
      'sequence_conflict',
      `${subject} is at sequence ${sequence}, not ${expectedSequence}. Read it again, then retry.`,
    )
  }
}
