import { z } from 'zod'
import type { Log } from '../log/log.js'
import { ensure } from '../model/ensure.js'
import { findMatch, parseQuery, type Query, snippetOf } from '../model/text/query.js'
import { allMessages } from '../sessions/read-messages.js'
import { selectionOf } from '../sessions/read-transcript.js'
import type { SearchHit } from '../sessions/search/hit-reader.js'
import { searchHits } from '../sessions/search/search.js'
import { argumentsOf, CURSOR, FILTERS, Filters, TEXT } from './filters.js'
import { MaskedMessage } from './masked-message.js'
import { briefly, type MaskedSession, maskSession, timeOf } from './masked-session.js'
import { goOnWith, Reply } from './reply.js'
import { Visibility } from './visibility.js'

export const SEARCH_ARGUMENTS = argumentsOf({
  query: TEXT.describe('Whole words, which one message must all have. Quote a phrase. No operators or wildcards'),
  ...FILTERS,
  id: TEXT.optional().describe('Only this session'),
  limit: z.int().min(1).max(1000).optional().describe('10 by default'),
  cursor: CURSOR,
})

/** In characters, how much a hit's `offset` leaves before the match. */
const LEAD_LENGTH = 500

/** The index has the secrets' words, so it only proposes. Each hit, and whether there is more, goes by masked text. */
export async function searchSessions(log: Log, args: z.infer<typeof SEARCH_ARGUMENTS>): Promise<string> {
  const { limit = 10, cursor } = args
  const filters = new Filters(args)
  const visibility = new Visibility(log)
  const sessionId = args.id && (await visibility.resolve(args.id)).sessionId
  const query = parseQuery(args.query)
  const sessions = new Map<string, Promise<MaskedSession>>()
  const reply = new Reply()
  let left = limit
  let last: string | undefined
  for await (const found of searchHits(log, args.query, { ...filters.stored, sessionId, limit, cursor })) {
    const { hit } = found
    const row = filters.overlaps(Date.parse(hit.timestamp)) && (await visibility.find(hit.sessionId))
    const session = row && (await ensure(sessions, row.sessionId, () => maskSession(row)))
    if (!session || !filters.hasProject(session)) continue
    const place = hit.messageId === undefined ? inTitle(query, session) : await inMessage(log, query, hit)
    if (!place) continue
    const record = { ...briefly(session), time: timeOf(hit.timestamp), ...place }
    if ((left-- === 0 || !reply.add(record)) && last) return reply.end(goOnWith({ cursor: last }))
    last = found.cursor
  }
  return reply.end(last ? 'No more hits.' : 'Nothing was found. Try fewer or other words, or list_sessions.')
}

function inTitle(query: Query, { title = '' }: MaskedSession): object | undefined {
  const match = findMatch(query, title)
  return match && { snippet: snippetOf(title, match) }
}

async function inMessage(
  log: Log,
  query: Query,
  { sessionId, messageId = '' }: SearchHit,
): Promise<object | undefined> {
  for (const { message, pointer } of await allMessages(log, sessionId, selectionOf({ ids: [messageId] }))) {
    const masked = await MaskedMessage.of(message)
    const text = masked.searchable()
    const match = findMatch(query, text)
    if (!match) continue
    const start = findMatch(query, masked.whole())?.start ?? 0
    const offset = start > 2 * LEAD_LENGTH ? start - LEAD_LENGTH : undefined
    return { message: pointer.ordinal, offset, role: message.role, snippet: snippetOf(text, match) }
  }
  return undefined
}
