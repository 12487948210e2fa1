import { FORMAT_VERSION } from '../../migrations/migrations.js'
import { core } from '../../projections/core.js'
import { getSession, type SessionRow } from '../../projections/sessions.js'
import type { EventRow, StreamHead, Transaction } from '../engines/engine.js'
import { type Draft, type LogEvent, parentNamedBy } from '../model/event.js'
import { eventDigest, newId, sessionStream } from '../model/ids.js'
import type { PackedPayload } from '../model/payload.js'
import type { Database } from '../model/projection.js'
import type { Entry, Formats } from '../model/reading.js'
import { entriesAt, scanDecoded } from './event-queries.js'
import { rowHash } from './event-row.js'
import { storeMedia } from './media.js'
import { checkAtHead, markAt, markKey, marks, type Versions } from './projection-mark.js'
import { RowCache } from './row-cache.js'

/** A request to write. It is validated and serialised already, and `decide` may run more than once. */
export interface Command<Result = unknown> {
  /** About how much it will write. */
  bytes: number
  /** `decide` may be tried on guessed rows and a slightly early time: it changes nothing but the commit, and relies on no hold. */
  mayGuess?: boolean
  /** It shares its commit with no other command, so the database has every event before its own. */
  isAlone?: boolean
  /** Names the streams and rows that `decide` will read, so that a whole batch loads at once. */
  want?(commit: Commit): void
  /** Refuses by throwing, or emits events. */
  decide(commit: Commit): Promise<Result>
}

export interface CommitSettings {
  journalId: string
  formats: Formats
  /** What the core projection's watermark must say. */
  versions: Versions
}

/** One transaction on the log: load, decide, fold, write. Each command sees the events of those before it. */
export class Commit {
  readonly rows: RowCache
  readonly formats: Formats
  readonly journalId: string
  /** In a tenant's command, that tenant. */
  declare readonly tenant?: string
  /** The database's time. */
  now = 0
  readonly #transaction: Transaction
  readonly #versions: Versions
  readonly #heads = new Map<string, StreamHead | undefined>()
  readonly #emitted: { event: LogEvent; payload: PackedPayload }[] = []
  readonly #slices = new Map<number, Entry[]>()
  #start = 0

  constructor(transaction: Transaction, { journalId, formats, versions }: CommitSettings) {
    this.#versions = versions
    this.formats = formats
    this.#transaction = transaction
    this.journalId = journalId
    this.rows = new RowCache(transaction)
  }

  /** Sees what earlier commits wrote. */
  get db(): Database {
    return this.#transaction.db
  }

  get eventCount(): number {
    return this.#emitted.length
  }

  get nextPosition(): number {
    return this.#start + this.#emitted.length
  }

  get events(): LogEvent[] {
    return this.#emitted.map(({ event }) => event)
  }

  wantStream(stream: string): void {
    if (!this.#heads.has(stream)) this.#heads.set(stream, undefined)
  }

  async load(): Promise<void> {
    this.rows.want(marks, '', markKey('projection', core))
    const [head] = await Promise.all([this.#transaction.head(), this.#loadHeads(), this.rows.load()])
    checkAtHead(await this.rows.get(marks, '', markKey('projection', core)), core, this.#versions, head.position)
    this.#start = head.position + 1
    this.now = head.now
  }

  async sequenceOf(stream: string): Promise<number> {
    return (this.#heads.get(stream) ?? (await this.#loadHead(stream))).sequence
  }

  /** The hash of the stream's last event before this commit. */
  async lastHashOf(stream: string): Promise<string | null> {
    return (this.#heads.get(stream) ?? (await this.#loadHead(stream))).hash
  }

  /** Appends an event, and folds it. */
  async emit(draft: Draft): Promise<LogEvent> {
    const { stream, sessionId, type, storedType, slice, header, body, decoded } = draft
    let { meta, payload, carried } = draft
    if (sessionId !== undefined && !meta?.origin) {
      const session = await getSession(this.rows, sessionId)
      const tenant = session && type !== 'session.fork_started' ? session.tenant : await this.#firstTenantOf(draft)
      if (tenant) meta = { tenant, ...meta }
      if (session?.heads?.length && stream === sessionStream(sessionId)) meta = { ...meta, after: session.heads }
    }
    const position = this.nextPosition
    if ('spans' in payload) {
      const { db, rows } = this
      const stored = await storeMedia(payload, { db, rows, start: this.#start, position, sessionId })
      meta = { ...meta, mediaBytes: stored.mediaBytes }
      ;({ payload, carried } = stored)
    }
    const head = this.#heads.get(stream) ?? (await this.#loadHead(stream))
    const sequence = ++head.sequence
    // Field by field, so that events of all types share one hidden class.
    const event = {
      position,
      stream,
      sessionId,
      sequence,
      type,
      storedType,
      slice,
      digest: eventDigest(stream, sequence, storedType ?? type, header, payload.canonicalHash),
      recordedAt: draft.recordedAt ?? this.now,
      size: payload.size + (meta?.mediaBytes ?? 0),
      header,
      meta,
      carried,
      body,
      decoded,
    } as LogEvent
    if (draft.history) event.history = draft.history
    this.#emitted.push({ event, payload })
    if (decoded) this.#slices.set(event.position, decoded.entries)
    await core.fold(this.rows, event, this.formats)
    return event
  }

  /** The records of slices, of this commit or an earlier one. */
  async entriesAt(positions: readonly number[]): Promise<ReadonlyMap<number, Entry[]>> {
    const absent = [...new Set(positions)].filter((position) => !this.#slices.has(position))
    for (let first = 0; first < absent.length; first += 1000) {
      const slices = await entriesAt(this, absent.slice(first, first + 1000))
      for (const [position, entries] of slices) this.#slices.set(position, entries)
    }
    return this.#slices
  }

  /** A stream's events after a position, those of this commit included. */
  async *eventsAfter(stream: string, after: number): AsyncGenerator<LogEvent> {
    yield* scanDecoded(this, { stream, after })
    for (const { event } of this.#emitted) if (event.stream === stream && event.position > after) yield event
  }

  /** Chains and writes the events, with the rows that they changed. */
  save(): void {
    if (this.#emitted.length > 0) {
      const commitId = newId()
      const end = this.#start + this.#emitted.length - 1
      this.#transaction.insertEvents(
        this.#emitted.map(({ event, payload }) => this.#chain(event, payload, commitId, end)),
      )
      this.rows.put(marks, markAt('projection', core, end, this.#versions))
    }
    this.rows.save()
  }

  /** A session keeps the tenant of its first event, which is that of its parent. A fork that begins again is new. */
  async #firstTenantOf(draft: Draft): Promise<SessionRow['tenant'] | undefined> {
    const parent = parentNamedBy(draft)
    return parent && (await getSession(this.rows, parent.id))?.tenant
  }

  #chain(event: LogEvent, payload: PackedPayload, commitId: string, commitEnd: number): EventRow {
    const head = this.#heads.get(event.stream) as StreamHead
    const owner = event.sessionId === undefined ? null : sessionStream(event.sessionId)
    const row: EventRow = {
      position: event.position,
      version: FORMAT_VERSION,
      journalId: this.journalId,
      commitId,
      commitStart: this.#start,
      commitEnd,
      stream: event.stream,
      sequence: event.sequence,
      owner: owner === event.stream ? null : owner,
      type: event.storedType ?? event.type,
      slice: event.slice ?? null,
      digest: event.digest,
      recordedAt: event.recordedAt,
      header: event.header ? JSON.stringify(event.header) : null,
      meta: event.meta ? JSON.stringify(event.meta) : null,
      size: payload.size,
      payloadHash: payload.hash,
      previousHash: head.hash,
      hash: payload.hash,
      codec: payload.codec,
      payload: payload.stored,
    }
    row.hash = rowHash(row)
    head.hash = row.hash
    event.hash = row.hash
    return row
  }

  async #loadHead(stream: string): Promise<StreamHead> {
    this.wantStream(stream)
    await this.#loadHeads()
    return this.#heads.get(stream) as StreamHead
  }

  async #loadHeads(): Promise<void> {
    const streams = [...this.#heads.keys()].filter((stream) => !this.#heads.get(stream))
    if (streams.length === 0) return
    for (const stream of streams) this.#heads.set(stream, { stream, sequence: 0, hash: null })
    for (const head of await this.#transaction.streamHeads(streams)) this.#heads.set(head.stream, head)
  }
}
