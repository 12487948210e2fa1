import { setImmediate as yieldToEventLoop } from 'node:timers/promises'
import { BOILERPLATE_GRADE, searchableSpeech, TITLE_GRADE, TITLE_TERM } from '../../../projections/search.js'
import { findSession } from '../../../projections/session-queries.js'
import type { SessionRow } from '../../../projections/sessions.js'
import { predecessorKeys, type RecordPointer, recordPointersOf, transcript } from '../../../projections/transcript.js'
import { entriesAt } from '../../log/event-queries.js'
import { hasBoilerplate } from '../../model/boilerplate.js'
import { ensure } from '../../model/ensure.js'
import { defined } from '../../model/json.js'
import type { Role } from '../../model/message.js'
import { messageId } from '../../model/message-key.js'
import { take } from '../../model/page.js'
import { decodeRow } from '../../model/projection.js'
import type { Entry } from '../../model/reading.js'
import { findMatch, type Query, snippetOf } from '../../model/text/query.js'
import { searchableText } from '../../model/text/terms.js'
import { bestFirst, type Candidate, candidates, type Scope } from './candidates.js'

export interface SearchHit {
  sessionId: string
  /** Absent, with `role`, when it is the session's title that matches. */
  messageId?: string
  role?: Role
  /** About 200 characters around the match, as plain text on one line. */
  snippet: string
  format: string
  title?: string
  cwd?: string
  /** The message's own time, or else its session's `updatedAt`. */
  timestamp: string
}

type Match = Pick<SearchHit, 'messageId' | 'role' | 'snippet'> & { timestamp?: string }

/** Checks candidates against the journal as it is now: the index knows no phrases, and keeps what was rewound or revised. */
export class HitReader {
  readonly #scope: Scope
  readonly #query: Query
  readonly #sessions = new Map<string, Promise<SessionRow | undefined>>()
  readonly #titles = new Map<string, Promise<Candidate[]>>()
  #slice: ReadonlyMap<number, Entry[]> = new Map()

  constructor(scope: Scope, query: Query) {
    this.#scope = scope
    this.#query = query
  }

  /** Those that are hits, best first. They are read in the log's order, so that each slice is inflated once. */
  async readAll(batch: Candidate[]): Promise<[Candidate, SearchHit][]> {
    const hits = new Map<Candidate, SearchHit>()
    for (const candidate of batch.toSorted((a, b) => a.position - b.position)) {
      if (!this.#slice.has(candidate.position)) await yieldToEventLoop()
      const hit = await this.#read(candidate)
      if (hit) hits.set(candidate, hit)
    }
    return [...hits].sort(([a], [b]) => bestFirst(a, b))
  }

  async #read(candidate: Candidate): Promise<SearchHit | undefined> {
    const { sessionId, grade } = candidate
    const session = await ensure(this.#sessions, sessionId, () => findSession(this.#scope.log.db, sessionId))
    if (!session) return undefined
    const match = await (grade === TITLE_GRADE ? this.#inTitle(candidate, session) : this.#inMessage(candidate))
    if (!match) return undefined
    const timestamp = match.timestamp ?? new Date(session.updatedAt).toISOString()
    return defined({
      sessionId,
      ...match,
      format: session.format,
      title: session.title ?? undefined,
      cwd: session.cwd ?? undefined,
      timestamp,
    })
  }

  /** Agents write a title again and again. The newest that has the terms stands for the current one. */
  async #inTitle({ sessionId, position, entry }: Candidate, session: SessionRow): Promise<Match | undefined> {
    // A title that was taken from the first prompt would repeat that message's hit.
    if (session.titleSource === 'prompt') return undefined
    const snippet = this.#snippet(session.title ?? '')
    if (snippet === undefined) return undefined
    const [newest] = await ensure(this.#titles, sessionId, () => {
      const terms = [TITLE_TERM, ...this.#query.terms]
      return take(candidates({ ...this.#scope, sessionId }, terms, { oldest: 1, newest: this.#scope.head }), 1)
    })
    return newest?.position === position && newest.entry === entry ? { snippet } : undefined
  }

  /** A message in fragments is found by the last one that matches. */
  async #inMessage({ sessionId, position, entry: index, grade }: Candidate): Promise<Match | undefined> {
    const entry = await this.#entryAt(position, index)
    const match = this.#inEntry(entry)
    if (!match || !entry?.key || match.inBoilerplate !== (grade === BOILERPLATE_GRADE)) return undefined
    const isOwn = (place: RecordPointer): boolean => place[0] === position && place[1] === index
    const places = (await this.#currentPlaces(sessionId, entry.key)).find((places) => places.some(isOwn))
    if (!places) return undefined
    const own = places.findIndex(isOwn)
    for (const [later, at] of places.slice(own + 1)) if (this.#inEntry(await this.#entryAt(later, at))) return undefined
    const { inBoilerplate, ...found } = match
    return found
  }

  #inEntry(entry: Entry | undefined): (Match & { inBoilerplate: boolean }) | undefined {
    if (!entry?.message) return undefined
    const { role, timestamp } = entry.message
    const spoken = this.#snippet(searchableSpeech(entry.message))
    const snippet = spoken ?? (hasBoilerplate(entry.message) ? this.#snippet(searchableText(entry.message)) : undefined)
    if (snippet === undefined) return undefined
    return { messageId: messageId(entry), role, snippet, timestamp, inBoilerplate: spoken === undefined }
  }

  #snippet(text: string): string | undefined {
    const span = findMatch(this.#query, text)
    return span && snippetOf(text, span)
  }

  async #entryAt(position: number, index: number): Promise<Entry | undefined> {
    if (!this.#slice.has(position)) this.#slice = await entriesAt(this.#scope.log, [position])
    return this.#slice.get(position)?.[index]
  }

  /** The records that the transcript shows for each message with an identity: a summary may have reused it. */
  async #currentPlaces(sessionId: string, key: string): Promise<RecordPointer[][]> {
    const query = this.#scope.log.db.selectFrom('transcript').selectAll().where('sessionId', '=', sessionId)
    const rows = await query.where('key', '=', key).execute()
    const retired = predecessorKeys({ key, predecessors: rows[0]?.predecessors ?? 0 })
    if (retired.length > 0) rows.push(...(await query.where('key', 'in', retired).execute()))
    return rows
      .map((stored) => decodeRow(transcript, stored))
      .filter(({ kind, state }) => kind === 'message' && state !== 'rewound')
      .map(recordPointersOf)
  }
}
