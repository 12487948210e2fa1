import { type Journal, JournalError, type JournalEvent } from '../../index.js'
import { eachItem } from '../each-item.js'
import { Recent } from './recent.js'
import { FORMAT, type ThreadRecord } from './records.js'

const KEPT_CHARACTERS = 32 * 1024 * 1024

/** Where a record is in the log. */
export type Place = [position: number, index: number]

/** Reads records from the log, and keeps the recent ones. Events never change, so what it keeps is never stale. */
export class RecordReader {
  readonly #journal: Journal
  readonly #slices = new Recent<number, ThreadRecord[]>(KEPT_CHARACTERS)

  constructor(journal: Journal) {
    this.#journal = journal
  }

  eventsAfter(sessionId: string, after: number): AsyncGenerator<JournalEvent> {
    return eachItem(({ cursor }) => this.#journal.events({ sessionId, after, cursor, limit: 200 }))
  }

  recordsOf({ type, data, position }: JournalEvent): ThreadRecord[] {
    const slice = data as { format: string; records: ThreadRecord[] } | null
    if (type !== 'messages.appended' || slice?.format !== FORMAT) return []
    this.#slices.set(position, slice.records, JSON.stringify(slice.records).length)
    return slice.records
  }

  async at([position, index]: Place): Promise<ThreadRecord> {
    const record = (this.#slices.get(position) ?? (await this.#read(position)))[index]
    if (record) return record
    throw new JournalError('session_deleted', 'The thread was purged while it was read. Drop what you have of it.')
  }

  async #read(position: number): Promise<ThreadRecord[]> {
    const { items } = await this.#journal.events({ after: position - 1, limit: 1 })
    return items.flatMap((event) => this.recordsOf(event))
  }
}
