import { ensure } from '../../model/ensure.js'
import type { Row, StoredRow, Table } from '../../model/table.js'
import type { EventRow, StreamHead } from '../engine.js'

/** A reading of the database's clock, and of this process's when it came. */
export interface ClockReading {
  now: number
  receivedAt: number
}

const slotOf = ({ sessionId, key }: Row): string => `${sessionId}\n${key}`

/** What a transaction wrote. The next one most often needs just that: the same session, and rows that do not exist yet. */
export class Written {
  lastEvent: EventRow | undefined
  readonly #heads = new Map<string, StreamHead>()
  readonly #rows = new Map<string, Map<string, StoredRow>>()

  addEvent(event: EventRow): void {
    const { stream, sequence, hash } = event
    this.#heads.set(stream, { stream, sequence, hash })
    this.lastEvent = event
  }

  put({ name }: Table, row: Row, stored: StoredRow): void {
    ensure(this.#rows, name, () => new Map<string, StoredRow>()).set(slotOf(row), stored)
  }

  delete({ name }: Table, row: Row): void {
    this.#rows.get(name)?.delete(slotOf(row))
  }

  /** Copies, and only if it wrote to each of the streams. */
  headsOf(streams: readonly string[]): StreamHead[] | undefined {
    const heads = streams.flatMap((stream) => this.#heads.get(stream) ?? [])
    return heads.length === streams.length ? heads.map((head) => ({ ...head })) : undefined
  }

  /** A copy. */
  rowOf({ name }: Table, key: Row): StoredRow | undefined {
    const row = this.#rows.get(name)?.get(slotOf(key))
    return row && { ...row }
  }
}

export interface LastCommit {
  event: Pick<EventRow, 'position' | 'commitId'>
  written: Written
  clock: ClockReading
}
