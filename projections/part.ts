import type { EventType, LogEvent } from '../src/model/event.js'
import type { Rows, Table } from '../src/model/projection.js'
import type { Entry, Formats } from '../src/model/reading.js'
import type { SessionRow } from './sessions.js'
import type { SourceState } from './sources.js'

/** What a fold may reach. */
export interface Folding {
  rows: Rows
  formats: Formats
}

/** What the parts share while they fold one event of a session's own stream. The row is saved after the last of them. */
export interface SessionFolding extends Folding {
  session: SessionRow
  /** Another session, as it was at this event. */
  ancestor(sessionId: string): Promise<Ancestor | undefined>
  /** While a session is folded again for a merge: the `firstSeenAt` of the messages that could go to a sink before. */
  sendable?: ReadonlySet<number>
  /** From `sources`: the state of the event's file before the event. */
  sourceBefore?: SourceState
  /** From `copies`: how that file compares with the session's others, and the records that none of those has outdated. */
  precedence?: Precedence
  current?: Entry[]
}

export type SessionRows = Pick<SessionFolding, 'rows' | 'session'>

export type Ancestor = Pick<SessionRow, 'sessionId' | 'private' | 'parentId' | 'relation'>

/** How the source of a slice compares with its session's other sources, which may be copies of the same file. */
export interface Precedence {
  /** The sources whose content is at least as late. Their revisions of a message stay. */
  behind: readonly number[]
  /** The sources that it has passed with this slice. */
  overtaken: readonly number[]
}

/** A handler for each of some types of event. One that names a `Family` stops compiling when that gains a type. */
export type Fold<Type extends EventType, Context = SessionFolding> = {
  [T in Type]: (context: Context, event: LogEvent<T>) => unknown
}

export type HistoryEdit = 'session.rewound' | 'session.compacted' | 'session.cleared' | 'session.switched'
export type Description = 'session.created' | 'session.updated' | 'session.fork_started'
export type StatusEvent =
  `session.${'ended' | 'archived' | 'unarchived' | 'deleted' | 'undeleted' | 'forked' | 'purged'}`

/** One of the projections that every commit folds. It may read the rows of those before it, and never calls their folds. */
export interface CorePart {
  name: string
  /** Raise it when the tables or the fold change, and journals are rebuilt when they are next opened. */
  version: number
  /** Besides these it may have rows in `watermarks`. */
  tables: Table[]
  /** Its rows are the same whatever the readers make of the records, so a new reader leaves them alone. */
  ignoresReaders?: true
  /** Names the rows that it will get for an event of a session's own stream, so that they are loaded in one trip. */
  want?(rows: Rows, sessionId: string, event: LogEvent): void
  /** Runs first, for each event that is not erased. */
  everyEvent?(context: Folding & { session?: SessionRow }, event: LogEvent): void
  /** For an erased event of a session's own stream. Only rows of the journal's own may follow from it. */
  erasedEvent?(context: Folding, event: LogEvent): void
  /** For the events of a session's own stream, and for those of any other. */
  sessionEvents?: Partial<Fold<EventType>>
  otherEvents?: Partial<Fold<EventType, Folding>>
}
