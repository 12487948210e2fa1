import type { LogEvent } from '../model/event.js'
import { MIB } from '../model/limits.js'
import { PAGE_BYTES } from './event-queries.js'

const MOST_BYTES = 8 * MIB
const EVENT_BYTES = 1000

const weightOf = ({ size }: LogEvent): number => size + EVENT_BYTES

/** This process's latest commits, so that a follower need not read and decode them again. Their positions are consecutive. */
export class RecentEvents {
  #events: LogEvent[] = []
  #bytes = 0

  add(committed: readonly LogEvent[]): void {
    for (const event of committed) {
      const follows = event.position === (this.#events.at(-1)?.position ?? 0) + 1
      // What a purge erases must not stay in memory either.
      if (!follows || event.type === 'session.purged') this.#forget(this.#events.length)
      // Its history is read through its commit, which is over.
      if (event.history) continue
      this.#events.push(event)
      this.#bytes += weightOf(event)
    }
    while (this.#bytes > MOST_BYTES) this.#forget(Math.ceil(this.#events.length / 4))
  }

  /** The next page, if it is here. */
  after(position: number): LogEvent[] | undefined {
    const start = position + 1 - (this.#events[0]?.position ?? Number.POSITIVE_INFINITY)
    if (start < 0 || start >= this.#events.length) return undefined
    let end = start
    for (let bytes = 0; end < this.#events.length && bytes < PAGE_BYTES; end++)
      bytes += weightOf(this.#events[end] as LogEvent)
    return this.#events.slice(start, end)
  }

  forgetUpTo(position: number): void {
    this.#forget(position + 1 - (this.#events[0]?.position ?? 0))
  }

  #forget(count: number): void {
    for (const event of this.#events.splice(0, count)) this.#bytes -= weightOf(event)
  }
}
