import { setTimeout as sleep } from 'node:timers/promises'
import { journalClosed } from '../../model/journal-error.js'
import { Mutex } from '../mutex.js'
import type { Connection } from './connection.js'
import { Interruption } from './postgres-error.js'

const LONGEST_PAUSE_MS = 500

interface Lane {
  mutex: Mutex
  waiting: number
  connection?: Connection
}

/** A few connections, opened on demand, and opened again when they are lost. */
export class Pool {
  readonly #lanes: Lane[]
  readonly #connect: () => Promise<Connection>
  readonly #patienceMs: number
  #closed = false

  constructor(size: number, connect: () => Promise<Connection>, patienceMs: number, first?: Connection) {
    this.#lanes = Array.from({ length: size }, (_, index) => ({
      mutex: new Mutex(),
      waiting: 0,
      connection: index === 0 ? first : undefined,
    }))
    this.#connect = connect
    this.#patienceMs = patienceMs
  }

  /** Gives `work` a connection to itself, and runs it again after an interruption, such as a failover. */
  async use<T>(work: (connection: Connection) => Promise<T>): Promise<T> {
    const lane = this.#lanes.reduce((best, other) => (other.waiting < best.waiting ? other : best))
    const asked = performance.now()
    lane.waiting++
    try {
      return await lane.mutex.run(() => this.#persist(lane, work, asked))
    } finally {
      lane.waiting--
    }
  }

  async close(): Promise<void> {
    this.#closed = true
    await Promise.all(this.#lanes.map((lane) => lane.mutex.run(async () => lane.connection?.close())))
  }

  async #persist<T>(lane: Lane, work: (connection: Connection) => Promise<T>, asked: number): Promise<T> {
    let deadline: number | undefined
    for (let attempt = 0; ; attempt++) {
      if (this.#closed) throw journalClosed()
      // Work that queued during an outage has been patient since it asked; work that a loss cut off, since then.
      if (!lane.connection || lane.connection.broken) deadline ??= asked + this.#patienceMs
      try {
        if (!lane.connection || lane.connection.broken) lane.connection = await this.#connect()
        return await work(lane.connection)
      } catch (error) {
        deadline ??= performance.now() + this.#patienceMs
        if (!(error instanceof Interruption) || performance.now() > deadline) throw error
        await sleep(Math.random() * Math.min(10 * 2 ** attempt, LONGEST_PAUSE_MS))
      }
    }
  }
}
