import { type SelectQueryBuilder, sql } from 'kysely'
import type { RecordAddress } from '../src/model/event.js'
import type { MessagePointer, MessageState } from '../src/model/message.js'
import type { Order } from '../src/model/page.js'
import { preparedQuery } from '../src/model/prepared-query.js'
import {
  type Database,
  decodeRow,
  type Row,
  STORED_NAMES,
  type Stored,
  type Table,
  type Tables,
} from '../src/model/projection.js'

/** One row for each message, under its identity. It points into the log, since copying payloads doubles the file. */
export interface TranscriptRow extends Row, MessagePointer {
  /** The source that holds it, and the line where that first has it. */
  source: number | null
  line: number | null
  /** The line of the current revision. */
  lastLine: number | null
  /** The other revisions that files still have, oldest first: on earlier lines, or in other copies. */
  otherRevisions: Revision[] | null
  /** The line that compacted or rewound it. For an appended prompt that left its branch, minus that one's ordinal. */
  hiddenAtLine: number | null
  /** When the log first had it, if it may go to a sink. */
  firstSeenAt: number | null
  /** A caller gave it as a compaction's summary. */
  isSummary: boolean | null
  /** Of a rewound row. One that an agent's record took back gets it only when a caller edits the history. */
  departure: Departure | null
}

/** How a rewound row stood in the history when it left. */
export interface Departure {
  /** The ordinal of the row before it, or 0. */
  follows: number
  /** That row stayed, or has stood in the history since. */
  startsBranch?: true
  /** Unless it was active. */
  state?: MessageState
  hiddenAtLine?: number
  /** It stood for compacted messages. */
  hidEarlier?: true
  firstSeenAt?: number
}

/** One version of a message, and where it is. */
export interface Revision
  extends Pick<
    TranscriptRow,
    'kind' | 'position' | 'entry' | 'item' | 'fragments' | 'bytes' | 'source' | 'line' | 'lastLine'
  > {
  /** What had compacted the message by the time that it was written again. */
  compaction?: { hiddenAtLine: number; hiddenBy: number | null }
}

declare module '../src/model/projection.js' {
  interface Tables {
    transcript: Stored<TranscriptRow>
  }
}

export const transcript: Table<TranscriptRow> = {
  name: 'transcript',
  columns: {
    ordinal: 'real',
    kind: 'text',
    state: 'text',
    position: 'integer',
    entry: 'integer',
    item: 'integer',
    fragments: 'json',
    bytes: 'integer',
    source: 'integer',
    line: 'integer',
    lastLine: 'integer',
    otherRevisions: 'json',
    hiddenAtLine: 'integer',
    hiddenBy: 'real',
    predecessors: 'integer',
    firstSeenAt: 'integer',
    isSummary: 'boolean',
    departure: 'json',
  },
  storedAs: { firstSeenAt: STORED_NAMES.firstSeenAt, otherRevisions: STORED_NAMES.otherRevisions },
  clusterBy: 'ordinal',
}

const POINTER_COLUMNS = [
  'key',
  'predecessors',
  'ordinal',
  'kind',
  'state',
  'position',
  'entry',
  'item',
  'fragments',
  'bytes',
  'hiddenBy',
] as const

export interface Selection {
  kinds: readonly TranscriptRow['kind'][]
  states: readonly MessageState[]
  order?: Order
  /** Only the messages with these keys, and those that had them before. */
  keys?: readonly string[]
  /** An ordinal, in the direction of `order`. */
  after?: number
  /** The highest ordinal to take. */
  upTo?: number
}

/** A pointer whose line is not needed. */
export type RecordPointer = [position: number, entry: number, ...unknown[]]

/** Where a message's record is, or each of its fragments. */
export function recordPointersOf({ fragments, position, entry }: MessagePointer): RecordPointer[] {
  return fragments ?? [[position, entry]]
}

/** Where a message's current record is. */
export function placeOfMessage({ position, entry, item }: Revision): RecordAddress {
  return item === null ? [position, entry] : [position, entry, item]
}

/** Where each of its revisions and fragments is. */
export function recordsOf(row: TranscriptRow): RecordAddress[] {
  return [row, ...(row.otherRevisions ?? [])].flatMap(
    (revision) =>
      revision.fragments?.map(([position, entry]): RecordAddress => [position, entry]) ?? [placeOfMessage(revision)],
  )
}

export function messageCountOf({ kind, state }: TranscriptRow): number {
  return kind === 'message' && state !== 'rewound' ? 1 : 0
}

/** The key that a rewound or compacted message moves to when another takes its identity. */
export function retiredKey({ key, predecessors }: Pick<TranscriptRow, 'key' | 'predecessors'>): string {
  return `r${predecessors}:${key}`
}

/** The keys of the messages that had a row's identity before it. */
export function predecessorKeys({ key, predecessors }: Pick<TranscriptRow, 'key' | 'predecessors'>): string[] {
  return Array.from({ length: predecessors }, (_, earlier) => retiredKey({ key, predecessors: earlier }))
}

/** The key that a row has, or had before it was retired. */
export function identityOf(key: string): string {
  return key.replace(/^r\d+:/, '')
}

/** How many of a selection's messages lie between two ordinals. */
export function countBetween(
  db: Database,
  sessionId: string,
  selection: Selection,
  [after, before]: [number, number],
): Promise<number> {
  const between = selected(db, sessionId, selection).where('ordinal', '>', after).where('ordinal', '<', before)
  return count(between)
}

type TranscriptQuery = SelectQueryBuilder<Tables, 'transcript', object>

function selected(db: Database, sessionId: string, { kinds, states }: Selection): TranscriptQuery {
  return db
    .selectFrom('transcript')
    .where('sessionId', '=', sessionId)
    .where('ordinal', 'is not', null)
    .where('kind', 'in', kinds)
    .where('state', 'in', states)
}

export async function listPointers(
  db: Database,
  sessionId: string,
  { kinds, states, order = 'asc', keys, after, upTo }: Selection,
  limit: number,
): Promise<MessagePointer[]> {
  if (keys?.length === 0) return []
  let query = selected(db, sessionId, { kinds, states }).select(POINTER_COLUMNS)
  if (keys) query = query.where('key', 'in', await withRetired(db, sessionId, keys))
  if (after !== undefined) query = query.where('ordinal', order === 'asc' ? '>' : '<', after)
  if (upTo !== undefined) query = query.where('ordinal', '<=', upTo)
  return (await query.orderBy('ordinal', order).limit(limit).execute()).map(toPointer)
}

function toPointer(row: Stored<MessagePointer>): MessagePointer {
  return Object.assign(row, { fragments: row.fragments && JSON.parse(row.fragments) })
}

/** What the model sees. */
export const ACTIVE: Selection = { kinds: ['message', 'context'], states: ['active'] }
/** The most new messages that a cached context is extended by. */
const MOST_ADDED = 32

const activeAfter = preparedQuery((db, sessionId: string, after: number) =>
  selected(db, sessionId, ACTIVE)
    .select(POINTER_COLUMNS)
    .where('ordinal', '>', after)
    .orderBy('ordinal')
    .limit(MOST_ADDED),
)

/** The first few active messages after an ordinal. */
export async function nextActivePointers(db: Database, sessionId: string, after: number): Promise<MessagePointer[]> {
  return (await activeAfter(db, sessionId, after)).map(toPointer)
}

/** Text that says which records some messages are, in their order. */
export function outlineOf(pointers: readonly MessagePointer[]): string {
  const lineOf = ({ position, entry, item, fragments, key }: MessagePointer): string =>
    `${position} ${entry} ${item ?? ''} ${fragments ? JSON.stringify(fragments) : ''} ${key}\n`
  return pointers.map(lineOf).join('')
}

const activeOutlines = preparedQuery((db, sessionId: string) => {
  const line = sql<string>`concat("position", ' ', entry, ' ', item, ' ', fragments, ' ', key, '\n')`
  const lines = selected(db, sessionId, ACTIVE).select(line.as('line')).orderBy('ordinal')
  return db.selectFrom(lines.as('lines')).select(sql<string | null>`string_agg(line, '')`.as('outline'))
})

/** The same for all the active messages. The database makes it in a quarter of the time that it takes to list the rows. */
export async function activeOutline(db: Database, sessionId: string): Promise<string | null | undefined> {
  return (await activeOutlines(db, sessionId))[0]?.outline
}

async function withRetired(db: Database, sessionId: string, keys: readonly string[]): Promise<string[]> {
  const rows = await db
    .selectFrom('transcript')
    .selectAll()
    .where('sessionId', '=', sessionId)
    .where('key', 'in', keys)
    .execute()
  const retired = rows.flatMap(predecessorKeys)
  return [...keys, ...retired]
}

const ENTRIES_PER_EVENT = 2 ** 16

/** Orders messages by when the log first had them. Unlike an ordinal, it never changes. */
export function firstSeenAtOf([position, entry]: readonly [number, number, ...unknown[]]): number {
  return position * ENTRIES_PER_EVENT + Math.min(entry, ENTRIES_PER_EVENT - 1)
}

function sendable(db: Database, sessionId: string, after: number): TranscriptQuery {
  return db.selectFrom('transcript').where('sessionId', '=', sessionId).where(STORED_NAMES.firstSeenAt, '>', after)
}

export async function sendableAfter(
  db: Database,
  sessionId: string,
  after: number,
  upTo: number,
  limit: number,
): Promise<TranscriptRow[]> {
  const rows = await sendable(db, sessionId, after)
    .where(STORED_NAMES.firstSeenAt, '<=', upTo)
    .selectAll()
    .orderBy(STORED_NAMES.firstSeenAt)
    .limit(limit)
    .execute()
  return rows.map((row) => decodeRow(transcript, row))
}

export function countSendableAfter(db: Database, sessionId: string, after: number): Promise<number> {
  return count(sendable(db, sessionId, after))
}

async function count(query: TranscriptQuery): Promise<number> {
  return Number((await query.select((eb) => eb.fn.countAll().as('count')).executeTakeFirstOrThrow()).count)
}
