import { BOILERPLATE_GRADE, search } from '../../../projections/search.js'
import { lastPosition } from '../../log/event-queries.js'
import type { Log } from '../../log/log.js'
import { isUsable } from '../../log/projection-mark.js'
import { check, checkName, checkOptions, is } from '../../model/check.js'
import { Cursor, DEFAULT_PAGE_SIZE, PAGE_RULES, type Page, type PageOptions } from '../../model/page.js'
import { FILTER_RULES, type SessionFilters } from '../../model/session-info.js'
import { parseQuery, type Query } from '../../model/text/query.js'
import { withSessionIds } from '../list-sessions.js'
import { bestFirst, type Range, type Rank, rankWindow, type Scope } from './candidates.js'
import { HitReader, type SearchHit } from './hit-reader.js'

/** By default, active and archived sessions with their subagents. */
export interface SearchOptions extends SessionFilters, PageOptions {
  /** Only this session. */
  sessionId?: string
}

const LARGEST_BATCH = 1024

export async function searchPage(log: Log, text: string, options: SearchOptions): Promise<Page<SearchHit>> {
  const items: SearchHit[] = []
  let nextCursor: string | undefined
  for await (const { hit, cursor } of searchHits(log, text, options)) {
    if (items.length === (options.limit ?? DEFAULT_PAGE_SIZE)) return { items, nextCursor }
    items.push(hit)
    nextCursor = cursor
  }
  return { items }
}

/** Every hit, with the cursor that goes on after it. `limit` only says how many to read at a time. */
export async function* searchHits(
  log: Log,
  text: string,
  options: SearchOptions,
): AsyncGenerator<{ hit: SearchHit; cursor: string }> {
  check('The text to search for', text, is.string)
  checkOptions(options, { sessionId: is.text, ...FILTER_RULES, ...PAGE_RULES })
  const {
    sessionId,
    limit = DEFAULT_PAGE_SIZE,
    cursor,
    includeSubagents = true,
    tenant = log.tenant,
    ...given
  } = options
  if (sessionId !== undefined) checkName('sessionId', sessionId, log.limits)
  const after = readBookmark(cursor)
  const query = parseQuery(text)
  if (query.terms.length === 0) return

  const head = after?.head ?? (await lastPosition(log.db))
  const indexed = await indexedPosition(log)
  const { sessionIds, ...filters } = await withSessionIds(log, { ...given, includeSubagents, tenant })
  const scope = { log, filters, sessionId, sessionIds: sessionIds && new Set(sessionIds), head, indexed }
  for await (const { hit, bookmark } of allHits(scope, query, limit + 1, after))
    yield { hit, cursor: cursors.write(FIELDS.map((field) => bookmark[field])) }
}

/** Catches the index up where that is allowed, and says how far it is. */
async function indexedPosition(log: Log): Promise<number> {
  if (!log.readOnly) await log.followers.catchUp(search)
  const mark = await log.projector.markOf(search)
  return isUsable(mark, search) ? mark.position : 0
}

interface Found {
  hit: SearchHit
  bookmark: Bookmark
}

/** Agents repeat their boilerplate in every session, so it comes after all else, however old that is. */
async function* allHits(
  scope: Omit<Scope, 'inBoilerplate'>,
  query: Query,
  wanted: number,
  after?: Bookmark,
): AsyncGenerator<Found> {
  const isPastSpeech = after?.grade === BOILERPLATE_GRADE
  if (!isPastSpeech) yield* hits({ ...scope, inBoilerplate: false }, query, wanted, after)
  yield* hits({ ...scope, inBoilerplate: true }, query, wanted, isPastSpeech ? after : undefined)
}

/** Window after window, back to the start of the log. */
async function* hits(scope: Scope, query: Query, wanted: number, after?: Bookmark): AsyncGenerator<Found> {
  const reader = new HitReader(scope, query)
  let batch = wanted
  for (let newest = after?.newest ?? scope.head, last = after; newest >= 1; last = undefined) {
    const { ranked, oldest } = await rankWindow(scope, query.terms, newest, last?.oldest)
    const unread = ranked.filter((candidate) => !last || bestFirst(last, candidate) < 0)
    while (unread.length > 0) {
      const found = await reader.readAll(unread.splice(0, batch))
      for (const [candidate, hit] of found) yield { hit, bookmark: { ...candidate, oldest, newest, head: scope.head } }
      // Where most candidates fail, a larger batch inflates each slice fewer times.
      if (found.length < batch / 2) batch = Math.min(batch * 2, LARGEST_BATCH)
    }
    newest = oldest - 1
  }
}

/** Where a page ended: the head of the log at the first page, the last hit's window, and its rank there. */
export interface Bookmark extends Range, Rank {
  head: number
}

const FIELDS = ['head', 'oldest', 'newest', 'score', 'position', 'entry', 'grade'] as const
/** Beyond this a position has no row number. */
const POSITION_RULE = is.integer(0, 2 ** 40)

const cursors = new Cursor<number[]>('hits', ...FIELDS.map(() => 'number' as const))

function readBookmark(cursor: string | undefined): Bookmark | undefined {
  const numbers = cursors.read(cursor)
  if (!numbers) return undefined
  const bookmark = Object.fromEntries(FIELDS.map((field, at) => [field, numbers[at]])) as Record<keyof Bookmark, number>
  for (const field of ['head', 'oldest', 'newest'] as const)
    check("A cursor's position", bookmark[field], POSITION_RULE)
  return bookmark
}
