import { checkOptions, is } from '../model/check.js'
import type { JournalEvent } from '../model/event.js'
import { decodeEvent, toJournalEvent } from './event-row.js'
import { EventTail } from './event-tail.js'
import type { Log } from './log.js'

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
  const signal = log.signal(options.signal)
  const { after, sessionId } = options
  const tail = new EventTail(log, { after, sessionId }, signal)
  while (!signal.aborted) {
    const row = await tail.next()
    if (row) yield toJournalEvent(decodeEvent(row))
    else await log.changed(signal)
  }
}
