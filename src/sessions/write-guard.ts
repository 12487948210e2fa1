import { KEY_USED, type ReceiptRow, receipts } from '../../projections/receipts.js'
import type { Commit } from '../log/commit.js'
import { NO_PAYLOAD } from '../log/payload.js'
import { is } from '../model/check.js'
import type { Meta, Receipt } from '../model/event.js'
import { digestOf, ownStream, sessionOfStream } from '../model/ids.js'
import { JournalError } from '../model/journal-error.js'

/** What every write takes. */
export interface WriteOptions {
  /** Refuses the write unless the session is at this sequence. 0 means that there is no such session yet. */
  expectedSequence?: number
  /** A repeat of the call under this key stores nothing. Another call under it is refused. */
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
  constructor(stream: string, options: WriteOptions, describe: () => string) {
    this.#stream = stream
    this.#options = options
    if (options.idempotencyKey === undefined) return
    const key = digestOf(JSON.stringify([stream, options.idempotencyKey]))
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
    await commit.emit({ stream, type: KEY_USED, header: { sequence }, meta: this.meta, payload: NO_PAYLOAD })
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
