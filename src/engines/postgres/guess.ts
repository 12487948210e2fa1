import type { Row, StoredRow, Table } from '../../model/table.js'
import type { StreamHead } from '../engine.js'
import type { LastCommit } from './last-commit.js'
import type { Statement } from './pipeline.js'
import type { RowStatements } from './row-statements.js'

/** After this long, another writer is likely to have come between. */
const FRESH_MS = 500
/** Each mix of rows needs a statement of its own, and a large commit gains little from saving a trip. */
const MOST_ROWS = 10
const MOST_RESTS = 256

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
  #rests = 0
  #restsLeft = 0

  next(): Guess | undefined {
    if (!this.last || performance.now() - this.last.clock.receivedAt > FRESH_MS) return undefined
    if (this.#restsLeft === 0) return new Guess(this.last)
    this.#restsLeft--
    return undefined
  }

  wasRight(): void {
    this.#rests = Math.max(this.#rests - 1, 0)
  }

  wasWrong(): void {
    this.#rests = Math.min(this.#rests * 2 + 1, MOST_RESTS)
    this.#restsLeft = this.#rests
  }
}
