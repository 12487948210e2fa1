import type { SelectQueryBuilder } from 'kysely'
import type { MessageState } from '../src/model/message.js'
import type { Order } from '../src/model/page.js'
import type { AnySchema, Database } from '../src/model/projection.js'
import type { Row, Table } from '../src/model/table.js'

/** A record in the log: its event's position, its index in the slice, and its line in its file. */
export type Pointer = [position: number, entry: number, line: number]

/** One row for each message, under its identity. It points into the log, since copying payloads doubles the file. */
export interface TranscriptRow extends Row {
  /** Its place in the session. Whole, except for a summary that was put between two messages. */
  ordinal: number
  /** Only the model sees a `context` message. An `anchor` is a record that has an id, but is no message. */
  kind: 'message' | 'context' | 'anchor'
  state: MessageState
  /** The current revision, or the last fragment. */
  position: number
  entry: number
  /** Which message of its record's compaction it is. */
  item: number | null
  /** All the fragments, when there are several. */
  fragments: Pointer[] | null
  /** The size of the slices that it points into. */
  bytes: number
  /** The source that holds it, and the line where that first has it. */
  source: number | null
  line: number | null
  /** The line of the current revision. */
  lastLine: number | null
  /** The other revisions that files still have, oldest first: on earlier lines, or in other copies. */
  spares: Revision[] | null
  /** The line that compacted or rewound it, and the ordinal of the summary that stands for it. */
  hiddenAtLine: number | null
  hiddenBy: number | null
  /** How many other messages had its identity before it. */
  predecessors: number
  /** When the log first had it, if it may go to a sink. */
  born: number | null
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
    spares: 'json',
    hiddenAtLine: 'integer',
    hiddenBy: 'real',
    predecessors: 'integer',
    born: 'integer',
  },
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

export type MessagePointer = Pick<TranscriptRow, (typeof POINTER_COLUMNS)[number]>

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
export type RecordPlace = [position: number, entry: number, ...unknown[]]

/** Where a message's record is, or each of its fragments. */
export function placesOf({ fragments, position, entry }: MessagePointer): RecordPlace[] {
  return fragments ?? [[position, entry]]
}

/** What a row adds to its session's message count. */
export function counts({ kind, state }: TranscriptRow): number {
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
export async function countBetween(
  db: Database,
  sessionId: string,
  selection: Selection,
  [after, before]: [number, number],
): Promise<number> {
  const between = selected(db, sessionId, selection).where('ordinal', '>', after).where('ordinal', '<', before)
  return Number((await between.select(db.fn.countAll().as('count')).executeTakeFirstOrThrow()).count)
}

function selected(
  db: Database,
  sessionId: string,
  { kinds, states }: Selection,
): SelectQueryBuilder<AnySchema, 'transcript', object> {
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
  const rows = await query.orderBy('ordinal', order).limit(limit).execute()
  for (const row of rows) row.fragments &&= JSON.parse(row.fragments)
  return rows
}

async function withRetired(db: Database, sessionId: string, keys: readonly string[]): Promise<string[]> {
  const rows = await db
    .selectFrom('transcript')
    .selectAll()
    .where('sessionId', '=', sessionId)
    .where('key', 'in', keys)
    .execute()
  const retired = (rows as TranscriptRow[]).flatMap(predecessorKeys)
  return [...keys, ...retired]
}
