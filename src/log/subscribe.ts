import { setImmediate as yieldToEventLoop } from 'node:timers/promises'
import type { EventRow } from '../engines/engine.js'
import { onAbort } from '../model/abort.js'
import { checkOptions, is } from '../model/check.js'
import type { JournalEvent } from '../model/event.js'
import { type EventQuery, positionsOf, readPage } from './event-queries.js'
import { decodeEvent, toJournalEvent } from './event-row.js'
import { Freshness } from './freshness.js'
import type { Log } from './log.js'
import type { Topic } from './watcher.js'

/**
 * A subscription reads one page ahead of its consumer at most. An idle one wakes only for an event of its session or
 * tenant, as a run's `stream` does for its run. One poll, every 25 ms, finds other processes' events for all of them.
 */
export interface SubscribeOptions {
  /** A position. From the first event by default. */
  after?: number
  sessionId?: string
  /** Ends the subscription quietly, as closing the journal does. */
  signal?: AbortSignal
}

/** Events are committed in the order of their positions, so reading on from the last one misses nothing. */
export async function* subscribe(log: Log, options: SubscribeOptions): AsyncGenerator<JournalEvent> {
  checkOptions(options, { after: is.integer(0), sessionId: is.name, signal: is.signal })
  log.checkOpen()
  const { after, sessionId, signal } = options
  const tail = new EventTail(log, { after, sessionId, tenant: log.tenant }, signal)
  while (!tail.isStopped) {
    const row = await tail.next()
    if (row) yield toJournalEvent(decodeEvent(row, log.formats))
    else await tail.wait()
  }
}

type TailedLog = Pick<Log, 'read' | 'signal' | 'watcher'>

/** Calls `wake` at some news, and gives the function that takes it back. */
type Alarm = (wake: () => void) => () => void

/** Hands out events one at a time. A page that has waited for its consumer is read again, since it may be purged. */
export class EventTail {
  readonly #log: TailedLog
  readonly #query: EventQuery & Topic
  readonly #signals: AbortSignal[]
  /** The watcher's `round` when the last read began. */
  #round = -1
  #page: EventRow[] = []
  #taken = 0
  #freshness: Freshness | undefined

  constructor(log: TailedLog, query: EventQuery & Topic, callers: AbortSignal | undefined) {
    this.#log = log
    this.#query = { ...query }
    this.#signals = callers ? [callers, log.signal()] : [log.signal()]
  }

  /** Whether the caller has aborted, or the journal is closed. */
  get isStopped(): boolean {
    return this.#signals.some(({ aborted }) => aborted)
  }

  /** Nothing at the end of the log, or once it is stopped. */
  async next(): Promise<EventRow | undefined> {
    if (this.#taken === this.#page.length || this.#freshness?.hasExpired) await this.#read()
    const row = this.isStopped ? undefined : this.#page[this.#taken]
    if (!row) return undefined
    this.#taken++
    this.#query.after = row.position
    return row
  }

  /** For when `next` gave nothing. Resolves once it may give more, or `alarm` rings, and leaves nothing registered. */
  async wait(alarm?: Alarm): Promise<void> {
    if (this.isStopped) return
    const { watcher } = this.#log
    let wake = (): void => undefined
    const woken = new Promise<void>((resolve) => {
      wake = resolve
    })
    const stops = [watcher.watch(this.#query, wake), ...this.#signals.map((signal) => onAbort(signal, wake))]
    if (alarm) stops.push(alarm(wake))
    try {
      const mayHaveMissed = watcher.round !== this.#round
      if (!mayHaveMissed || (await this.#log.read((db) => positionsOf(db, this.#query, 1))).length === 0) await woken
    } finally {
      for (const stop of stops) stop()
    }
  }

  async #read(): Promise<void> {
    if (this.#taken > 0) await yieldToEventLoop()
    if (this.isStopped) return
    // Pages follow the consumer's pace, so that little is read twice.
    const limit = this.#taken > 0 ? this.#taken * 2 : undefined
    this.#page = await this.#log.read((db) => {
      this.#round = this.#log.watcher.round
      return readPage(db, this.#query, limit)
    })
    this.#taken = 0
    this.#freshness = new Freshness()
  }
}
