import { setTimeout as sleep } from 'node:timers/promises'
import {
  backlogOf,
  registrationKey,
  registrations,
  sinkKey,
  sinkProgress,
  sinkStream,
} from '../../projections/sinks.js'
import { firstSeenAtOf } from '../../projections/transcript.js'
import type { Commit } from '../log/commit.js'
import { lastPosition } from '../log/event-queries.js'
import { bodyOf, NO_PAYLOAD } from '../log/event-row.js'
import type { Log } from '../log/log.js'
import { check, checkOptions, is, WORK_RULES } from '../model/check.js'
import { canonicalJson } from '../model/ids.js'
import { invalidInput } from '../model/journal-error.js'
import { defined } from '../model/json.js'
import { take } from '../model/page.js'
import type { WorkOptions } from '../model/progress.js'
import { type ConfiguredSink, configureSink, listSinks, type SinkOptions, sinkFrom } from './configured-sinks.js'
import { deliverBacklog } from './deliver-backlog.js'
import { follow } from './follow.js'
import { asSender, forgetPacing, type Sender } from './sender.js'
import type { Delivery } from './sink.js'
import { preview, type SinkStatus, statusOf } from './status.js'

const DRAIN_ATTEMPTS = 4
const DRAIN_WAIT_MS = 60_000
const SENDER_POLL_MS = 100

export interface DrainOptions extends WorkOptions {
  /** One sink, instead of all. */
  name?: string
  /** Gives the `deliveries` that would be made, and changes nothing. */
  dryRun?: boolean
}

export interface DrainReport extends SinkStatus {
  /** Slices, in this call. */
  delivered: number
  deliveries?: Delivery[]
}

/** Delivers every turn to the sinks, such as memory services. */
export class Outbox {
  readonly #log: Log
  readonly #own: readonly ConfiguredSink[]

  /** @internal */
  constructor(log: Log, own: readonly ConfiguredSink[]) {
    this.#log = log
    this.#own = own
  }

  /** Keeps a sink in the journal, or changes it. It sends nothing, and says how much is waiting; `fromNow` skips that. */
  async add(name: string, sink: SinkOptions & { fromNow?: boolean }): Promise<SinkStatus> {
    check('The options of a sink', sink, is.object)
    const { fromNow, ...given } = sink
    checkOptions({ fromNow }, { fromNow: is.boolean })
    const options = structuredClone(defined(given))
    configureSink(sinkFrom(name, options))
    const head = await this.#log.read(lastPosition)
    await this.#write(async (commit) => {
      const known = (await commit.rows.get(registrations, '', registrationKey(name)))?.detail
      const registration = { options, from: fromNow ? firstSeenAtOf([head + 1, 0]) - 1 : (known?.from ?? 0) }
      if (canonicalJson(registration) === canonicalJson(known ?? null)) return
      await commit.emit({ stream: sinkStream(name), type: 'sink.added', ...bodyOf(registration) })
      forgetPacing(commit, name)
    })
    return (await this.status(name))[0] as SinkStatus
  }

  /** Its progress in each session is kept, so adding it again sends nothing twice. */
  async remove(name: string): Promise<void> {
    await this.#write(async (commit) => {
      if (!(await commit.rows.get(registrations, '', registrationKey(String(name))))) throw noSuchSink(name)
      await commit.emit({ stream: sinkStream(name), type: 'sink.removed', payload: NO_PAYLOAD })
      forgetPacing(commit, name)
    })
  }

  status(name?: string): Promise<SinkStatus[]> {
    return this.#log.read(() => this.committedStatus(name))
  }

  /** @internal It waits for no queued write. */
  async committedStatus(name?: string): Promise<SinkStatus[]> {
    return Promise.all((await this.#sinks(name)).map((configured) => statusOf(this.#log, configured)))
  }

  /** Sends all that is waiting, sessions' last turns included. It gives up on a sink after a few failures in a row. */
  async drain(options: DrainOptions = {}): Promise<DrainReport[]> {
    checkOptions(options, { name: is.text, dryRun: is.boolean, ...WORK_RULES })
    if (!options.dryRun) this.#log.checkWritable()
    return this.#log.task(options.signal, async (signal) => {
      const reports: DrainReport[] = []
      for (const configured of await this.#sinks(options.name)) {
        const done = options.dryRun
          ? { delivered: 0, deliveries: await take(preview(this.#log, configured), Number.POSITIVE_INFINITY) }
          : { delivered: await this.#drain(configured, signal, options) }
        reports.push({ ...(await statusOf(this.#log, configured)), ...done })
      }
      return reports
    })
  }

  /** Puts refused slices back, and ends a pause. It sends nothing. */
  async retry(name?: string): Promise<SinkStatus[]> {
    for (const { sink, from } of await this.#log.read(() => this.#sinks(name))) {
      const backlog = await this.#log.read((db) => backlogOf(db, sink.name, from))
      await this.#write(async (commit) => {
        forgetPacing(commit, sink.name)
        const stream = sinkStream(sink.name)
        for (const { sessionId } of backlog.filter(({ progress }) => progress?.open.length)) {
          const open = (await commit.rows.get(sinkProgress, sessionId, sinkKey(sink.name)))?.detail.open ?? []
          for (const { eventId: cut, slice } of open.filter(({ refused }) => refused !== undefined)) {
            await commit.emit({ stream, sessionId, type: 'sink.retried', ...bodyOf({ cut, slice }) })
          }
        }
      })
    }
    return this.status(name)
  }

  /** Delivers to every sink as turns complete, until the signal aborts or the journal closes. */
  async follow(options: { signal?: AbortSignal } = {}): Promise<void> {
    checkOptions(options, { signal: is.signal })
    this.#log.checkWritable()
    return this.#log.task(options.signal, (signal) => follow(this.#log, () => this.#sinks(), { signal, ref: true }))
  }

  /** @internal Begins to deliver to this program's own sinks, and resolves after the first round. */
  async start(): Promise<void> {
    if (this.#own.length === 0) return
    const sinks = async (): Promise<ConfiguredSink[]> => [...this.#own]
    await new Promise<void>((resolve) => {
      const work = (signal: AbortSignal): Promise<void> =>
        follow(this.#log, sinks, { signal, ref: false, onFirstRound: resolve })
      this.#log.task(undefined, work).then(resolve, resolve)
    })
  }

  /** Waits for its turn as the sink's sender. Gives the number of slices delivered. */
  async #drain(configured: ConfiguredSink, signal: AbortSignal, { onProgress }: WorkOptions): Promise<number> {
    const round = { flush: true, attempts: DRAIN_ATTEMPTS, longestWaitMs: DRAIN_WAIT_MS, ref: true, onProgress }
    const deliver = (sender: Sender): Promise<number> => deliverBacklog(this.#log, configured, sender, round)
    for (;;) {
      const delivered = await asSender(this.#log, configured.sink.name, signal, deliver)
      if (delivered !== undefined) return delivered
      await sleep(SENDER_POLL_MS, undefined, { signal })
    }
  }

  async #sinks(name?: string): Promise<ConfiguredSink[]> {
    const sinks = (await listSinks(this.#log.db, this.#own)).filter(({ sink }) => (name ?? sink.name) === sink.name)
    if (name !== undefined && sinks.length === 0) throw noSuchSink(name)
    return sinks
  }

  #write(decide: (commit: Commit) => Promise<void>): Promise<void> {
    return this.#log.submit({ bytes: 0, decide })
  }
}

function noSuchSink(name: string): Error {
  return invalidInput(`There is no sink "${name}". To see them, run: session-journal outbox status`)
}
