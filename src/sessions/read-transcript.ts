import { findSession } from '../../projections/session-queries.js'
import type { Selection } from '../../projections/transcript.js'
import { type LogReader, scanDecoded } from '../log/event-queries.js'
import type { Log } from '../log/log.js'
import { checkOptions, is } from '../model/check.js'
import { copyOf } from '../model/copy-of.js'
import { sessionStream } from '../model/ids.js'
import { invalidInput } from '../model/journal-error.js'
import type { Message } from '../model/message.js'
import { keysForId } from '../model/message-key.js'
import { Cursor, ORDER_RULE, type Order, PAGE_RULES, type Page, type PageOptions, take } from '../model/page.js'
import { branchThrough, isNamedBy, resolveDistinct } from './branches.js'
import { allMessages, type Resolved } from './read-messages.js'

export interface MessageOptions {
  order?: Order
  includeRewound?: boolean
  /** Only the messages with these ids, 1,000 at most. */
  ids?: string[]
}

/** With no `limit`, the whole transcript comes in one page. */
export interface TranscriptOptions extends MessageOptions, PageOptions {
  /** A message's id. Reads the transcript that `switchTo` would make of it, with each message in its present state. */
  branch?: string
}

export const MESSAGE_RULES = { order: ORDER_RULE, includeRewound: is.boolean, ids: is.texts }

export const messageCursors = new Cursor<[ordinal: number]>('messages', 'number')

export function selectionOf({ order, includeRewound, ids }: MessageOptions): Selection {
  if (ids && ids.length > 1000) throw invalidInput('ids must have 1,000 entries at most. Ask in several calls.')
  const states = ['active', 'compacted', 'dropped', ...(includeRewound ? (['rewound'] as const) : [])] as const
  return { kinds: ['message'], states, order, keys: ids?.flatMap(keysForId) }
}

export async function readTranscript(log: Log, sessionId: string, options: TranscriptOptions): Promise<Page<Message>> {
  checkOptions(options, { ...MESSAGE_RULES, ...PAGE_RULES, branch: is.text })
  const { limit = Number.POSITIVE_INFINITY, cursor, branch } = options
  const selection = { ...selectionOf(options), after: messageCursors.read(cursor)?.[0] }
  const isWhole = options.limit === undefined && !options.ids && branch === undefined
  const reader = isWhole ? await log.slices.readerIfReadBefore(sessionId) : log
  const found = await (branch === undefined
    ? allMessages(reader, sessionId, selection, limit + 1)
    : readBranch(log, sessionId, branch, { ...selection, ids: options.ids }, limit + 1))
  const page = messageCursors.page(found, limit, ({ pointer }) => [pointer.ordinal])
  const items = page.items.map(({ message }) => message)
  return { ...page, items: reader === log ? items : copyOf(items) }
}

async function readBranch(
  log: LogReader,
  sessionId: string,
  messageId: string,
  { order, after, ids }: Selection & Pick<MessageOptions, 'ids'>,
  limit: number,
): Promise<Resolved[]> {
  const rows = await branchThrough(log, sessionId, messageId)
  if (order === 'desc') rows.reverse()
  const selected = rows
    .filter(({ ordinal }) => after === undefined || (order === 'desc' ? ordinal < after : ordinal > after))
    .filter(ids ? isNamedBy(ids) : () => true)
  return resolveDistinct(log, sessionId, selected.slice(0, limit))
}

type RecordCursor = [position: number, entry: number]

const recordCursors = new Cursor<RecordCursor>('records', 'number', 'number')

export async function readRecords(log: LogReader, sessionId: string, options: PageOptions): Promise<Page<unknown>> {
  checkOptions(options, PAGE_RULES)
  const { limit = Number.POSITIVE_INFINITY, cursor } = options
  const session = await findSession(log.db, sessionId)
  if (!session) return { items: [] }
  const found = await take(recordsAfter(log, sessionId, recordCursors.read(cursor) ?? [session.origin, -1]), limit + 1)
  const page = recordCursors.page(found, limit, ({ place }) => place)
  return { ...page, items: page.items.map(({ record }) => record) }
}

async function* recordsAfter(
  log: LogReader,
  sessionId: string,
  [position, entry]: RecordCursor,
): AsyncGenerator<{ place: RecordCursor; record: unknown }> {
  const slices = scanDecoded(log, { stream: sessionStream(sessionId), type: 'messages.appended', after: position - 1 })
  for await (const event of slices) {
    for (const [index, { record }] of event.decoded?.entries.entries() ?? []) {
      if (event.position > position || index > entry) yield { place: [event.position, index], record }
    }
  }
}
