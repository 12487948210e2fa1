import { setImmediate as yieldToEventLoop } from 'node:timers/promises'
import type { EventRow } from '../engines/engine.js'
import { onAbort } from '../model/abort.js'
import { checkOptions, is, isName } from '../model/check.js'
import { copyOf } from '../model/copy-of.js'
import type { JournalEvent } from '../model/event.js'
import {
  Cursor,
  DEFAULT_PAGE_SIZE,
  ORDER_RULE,
  type Order,
  PAGE_RULES,
  type Page,
  type PageOptions,
  take,
} from '../model/page.js'
import {
  type EventQuery,
  type LogReader,
  positionsOf,
  readPage,
  scanCached,
  scanEvents,
  typesAfter,
  typesOf,
} from './event-queries.js'
import { decodeEvent, toJournalEvent } from './event-row.js'
import { Freshness } from './freshness.js'
import type { Log } from './log.js'
import type { Topic } from './watcher.js'

export interface EventOptions extends PageOptions {
  /** Only the events after this position. */
  after?: number
  sessionId?: string
  type?: string
  order?: Order
}

const cursors = new Cursor<[position: number]>('events', 'number')

export async function eventsPage(log: Log, options: EventOptions): Promise<Page<JournalEvent>> {
  checkOptions(options, { after: is.integer(0), sessionId: is.text, type: is.text, order: ORDER_RULE, ...PAGE_RULES })
  const { limit = DEFAULT_PAGE_SIZE, cursor, ...query } = options
  if (query.sessionId !== undefined && !isName(query.sessionId)) return { items: [] }
  const [reached] = cursors.read(cursor) ?? []
  const rest = reached === undefined ? query : { ...query, [query.order === 'desc' ? 'before' : 'after']: reached }
  const { sessionId, type, after } = query
  const isLoad = sessionId !== undefined && type === 'messages.appended' && after === undefined
  const { db, formats, cached } = isLoad ? await log.slices.readerIfReadBefore(sessionId) : (log as LogReader)
  if (cached) {
    const page = cursors.page(await take(scanCached(db, cached, rest, limit + 1), limit + 1), limit, positionOf)
    return { ...page, items: page.items.map((event) => copyOf(toJournalEvent(event))) }
  }
  const page = cursors.page(await take(scanEvents(db, rest, limit + 1), limit + 1), limit, positionOf)
  return { ...page, items: page.items.map((row) => toJournalEvent(decodeEvent(row, formats))) }
}

export async function eventTypes(log: Log, options: Pick<EventOptions, 'sessionId'>): Promise<string[]> {
  checkOptions(options, { sessionId: is.text })
  const { sessionId } = options
  if (sessionId === undefined) return allTypes(log)
  return isName(sessionId) ? typesOf(log.db, sessionId) : []
}

const typesSeen = new WeakMap<Log, { through: number; types: string[] }>()

/** No index has the types. But no event is removed or changes its type, so each is read once. */
async function allTypes(log: Log): Promise<string[]> {
  const seen = typesSeen.get(log) ?? { through: 0, types: [] }
  const newer = await typesAfter(log.db, seen.through)
  const through = newer.reduce((highest, { last }) => Math.max(highest, last), seen.through)
  const types = [...new Set([...seen.types, ...newer.map(({ type }) => type)])].sort()
  // Which events are a tenant's may change.
  if (log.tenant === undefined) typesSeen.set(log, { through, types })
  return [...types]
}

function positionOf({ position }: { position: number }): [number] {
  return [position]
}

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

/** Reads the log from a position on, a page ahead of the consumer at most. Positions have no gaps, so it misses nothing. */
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
  /** The watcher's, when the last read began. */
  #round = -1
  #page: EventRow[] = []
  #taken = 0
  #freshness: Freshness | undefined

  constructor(log: TailedLog, query: EventQuery & Topic, callers: AbortSignal | undefined) {
    this.#log = log
    this.#query = { ...query }
    this.#signals = callers ? [callers, log.signal()] : [log.signal()]
  }

  /** By the caller's signal, or since the journal is closed. */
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
