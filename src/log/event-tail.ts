import { setImmediate as yieldToEventLoop } from 'node:timers/promises'
import type { EventRow } from '../engines/engine.js'
import { type EventQuery, readPage } from './event-queries.js'
import type { Log } from './log.js'
import { Moment } from './moment.js'

/** Hands out events one at a time. A page that has waited for its consumer is read again, since it may be purged. */
export class EventTail {
  readonly #log: Log
  readonly #query: EventQuery
  readonly #signal: AbortSignal
  #page: EventRow[] = []
  #taken = 0
  #moment: Moment | undefined

  constructor(log: Log, query: EventQuery, signal: AbortSignal) {
    this.#log = log
    this.#query = { ...query }
    this.#signal = signal
  }

  /** Nothing at the end of the log, or once the signal is aborted. */
  async next(): Promise<EventRow | undefined> {
    if (this.#taken === this.#page.length || this.#moment?.isOver) await this.#read()
    const row = this.#signal.aborted ? undefined : this.#page[this.#taken]
    if (!row) return undefined
    this.#taken++
    this.#query.after = row.position
    return row
  }

  async #read(): Promise<void> {
    if (this.#taken > 0) await yieldToEventLoop()
    if (this.#signal.aborted) return
    // Pages follow the consumer's pace, so that little is read twice.
    const limit = this.#taken > 0 ? this.#taken * 2 : undefined
    this.#page = await this.#log.read((db) => readPage(db, this.#query, limit))
    this.#taken = 0
    this.#moment = new Moment()
  }
}
