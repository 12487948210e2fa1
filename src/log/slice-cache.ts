import { sql } from 'kysely'
import type { Arranger, Context } from '../formats/writers/turns.js'
import type { LogEvent } from '../model/event.js'
import { memoryOf } from '../model/memory-of.js'
import type { SharedText } from '../model/payload.js'
import { preparedQuery } from '../model/prepared-query.js'
import type { Entry } from '../model/reading.js'
import { Recent } from '../model/recent.js'
import { type CachedSlices, eventsAt, type LogReader } from './event-queries.js'
import { LAST_REPLACEMENT } from './replacements.js'

/** How many sessions are remembered as having been read once. */
const MOST_REMEMBERED = 1000
/** For what the cache and the writers note about each record. */
const NOTE_BYTES = 700

/** One statement, since each cached read begins with it. */
const hashAt = preparedQuery((db, position: number) =>
  db
    .selectFrom('events')
    .select('hash')
    .select(
      db
        .selectFrom('watermarks')
        .select('watermarks.position')
        .where(sql<boolean>`"sessionId" = '' and "key" = ${sql.lit(LAST_REPLACEMENT)}`)
        .as('lastReplacement'),
    )
    .where('position', '=', position),
)

/** A session's context as it was last read. Its `outline` tells whether that still holds. */
export interface KeptContext extends Context {
  sessionId: string
  arranger: Arranger
  outline: string
  lastOrdinal: number
  /** The memory of the slices that it holds on to. They may leave the cache before it does, so they count again. */
  bytes: number
}

/** Media has an entry of its own, which counts it once for all the slices that share it. */
type Kept = LogEvent | KeptContext | Pick<LogEvent, 'sessionId'>

export interface CachingReader extends LogReader {
  keptContext(sessionId: string): KeptContext | undefined
  /** Adds what this reader has read to the context's `bytes`. */
  keepContext(context: KeptContext): void
}

/**
 * Slices that were read, checked and decoded, by their position. Only an erasure changes an event, and each read asks
 * the database about those, and which events it needs. So a rewind, a rebuild or another process's write leaves nothing here stale.
 */
export class SliceCache {
  readonly #log: LogReader
  readonly #limit: number
  readonly #slices: Recent<number | string | SharedText, Kept>
  readonly #readOnce = new Set<string>()
  #newest: Pick<LogEvent, 'position' | 'hash'> | undefined
  #lastReplacement: number | null = null
  /** Counts the times that slices were forgotten, so that a read which was under way does not bring them back. */
  #generation = 0

  constructor(log: LogReader, limit: number) {
    this.#log = log
    this.#limit = limit
    this.#slices = new Recent(limit)
  }

  /** For one read, which leaves in the cache what it has decoded. */
  async reader(): Promise<CachingReader> {
    const generation = await this.#checkLog()
    // Or a session that is larger than the cache would push out its own start, each time.
    let room = this.#limit
    const counted = new Set<SharedText>()
    const countMedia = ({ sharedTexts }: LogEvent): void => {
      for (const shared of sharedTexts ?? []) if (counted.size < counted.add(shared).size) room -= sizeOfMedia(shared)
    }
    const cached: CachedSlices = {
      forget: (sessionId) => this.forget(sessionId),
      eventsAt: async (positions) => {
        const events: LogEvent[] = []
        const absent: number[] = []
        for (const position of positions) {
          const event = this.#slices.get(position) as LogEvent | undefined
          if (event) events.push(event)
          else absent.push(position)
          room -= this.#slices.sizeOf(position)
          if (!event?.sharedTexts) continue
          countMedia(event)
          this.#keepMedia(event)
        }
        for (const event of await eventsAt(this.#log, absent)) {
          events.push(event)
          if (!event.decoded || room <= 0 || generation !== this.#generation) continue
          const size = sizeOf(event, event.decoded.entries)
          room -= size
          countMedia(event)
          if (room >= 0) this.#keep(event, size)
        }
        return events
      },
    }
    return {
      db: this.#log.db,
      formats: this.#log.formats,
      cached,
      keptContext: (sessionId) => this.#slices.get(sessionId) as KeptContext | undefined,
      keepContext: (context) => {
        context.bytes += this.#limit - room
        const fits = context.bytes < this.#limit && generation === this.#generation
        if (fits) this.#slices.set(context.sessionId, context, context.bytes)
        else this.#slices.delete(context.sessionId)
      },
    }
  }

  /** Uses the cache only from a session's second read on. To keep and copy what is read just once would slow that read. */
  async readerIfReadBefore(sessionId: string): Promise<LogReader> {
    if (this.#readOnce.has(sessionId)) return this.reader()
    if (this.#readOnce.size >= MOST_REMEMBERED) this.#readOnce.clear()
    this.#readOnce.add(sessionId)
    return this.#log
  }

  /** Forgets a session's slices, or all. */
  forget(sessionId?: string): void {
    this.#generation++
    this.#slices.deleteWhere((event) => sessionId === undefined || event.sessionId === sessionId)
    if (sessionId === undefined) this.#newest = undefined
  }

  #keep(event: LogEvent, size: number): void {
    const { position, hash } = event
    this.#slices.set(position, event, size)
    this.#keepMedia(event)
    if (position > (this.#newest?.position ?? 0)) this.#newest = { position, hash }
  }

  /** After each use of a slice, so that its media is the last to leave. */
  #keepMedia({ sessionId, sharedTexts }: LogEvent): void {
    for (const shared of sharedTexts ?? []) this.#slices.set(shared, { sessionId }, sizeOfMedia(shared))
  }

  /** A database that was put back to an earlier time gives its last positions to other events. */
  async #checkLog(): Promise<number> {
    if (!this.#newest) return this.#generation
    const { position, hash } = this.#newest
    const [found] = await hashAt(this.#log.db, position)
    if (found?.hash !== hash || found?.lastReplacement !== this.#lastReplacement) this.forget()
    this.#lastReplacement = found?.lastReplacement ?? null
    return this.#generation
  }
}

function sizeOfMedia({ text }: SharedText): number {
  return NOTE_BYTES + 2 * text.length
}

function sizeOf(event: LogEvent, entries: readonly Entry[]): number {
  const records = entries.map(({ record }) => record)
  const media = event.sharedTexts?.map(({ text }) => text)
  let bytes = memoryOf(event, records, media) + entries.length * NOTE_BYTES
  for (const { message } of entries) {
    // The message that is kept with a record joins several texts into a new one.
    const texts = message?.parts.flatMap((part) => (part.type === 'text' ? part.text : [])) ?? []
    if (texts.length > 1) for (const text of texts) bytes += 2 * text.length
  }
  return bytes
}
