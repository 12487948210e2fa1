import { codeOf, toJournalError } from '../../model/journal-error.js'
import { type Database, encodeValue, type Row, type StoredRow, type Table } from '../../model/projection.js'
import { EVENT_COLUMNS, type EventRow, type StreamHead, type Transaction } from '../engine.js'
import type { Connection } from './connection.js'
import { type ClockReading, type Guess, type Guesser, type LastCommit, WrittenRows, WrongGuess } from './guess.js'
import { postgresBuilder, prepared, type Reply, type Statement } from './pipeline.js'
import { Interruption } from './postgres-error.js'
import type { RowStatements } from './row-statements.js'

const COMMIT = prepared('commit')
const ROLLBACK = { sql: 'rollback' }
/** Gives a commit something to flush, so that it waits until all before it is on the synchronous standby. */
const FLUSH = prepared("select pg_logical_emit_message(true, 'session-journal', '')")

const keysOf = (rows: readonly Row[]): string => JSON.stringify(rows.map(({ sessionId, key }) => ({ sessionId, key })))

/**
 * Holds statements back until an answer is needed. An append then takes two trips: lock and load, write and commit.
 * With a guess it may take one. Guessing ends with the first statement.
 */
export class PostgresTransaction implements Transaction {
  readonly #statements: RowStatements
  readonly #send: (statements: Statement[]) => Promise<Reply[]>
  readonly #written = new WrittenRows()
  #guess: Guess | undefined
  /** Where the check of the guess stands in the next trip. */
  #checkAt: number | undefined
  #clock: ClockReading | undefined
  #waiting: Statement[]
  #trip: Promise<Reply[]> | undefined
  #db: Database | undefined
  #ranOtherSql = false
  #isOpen = false
  #guessedWrong = false

  constructor(
    statements: RowStatements,
    opening: readonly Statement[],
    send: (statements: Statement[]) => Promise<Reply[]>,
    guess?: Guess,
  ) {
    this.#statements = statements
    this.#waiting = [...opening]
    this.#send = send
    this.#guess = guess
  }

  get db(): Database {
    this.#db ??= postgresBuilder((statement) => {
      this.#ranOtherSql = true
      return this.#ask(statement)
    })
    return this.#db
  }

  /** What shows, after a lost connection, whether the commit went through. */
  get lastEvent(): EventRow | undefined {
    return this.#written.lastEvent
  }

  async head(): Promise<{ position: number; now: number }> {
    if (this.#guess) return this.#guess.head
    const head = (await this.#ask(this.#statements.head)).rows[0] as { position: number; now: number }
    this.#clock = { now: head.now, receivedAt: performance.now() }
    return head
  }

  async streamHeads(streams: readonly string[]): Promise<StreamHead[]> {
    const guessed = this.#guess?.streamHeads(streams)
    if (guessed) return guessed
    const { rows } = await this.#ask({ ...this.#statements.streamHeads, parameters: [JSON.stringify(streams)] })
    return rows as unknown as StreamHead[]
  }

  async getRows(table: Table, keys: readonly Row[]): Promise<StoredRow[]> {
    const guessed = this.#guess?.getRows(table, keys)
    return guessed ?? (await this.#ask({ ...this.#statements.of(table).get, parameters: [keysOf(keys)] })).rows
  }

  putRows(table: Table, rows: readonly Row[]): void {
    const { put, columns } = this.#statements.of(table)
    const encoded = rows.map((row) => {
      const stored: StoredRow = {}
      for (const [name, type, field] of columns) stored[name] = encodeValue(type, row[field as keyof Row])
      this.#written.put(table, row, stored)
      return stored
    })
    this.#hold({ ...put, parameters: [JSON.stringify(encoded)] })
  }

  deleteRows(table: Table, keys: readonly Row[]): void {
    for (const key of keys) this.#written.delete(table, key)
    this.#hold({ ...this.#statements.of(table).delete, parameters: [keysOf(keys)] })
  }

  insertEvents(rows: readonly EventRow[]): void {
    for (const row of rows) {
      this.#written.addEvent(row)
      this.#hold({ ...this.#statements.insertEvent, parameters: EVENT_COLUMNS.map((column) => row[column]) })
    }
  }

  /** Gives what the next transaction may guess from, if this one knows all that it wrote. */
  async commit(): Promise<LastCommit | undefined> {
    if (this.#guessedWrong) throw new WrongGuess()
    const event = this.lastEvent
    // Calling a record a duplicate acknowledges it too, and the commit that stored it may never have reached the standby.
    if (!event) this.#hold(FLUSH)
    await this.#ask(COMMIT)
    if (!event || !this.#clock || this.#ranOtherSql) return undefined
    return { event, written: this.#written, clock: this.#clock }
  }

  async rollBack(): Promise<void> {
    if (this.#isOpen) await this.#send([ROLLBACK])
  }

  #hold(statement: Statement): number {
    if (this.#guess) this.#checkAt = this.#waiting.push(this.#guess.check(this.#statements)) - 1
    this.#guess = undefined
    return this.#waiting.push(statement) - 1
  }

  async #ask(statement: Statement): Promise<Reply> {
    const index = this.#hold(statement)
    // Reads that start together leave together.
    this.#trip ??= Promise.resolve().then(() => this.#flush())
    return (await this.#trip)[index] as Reply
  }

  async #flush(): Promise<Reply[]> {
    const checkAt = this.#checkAt
    this.#trip = undefined
    this.#checkAt = undefined
    const statements = this.#waiting.splice(0)
    this.#isOpen = true
    const replies = await this.#send(statements)
    this.#isOpen = statements.at(-1) !== COMMIT
    if (checkAt === undefined) return replies
    const { isRight, now } = replies[checkAt]?.rows[0] ?? {}
    this.#guessedWrong = !isRight
    if (this.#guessedWrong) throw new WrongGuess()
    this.#clock = { now: now as number, receivedAt: performance.now() }
    return replies
  }
}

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
