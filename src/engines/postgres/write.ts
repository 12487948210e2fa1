import { codeOf, toJournalError } from '../../model/journal-error.js'
import type { Database } from '../../model/projection.js'
import type { EventRow, Transaction } from '../engine.js'
import type { Connection } from './connection.js'
import { type Guess, type Guesser, WrongGuess } from './guess.js'
import { Interruption } from './postgres-error.js'
import type { PostgresTransaction } from './postgres-transaction.js'

type Begin = (connection: Connection, guess?: Guess) => PostgresTransaction

/** One piece of work, stored once however many attempts that takes: a guess can be wrong, and a connection lost. */
export class Write<Result> {
  readonly #work: (transaction: Transaction) => Promise<Result>
  readonly #begin: Begin
  readonly #location: string
  readonly #guesser: Guesser | undefined
  /** An attempt whose commit was sent, and not answered. */
  #doubtful: { event: EventRow; result: Result } | undefined

  constructor(work: (transaction: Transaction) => Promise<Result>, begin: Begin, location: string, guesser?: Guesser) {
    this.#work = work
    this.#begin = begin
    this.#location = location
    this.#guesser = guesser
  }

  /** After an `Interruption`, call it again on a new connection. */
  async run(connection: Connection, mayGuess = false): Promise<Result> {
    const guess = mayGuess && !this.#doubtful ? this.#guesser?.next() : undefined
    if (!guess) return this.#attempt(connection)
    try {
      const result = await this.#attempt(connection, guess)
      this.#guesser?.wasRight()
      return result
    } catch (error) {
      // Any other failure may have come of deciding on a wrong guess.
      if (connection.broken || codeOf(error) === 'journal_busy') throw error
      this.#guesser?.wasWrong()
      return this.#attempt(connection)
    }
  }

  async #attempt(connection: Connection, guess?: Guess): Promise<Result> {
    const transaction = this.#begin(connection, guess)
    let isInDoubt = this.#doubtful !== undefined
    try {
      // Under the lock, the attempt that was cut off is over: its events are there, or never will be.
      if (this.#doubtful && !(await isStored(transaction.db, this.#doubtful.event))) this.#doubtful = undefined
      isInDoubt = this.#doubtful !== undefined
      const result = this.#doubtful ? this.#doubtful.result : await this.#work(transaction)
      const event = transaction.lastEvent
      if (event) this.#doubtful = { event, result }
      const committed = await transaction.commit()
      if (event && this.#guesser) this.#guesser.last = committed
      return result
    } catch (error) {
      if (error instanceof WrongGuess) this.#doubtful = undefined
      if (!connection.broken) await transaction.rollBack().catch(() => connection.close())
      // Any other error would tell the caller that nothing was stored.
      throw isInDoubt && !(error instanceof Interruption)
        ? new Interruption(this.#location, error)
        : toJournalError(error)
    }
  }
}

/** By the commit's own id: after a failover, another transaction can have the same number, and another event the position. */
async function isStored(db: Database, { position, commitId }: EventRow): Promise<boolean> {
  const stored = await db.selectFrom('events').select('commitId').where('position', '=', position).executeTakeFirst()
  return stored?.commitId === commitId
}
