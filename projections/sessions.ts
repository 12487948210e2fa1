import type { LogEvent, OpenedHeader, SliceHeader } from '../src/model/event.js'
import type { Rows } from '../src/model/projection.js'
import { type Entry, type ReaderState, TITLE_SOURCES, type TitleSource } from '../src/model/reading.js'
import type { Parent, SessionStatus } from '../src/model/session-info.js'
import { modifiedAt } from '../src/model/source.js'
import type { Row, Table } from '../src/model/table.js'
import { NO_USAGE, type Usage } from '../src/model/usage.js'

const PROMPT_TITLE_LENGTH = 200
const TITLE_LENGTH = 1000
const CWD_LENGTH = 4096

/** One row for each session, under the key `''`. It holds all that an append changes, so that it changes one row. */
export interface SessionRow extends Row, Usage {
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
  /** The `born` of its latest message that may go to a sink. */
  lastBorn: number
  /** The ordinal of its latest summary, or 0. */
  lastCompaction: number
  /** How many summaries were put between its messages. */
  inserted: number
  /** For each source, the ordinal of the last message that it placed. */
  placed: Record<number, number> | null
  /** The reader's state after the last appended record. */
  readerState: ReaderState | null
}

export const USAGE_COLUMNS = {
  inputTokens: 'integer',
  outputTokens: 'integer',
  cacheReadTokens: 'integer',
  cacheWriteTokens: 'integer',
} as const

export const sessions: Table<SessionRow> = {
  name: 'sessions',
  columns: {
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
    lastBorn: 'integer',
    lastCompaction: 'real',
    inserted: 'integer',
    placed: 'json',
    readerState: 'json',
  },
  indexes: [{ columns: ['updatedAt', 'updatedBy'] }, { columns: ['parentId'], sparse: true }],
}

export function getSession(rows: Rows, sessionId: string): Promise<SessionRow | undefined> {
  return rows.get(sessions, sessionId, '')
}

export function newSession(sessionId: string, { recordedAt, position }: LogEvent): SessionRow {
  return {
    sessionId,
    key: '',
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
    lastBorn: 0,
    lastCompaction: 0,
    inserted: 0,
    placed: null,
    readerState: null,
  }
}

export function foldSession(session: SessionRow, event: LogEvent): void {
  session.sequence = event.sequence
  session.lastRecordedAt = event.recordedAt
  if (!session.timed) {
    session.updatedAt = modifiedAt(event.meta?.stat) ?? event.recordedAt
    session.createdAt = Math.min(session.createdAt, session.updatedAt)
    session.updatedBy = event.position
  }
  if (event.type === 'source.opened') {
    const { format, parent, source } = event.header as OpenedHeader
    adoptFormat(session, format)
    adoptParent(session, parent)
    session.sourceCount = Math.max(session.sourceCount, source)
  } else if (event.decoded) {
    const { format, source } = event.header as SliceHeader
    adoptFormat(session, format)
    session.ended = false
    if (source === undefined) session.readerState = event.decoded.next.state ?? null
    for (const entry of event.decoded.entries) foldEntry(session, entry, event)
  }
}

function foldEntry(session: SessionRow, entry: Entry, event: LogEvent): void {
  if (entry.cwd && entry.cwd.length <= CWD_LENGTH) session.cwd ??= entry.cwd
  adoptParent(session, entry.parent)
  if (entry.title) entitle(session, shorten(entry.title.text, TITLE_LENGTH), entry.title.source)
  if (!entry.message) return
  if (entry.humanTurn && session.titleSource === null) {
    const words = entry.message.parts.find((part) => part.type === 'text' && /\S/.test(part.text))
    if (words?.type === 'text') entitle(session, shorten(words.text.trim(), PROMPT_TITLE_LENGTH), 'prompt')
  }
  // The moment of a sync says nothing about when a line was written.
  if (entry.message.timestamp) touch(session, Date.parse(entry.message.timestamp), event)
  else if (entry.line === 0) touch(session, event.recordedAt, event)
}

export function touch(session: SessionRow, time: number, { position }: LogEvent): void {
  if (!session.timed || time < session.createdAt) session.createdAt = time
  if (!session.timed || time >= session.updatedAt) {
    session.updatedAt = time
    session.updatedBy = position
  }
  session.timed = true
}

export function mayEntitle({ titleSource }: SessionRow, source: TitleSource): boolean {
  return titleSource === null || TITLE_SOURCES.indexOf(source) >= TITLE_SOURCES.indexOf(titleSource)
}

export function entitle(session: SessionRow, title: string, source: TitleSource): void {
  if (!mayEntitle(session, source)) return
  session.title = title
  session.titleSource = source
}

function shorten(text: string, length: number): string {
  return text.length <= length ? text : `${text.slice(0, length - 1).replace(/[\ud800-\udbff]$/, '')}…`
}

export function adoptFormat(session: SessionRow, format: string): void {
  if (session.format === 'native' && session.lastOrdinal === 0 && session.status !== 'forking') session.format = format
}

export function adoptParent(session: SessionRow, parent: Parent | undefined): void {
  if (!parent || session.parentId !== null || parent.id === session.sessionId) return
  session.parentId = parent.id
  session.relation = parent.relation
}
