import { ensure } from '../../model/ensure.js'
import type { Row, StoredRow, Table } from '../../model/projection.js'
import type { EventRow, StreamHead } from '../engine.js'
import type { Statement } from './pipeline.js'
import type { RowStatements } from './row-statements.js'

/** A reading of the database's clock, and of this process's when it came. */
export interface ClockReading {
  now: number
  receivedAt: number
}

const slotOf = ({ sessionId, key }: Row): string => `${sessionId}\n${key}`

/** What a transaction wrote. The next one most often needs just that: the same session, and rows that do not exist yet. */
export class WrittenRows {
  lastEvent: EventRow | undefined
  readonly #heads = new Map<string, StreamHead>()
  readonly #rows = new Map<string, Map<string, StoredRow>>()

  addEvent(event: EventRow): void {
    const { stream, sequence, hash } = event
    this.#heads.set(stream, { stream, sequence, hash })
    this.lastEvent = event
  }

  put({ name }: Table, row: Row, stored: StoredRow): void {
    ensure(this.#rows, name, () => new Map<string, StoredRow>()).set(slotOf(row), stored)
  }

  delete({ name }: Table, row: Row): void {
    this.#rows.get(name)?.delete(slotOf(row))
  }

  /** Copies of these streams' heads, or nothing unless the transaction wrote to all of them. */
  headsOf(streams: readonly string[]): StreamHead[] | undefined {
    const heads = streams.flatMap((stream) => this.#heads.get(stream) ?? [])
    return heads.length === streams.length ? heads.map((head) => ({ ...head })) : undefined
  }

  /** A copy. */
  rowOf({ name }: Table, key: Row): StoredRow | undefined {
    const row = this.#rows.get(name)?.get(slotOf(key))
    return row && { ...row }
  }
}

export interface LastCommit {
  event: Pick<EventRow, 'position' | 'commitId'>
  written: WrittenRows
  clock: ClockReading
}

/** After this long, another writer is likely to have come between. */
const FRESH_MS = 500
/** Each mix of rows needs a statement of its own, and a large commit gains little from saving a trip. */
const MOST_ROWS = 10
const LONGEST_BACKOFF = 256

/** A guessed transaction found the journal changed. It wrote nothing, and is run again. */
export class WrongGuess extends Error {}

/**
 * Answers a transaction's reads from this process's last commit, so that an append takes one trip instead of two.
 * The server checks each answer under the lock, and the writes behind that check do nothing unless it holds.
 */
export class Guess {
  readonly head: { position: number; now: number }
  readonly #last: LastCommit
  readonly #tables: Table[] = []
  readonly #claims: unknown[] = []

  constructor(last: LastCommit) {
    const { event, clock } = last
    this.#last = last
    // Never ahead of the database's clock, and behind it by about one trip.
    this.head = { position: event.position, now: clock.now + Math.floor(performance.now() - clock.receivedAt) }
  }

  streamHeads(streams: readonly string[]): StreamHead[] | undefined {
    return this.#last.written.headsOf(streams)
  }

  /** Claims that each is as the last commit wrote it, or else does not exist. */
  getRows(table: Table, keys: readonly Row[]): StoredRow[] | undefined {
    if (this.#tables.length + keys.length > MOST_ROWS) return undefined
    return keys.flatMap((wanted) => {
      const row = this.#last.written.rowOf(table, wanted)
      this.#tables.push(table)
      this.#claims.push(wanted.sessionId, wanted.key, row ? true : null)
      return row ? [row] : []
    })
  }

  check(statements: RowStatements): Statement {
    const parameters = [this.#last.event.commitId, this.head.now, ...this.#claims]
    return { ...statements.checkGuess(this.#tables), parameters }
  }
}

/** Decides when to guess. A wrong guess wastes a trip, so each one doubles the number of commits that go without. */
export class Guesser {
  last: LastCommit | undefined
  #backoff = 0
  #skipsLeft = 0

  next(): Guess | undefined {
    if (!this.last || performance.now() - this.last.clock.receivedAt > FRESH_MS) return undefined
    if (this.#skipsLeft === 0) return new Guess(this.last)
    this.#skipsLeft--
    return undefined
  }

  wasRight(): void {
    this.#backoff = Math.max(this.#backoff - 1, 0)
  }

  wasWrong(): void {
    this.#backoff = Math.min(this.#backoff * 2 + 1, LONGEST_BACKOFF)
    this.#skipsLeft = this.#backoff
  }
}
