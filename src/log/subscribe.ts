import { setImmediate as yieldToEventLoop } from 'node:timers/promises'
import { checkOptions, is } from '../model/check.js'
import type { JournalEvent } from '../model/event.js'
import { readPage } from './event-queries.js'
import { decodeEvent, toJournalEvent } from './event-row.js'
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
  let { after = 0, sessionId } = options
  while (!signal.aborted) {
    const rows = await log.read((db) => readPage(db, { after, sessionId }))
    for (const row of rows) {
      if (signal.aborted) return
      yield toJournalEvent(decodeEvent(row))
      after = row.position
    }
    await (rows.length > 0 ? yieldToEventLoop() : log.changed(signal))
  }
}
