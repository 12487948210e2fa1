import { setTimeout as sleep } from 'node:timers/promises'
import { bornAt } from '../../projections/births.js'
import { backlogOf, places, registrationKey, registrations, sinkKey, sinkStream } from '../../projections/outbox.js'
import type { Commit } from '../log/commit.js'
import { lastPosition } from '../log/event-queries.js'
import type { Log } from '../log/log.js'
import { bodyOf, NO_PAYLOAD } from '../log/payload.js'
import { check, checkOptions, is, WORK_RULES } from '../model/check.js'
import { canonicalJson } from '../model/ids.js'
import { invalidInput } from '../model/journal-error.js'
import { defined } from '../model/json.js'
import { take } from '../model/page.js'
import type { WorkOptions } from '../model/progress.js'
import { deliverBacklog, type Outlet } from './deliver-backlog.js'
import { follow } from './follow.js'
import { listOutlets, type SinkOptions, sinkFrom, toOutlet } from './outlets.js'
import { forgetPacing } from './pacing.js'
import { asSender } from './sender.js'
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

/** Delivery of every turn to memory services, once. */
export class Outbox {
  readonly #log: Log
  readonly #own: readonly Outlet[]

  /** @internal */
  constructor(log: Log, own: readonly Outlet[]) {
    this.#log = log
    this.#own = own
  }

  /** Keeps a sink in the journal, or changes it. It sends nothing, and says how much is waiting; `fromNow` skips that. */
  async add(name: string, sink: SinkOptions & { fromNow?: boolean }): Promise<SinkStatus> {
    check('The options of a sink', sink, is.object)
    const { fromNow, ...given } = sink
    checkOptions({ fromNow }, { fromNow: is.boolean })
    const options = structuredClone(defined(given))
    toOutlet(sinkFrom(name, options))
    const head = await this.#log.read(lastPosition)
    await this.#write(async (commit) => {
      const known = (await commit.rows.get(registrations, '', registrationKey(name)))?.detail
      const registration = { options, from: fromNow ? bornAt([head + 1, 0]) - 1 : (known?.from ?? 0) }
      if (canonicalJson(registration) === canonicalJson(known ?? null)) return
      await commit.emit({ stream: sinkStream(name), type: 'sink.added', ...bodyOf(registration) })
      forgetPacing(commit, name)
    })
    return (await this.status(name))[0] as SinkStatus
  }

  /** Its place in each session is kept, so adding it again sends nothing twice. */
  async remove(name: string): Promise<void> {
    await this.#write(async (commit) => {
      if (!(await commit.rows.get(registrations, '', registrationKey(String(name))))) throw noSuchSink(name)
      await commit.emit({ stream: sinkStream(name), type: 'sink.removed', payload: NO_PAYLOAD })
      forgetPacing(commit, name)
    })
  }

  status(name?: string): Promise<SinkStatus[]> {
    return this.#log.read(async (db) => Promise.all((await this.#outlets(name)).map((outlet) => statusOf(db, outlet))))
  }

  /** Sends all that is waiting, sessions' last turns included. It gives up on a sink after a few failures in a row. */
  async drain(options: DrainOptions = {}): Promise<DrainReport[]> {
    checkOptions(options, { name: is.text, dryRun: is.boolean, ...WORK_RULES })
    if (!options.dryRun) this.#log.checkWritable()
    return this.#log.task(options.signal, async (signal) => {
      const reports: DrainReport[] = []
      for (const outlet of await this.#outlets(options.name)) {
        const done = options.dryRun
          ? { delivered: 0, deliveries: await take(preview(this.#log, outlet), Number.POSITIVE_INFINITY) }
          : { delivered: await this.#drain(outlet, { ...options, signal }) }
        reports.push({ ...(await statusOf(this.#log.db, outlet)), ...done })
      }
      return reports
    })
  }

  /** Puts refused slices back, and ends a pause. It sends nothing. */
  async retry(name?: string): Promise<SinkStatus[]> {
    for (const { sink, from } of await this.#log.read(() => this.#outlets(name))) {
      const backlog = await this.#log.read((db) => backlogOf(db, sink.name, from))
      await this.#write(async (commit) => {
        forgetPacing(commit, sink.name)
        for (const { sessionId } of backlog.filter(({ place }) => place?.open.length)) {
          const open = (await commit.rows.get(places, sessionId, sinkKey(sink.name)))?.detail.open ?? []
          for (const { eventId: cut, slice } of open.filter(({ refused }) => refused !== undefined)) {
            await commit.emit({
              stream: sinkStream(sink.name),
              sessionId,
              type: 'sink.retried',
              ...bodyOf({ cut, slice }),
            })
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
    return this.#log.task(options.signal, (signal) => follow(this.#log, () => this.#outlets(), { signal, ref: true }))
  }

  /** @internal Begins to deliver to this program's own sinks, and resolves after the first round. */
  start(): Promise<void> {
    return new Promise((resolve) => {
      if (this.#own.length === 0) resolve()
      else
        this.#log
          .task(undefined, (signal) =>
            follow(this.#log, async () => [...this.#own], { signal, ref: false, onFirstRound: resolve }),
          )
          .then(resolve, resolve)
    })
  }

  async #drain(outlet: Outlet, { signal, onProgress }: WorkOptions & { signal: AbortSignal }): Promise<number> {
    let delivered = 0
    const onSlice = (outcome: string): void => {
      if (outcome === 'delivered') delivered++
    }
    const round = {
      flush: true,
      attempts: DRAIN_ATTEMPTS,
      longestWaitMs: DRAIN_WAIT_MS,
      ref: true,
      onSlice,
      onProgress,
    }
    const deliver = (): Promise<true | undefined> =>
      asSender(this.#log, outlet.sink.name, signal, (sender) =>
        deliverBacklog(this.#log, outlet, sender, round).then(() => true as const),
      )
    while (!(await deliver())) await sleep(SENDER_POLL_MS, undefined, { signal })
    return delivered
  }

  async #outlets(name?: string): Promise<Outlet[]> {
    const outlets = (await listOutlets(this.#log.db, this.#own)).filter(({ sink }) => (name ?? sink.name) === sink.name)
    if (name !== undefined && outlets.length === 0) throw noSuchSink(name)
    return outlets
  }

  #write(decide: (commit: Commit) => Promise<void>): Promise<void> {
    return this.#log.submit({ bytes: 0, decide })
  }
}

function noSuchSink(name: string): Error {
  return invalidInput(`There is no sink "${name}". To see them, run: session-journal outbox status`)
}
