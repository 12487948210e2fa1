import type { JournalEvent } from './event.js'
import type { Message } from './message.js'
import type { ColumnType, Projection, Row } from './projection.js'
import type { Labels } from './session-info.js'

/**
 * Each column's type. One of `json` is typed `unknown`. In a query, a `boolean` or `json` column is decoded under any
 * alias, and through `min`, `max` and `coalesce`. Other expressions come as the database gives them.
 */
export type Columns = Record<string, ColumnType>

interface ColumnValues {
  text: string
  integer: number
  real: number
  boolean: boolean
  json: unknown
}

export type Values<C extends Columns> = { [Name in keyof C]: ColumnValues[C[Name]] }
export type ProjectedRow<C extends Columns> = Values<C> & Row

/** Any event that belongs to a session, those of its runs included. One that was pulled names its `machine`. */
export interface ProjectionEvent extends JournalEvent {
  sessionId: string
  /** The messages that the event holds. A revision comes again under its id, and a fork's copies without `usage`. */
  messages: Message[]
  /** Its tags and metadata, as they were at this event. */
  session: Labels
}

/** The rows of the event's session. A key is text of 1,024 bytes at most. */
export interface ProjectionRows<C extends Columns> {
  /** One of the rows that `keys` named, or that this event has put. */
  get(key: string): ProjectedRow<C> | undefined
  put(key: string, values: Values<C>): void
  delete(key: string): void
}

/**
 * A projection follows the log in commits of its own, from when it is passed to `openJournal` or first read. So a fold
 * that fails cannot fail an append. It stalls if it throws, is async, gets a row that `keys` did not name, or puts a
 * value of the wrong type. No event is skipped, and each read tries again.
 *
 * A rewind or a delete removes no rows: it is an event for the fold to act on. A purge removes the session's rows, also
 * from projections that only another program defines. Where two machines wrote to a session at once, its rows are
 * deleted and its events folded again in one order, which need not be that of `position`: see
 * docs/storage.md#pulled-events.
 */
export interface ProjectionDefinition<C extends Columns> {
  /** A letter, then letters, digits, `-` and `_`: 24 at most, and neither `core` nor `search`. */
  name: string
  /**
   * Raise it when `columns` or `evolve` change, or to get a new reader's view of old records. The projection is then
   * rebuilt, and a read waits for that. Once the new table is swapped in, a program with a lower version fails its
   * reads with `projection_stalled`, and its audit gives a note.
   */
  version: number
  /** Every row also has `sessionId` and `key`. */
  columns: C
  /** Which of the session's rows `evolve` will get, so that they can be loaded first. */
  keys?(event: ProjectionEvent): readonly string[]
  /** Folds one event. It must be synchronous, do no I/O, and give the same result each time. */
  evolve(rows: ProjectionRows<C>, event: ProjectionEvent): void
}

export interface UserProjection<C extends Columns = Columns> {
  readonly name: string
  readonly version: number
  readonly columns: C
  /** @internal */
  readonly projection: Projection
}
