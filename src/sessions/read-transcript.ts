import type { Selection } from '../../projections/transcript.js'
import { checkOptions, is } from '../model/check.js'
import { invalidInput } from '../model/journal-error.js'
import type { Message } from '../model/message.js'
import { keysForId } from '../model/message-key.js'
import { Cursor, ORDER_RULE, type Order, PAGE_RULES, type Page, type PageOptions } from '../model/page.js'
import type { Database } from '../model/projection.js'
import { allMessages } from './read-messages.js'

export interface MessageOptions {
  order?: Order
  includeRewound?: boolean
  /** Only the messages with these ids, 1,000 at most. */
  ids?: string[]
}

/** With no `limit`, the whole transcript comes in one page. */
export interface TranscriptOptions extends MessageOptions, PageOptions {}

export const MESSAGE_RULES = { order: ORDER_RULE, includeRewound: is.boolean, ids: is.texts }

const cursors = new Cursor<[ordinal: number]>('messages', 'number')

export function selectionOf({ order, includeRewound, ids }: MessageOptions): Selection {
  if (ids && ids.length > 1000) throw invalidInput('ids must have 1,000 entries at most. Ask in several calls.')
  const states = ['active', 'compacted', 'dropped', ...(includeRewound ? (['rewound'] as const) : [])] as const
  return { kinds: ['message'], states, order, keys: ids?.flatMap(keysForId) }
}

export async function readTranscript(
  db: Database,
  sessionId: string,
  options: TranscriptOptions,
): Promise<Page<Message>> {
  checkOptions(options, { ...MESSAGE_RULES, ...PAGE_RULES })
  const { limit = Number.POSITIVE_INFINITY, cursor } = options
  const selection = { ...selectionOf(options), after: cursors.read(cursor)?.[0] }
  const found = await allMessages(db, sessionId, selection, limit + 1)
  const page = cursors.page(found, limit, ({ pointer }) => [pointer.ordinal])
  return { ...page, items: page.items.map(({ message }) => message) }
}
