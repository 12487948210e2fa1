import { setTimeout as sleep } from 'node:timers/promises'
import type { Engine } from '../engines/engine.js'
import { Mutex } from '../engines/mutex.js'
import { whileLinked } from '../model/abort.js'
import type { LogEvent } from '../model/event.js'
import { invalidInput, type JournalError, toJournalError } from '../model/journal-error.js'
import { LONGEST_TIMER_MS } from '../model/limits.js'
import type { Projection } from '../model/projection.js'
import { lastPosition } from './event-queries.js'
import { prepare } from './fold-page.js'
import { behind, findMark, isUsable, Superseded } from './projection-mark.js'
import type { Projector } from './projector.js'

/** Long enough for one commit of a follower to take in many of the log's. */
const DELAY_MS = 100
/** How long a reader that cannot write waits for a writer to catch a projection up. */
const READER_WAIT_MS = 10 * DELAY_MS
const LONE_BYTES = 64 * 1024

/** The projections that follow the log in commits of their own, so that an append never waits for one, or fails with it. */
export class Followers {
  readonly all: Projection[] = []
  /** Why a projection is stalled. It is tried again when it is read. */
  readonly failures = new Map<Projection, JournalError>()
  readonly #engine: Engine
  readonly #projector: Projector
  readonly #readOnly: boolean
  readonly #mutex = new Mutex()
  readonly #closing = new AbortController()
  #timer: NodeJS.Timeout | undefined
  #hasNewEvents = false
  #lastCommitted = 0
  #preparing = false

  constructor(engine: Engine, projector: Projector, readOnly: boolean) {
    this.#engine = engine
    this.#projector = projector
    this.#readOnly = readOnly
  }

  add(projection: Projection): void {
    if (this.all.includes(projection)) return
    if (this.all.some(({ name }) => name.toLowerCase() === projection.name.toLowerCase()))
      throw invalidInput(`Two projections are named "${projection.name}". Rename one.`)
    this.all.push(projection)
  }

  onCommit(events: readonly LogEvent[]): void {
    this.#lastCommitted = events.at(-1)?.position ?? this.#lastCommitted
    // On PostgreSQL the next commit is sent within two turns of the event loop, and preparing fills the wait for it.
    // SQLite has no such wait, so there only large commits are prepared early, for a follower to keep up with them.
    const isLone = events.length === 1 && (events[0] as LogEvent).size < LONE_BYTES
    if (!isLone || this.#engine.dialect === 'postgres') setImmediate(() => setImmediate(() => this.#prepare(events)))
    this.#scheduleFeed()
  }

  /** Skips a commit while another is being prepared, and ignores errors: the fold does the same work, and reports them. */
  async #prepare(events: readonly LogEvent[]): Promise<void> {
    if (this.#preparing || this.#closing.signal.aborted) return
    this.#preparing = true
    for (const projection of this.all) await prepare(projection, events).catch(() => undefined)
    this.#preparing = false
  }

  #scheduleFeed(): void {
    this.#hasNewEvents = true
    this.#timer ??= setTimeout(async () => {
      this.#hasNewEvents = false
      const fed = this.#lastCommitted
      await this.feedAll()
      // Now, while the garbage collector can still free them cheaply.
      this.#projector.recent.forgetUpTo(fed)
      this.#timer = undefined
      if (this.#hasNewEvents && !this.#closing.signal.aborted) this.#scheduleFeed()
    }, DELAY_MS).unref()
  }

  /** Resolves once the projection holds all that was committed before the call, or says why it cannot. */
  async catchUp(projection: Projection, signal?: AbortSignal): Promise<void> {
    if (this.#readOnly) return this.#awaitWriter(projection)
    try {
      await this.#mutex.run(() => this.#projector.catchUp(projection, { signal }))
      this.failures.delete(projection)
    } catch (error) {
      const failure = toJournalError(error)
      if (failure instanceof Superseded) this.failures.delete(projection)
      else if (failure.code === 'projection_stalled') this.failures.set(projection, failure)
      throw failure
    }
  }

  /** Never fails: whoever reads a projection that is behind hears why. */
  feedAll(callers?: AbortSignal): Promise<void> {
    return whileLinked(callers, this.#closing.signal, async (signal) => {
      for (const projection of this.all) {
        if (!this.failures.has(projection) && !signal.aborted)
          await this.catchUp(projection, signal).catch(() => undefined)
      }
    })
  }

  /** Goes on with the rebuilds that a kill interrupted. One that a newer program began is left to it. */
  async resumeRebuilds(projections: readonly Projection[], signal: AbortSignal): Promise<void> {
    for (const projection of projections) {
      if (await findMark(this.#engine.reader, 'rebuild', projection))
        await this.#projector.rebuild(projection, { signal }).catch((error) => {
          if (!(error instanceof Superseded)) throw error
        })
    }
  }

  /** Folds what this process wrote last, within a budget, so that readers who cannot write find it. */
  async close(budgetMs: number): Promise<void> {
    clearTimeout(this.#timer)
    const deadline = setTimeout(() => this.#closing.abort(), Math.min(budgetMs, LONGEST_TIMER_MS))
    if (this.#timer) await this.feedAll()
    clearTimeout(deadline)
    this.#closing.abort()
    await this.#mutex.run(async () => undefined)
  }

  async #awaitWriter(projection: Projection): Promise<void> {
    const head = await lastPosition(this.#engine.reader)
    for (const deadline = performance.now() + READER_WAIT_MS; performance.now() < deadline; await sleep(DELAY_MS / 4)) {
      const mark = await this.#projector.markOf(projection)
      if (isUsable(mark, projection) && mark.position >= head && !(await this.#projector.lacksRows(projection))) return
    }
    throw behind(projection)
  }
}
