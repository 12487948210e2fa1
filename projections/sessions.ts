import type { LogEvent } from '../src/model/event.js'
import { NO_USAGE, type Usage } from '../src/model/message.js'
import { type Row, type Rows, STORED_NAMES, type Table } from '../src/model/projection.js'
import { type ReaderState, TITLE_SOURCES, type TitleSource } from '../src/model/reading.js'
import type { Parent, SessionStatus } from '../src/model/session-info.js'

/** One row for each session, under the key `''`. It holds all that an append changes, so that it changes one row. */
export interface SessionRow extends Row, Usage {
  tenant: string | null
  /** A fork is `forking`, and hidden, until its last event. */
  status: SessionStatus | 'forking'
  /** Whether it is archived, or was when it was deleted. */
  archived: boolean
  ended: boolean
  pinned: boolean
  private: boolean
  tags: string[]
  hasMetadata: boolean
  route: string | null
  /** The position of its first event, or of the last attempt at forking it. */
  origin: number
  format: string
  title: string | null
  titleSource: TitleSource | null
  cwd: string | null
  parentId: string | null
  relation: Parent['relation'] | null
  messageCount: number
  /** How many sources it has ever had. */
  sourceCount: number
  createdAt: number
  updatedAt: number
  /** The position of the event that set `updatedAt`, which orders sessions of the same millisecond. */
  updatedBy: number
  /** Whether the times come from messages. Until then they are those of its file, or of its events. */
  timed: boolean
  lastRecordedAt: number
  sequence: number
  /** The ids of its open runs, oldest first. */
  openRuns: string[]
  /** The highest ordinal in its transcript. */
  lastOrdinal: number
  /** The `firstSeenAt` of its latest message that may go to a sink. */
  newestSendableAt: number
  /** The ordinal of its latest summary, or 0. */
  lastCompaction: number
  /** How many summaries were put between its messages. */
  inserted: number
  /** For each source, the ordinal of the last message that it placed. */
  placed: Record<number, number> | null
  /** The reader's state after the last appended record. */
  readerState: ReaderState | null
  /**
   * The events that no other follows yet, by their origin's hash. Empty when that is only the last one, and this journal
   * wrote it. Null until the session has a pulled event.
   */
  heads: string[] | null
}

export const USAGE_COLUMNS = {
  inputTokens: 'integer',
  outputTokens: 'integer',
  cacheReadTokens: 'integer',
  cacheWriteTokens: 'integer',
} as const

declare module '../src/model/projection.js' {
  interface Tables {
    sessions: Stored<SessionRow>
  }
}

export const sessions: Table<SessionRow> = {
  name: 'sessions',
  columns: {
    tenant: 'text',
    status: 'text',
    archived: 'boolean',
    ended: 'boolean',
    pinned: 'boolean',
    private: 'boolean',
    tags: 'json',
    hasMetadata: 'boolean',
    route: 'text',
    origin: 'integer',
    format: 'text',
    title: 'json',
    titleSource: 'text',
    cwd: 'text',
    parentId: 'text',
    relation: 'text',
    messageCount: 'integer',
    sourceCount: 'integer',
    ...USAGE_COLUMNS,
    createdAt: 'integer',
    updatedAt: 'integer',
    updatedBy: 'integer',
    timed: 'boolean',
    lastRecordedAt: 'integer',
    sequence: 'integer',
    openRuns: 'json',
    lastOrdinal: 'integer',
    newestSendableAt: 'integer',
    lastCompaction: 'real',
    inserted: 'integer',
    placed: 'json',
    readerState: 'json',
    heads: 'json',
  },
  storedAs: { newestSendableAt: STORED_NAMES.newestSendableAt },
  indexes: [
    { columns: ['updatedAt', 'updatedBy'] },
    { columns: ['parentId'], sparse: true },
    { columns: ['tenant', 'updatedAt', 'updatedBy'], sparse: true },
  ],
}

export function getSession(rows: Rows, sessionId: string): Promise<SessionRow | undefined> {
  return rows.get(sessions, sessionId, '')
}

export function newSession(sessionId: string, { recordedAt, position, meta }: LogEvent): SessionRow {
  return {
    sessionId,
    key: '',
    tenant: meta?.tenant ?? null,
    status: 'active',
    archived: false,
    ended: false,
    pinned: false,
    private: false,
    tags: [],
    hasMetadata: false,
    route: null,
    origin: position,
    format: 'native',
    title: null,
    titleSource: null,
    cwd: null,
    parentId: null,
    relation: null,
    messageCount: 0,
    sourceCount: 0,
    ...NO_USAGE,
    createdAt: recordedAt,
    updatedAt: recordedAt,
    updatedBy: position,
    timed: false,
    lastRecordedAt: recordedAt,
    sequence: 0,
    openRuns: [],
    lastOrdinal: 0,
    newestSendableAt: 0,
    lastCompaction: 0,
    inserted: 0,
    placed: null,
    readerState: null,
    heads: null,
  }
}

export function maySetTitle({ titleSource }: SessionRow, source: TitleSource): boolean {
  return titleSource === null || TITLE_SOURCES.indexOf(source) >= TITLE_SOURCES.indexOf(titleSource)
}

export function setTitle(session: SessionRow, title: string, source: TitleSource): void {
  if (!maySetTitle(session, source)) return
  session.title = title
  session.titleSource = source
}

export function adoptParent(session: SessionRow, parent: Parent | undefined): void {
  if (!parent || session.parentId !== null || parent.id === session.sessionId) return
  session.parentId = parent.id
  session.relation = parent.relation
}
