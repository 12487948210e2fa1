import { setImmediate as yieldToEventLoop } from 'node:timers/promises'
import { core } from '../../projections/core.js'
import { findWatermark, listWatermarks, watermarks } from '../../projections/watermarks.js'
import type { Engine, Transaction } from '../engines/engine.js'
import type { LogEvent } from '../model/event.js'
import { sessionOfStream } from '../model/ids.js'
import { type JournalError, throwIfAborted } from '../model/journal-error.js'
import type { WorkOptions } from '../model/progress.js'
import type { Database, Projection } from '../model/projection.js'
import type { CommitSettings } from './commit.js'
import { isErasedSince, type LogReader, lastPosition, readPage } from './event-queries.js'
import { decodeForFold, eventsAfter, foldInto, prepare, rowsAfter } from './fold-page.js'
import { awaitsRefold, pendingRefold, pinPlaces, type Refold, streamAfter } from './pending-refold.js'
import {
  checkNotBeyond,
  checkNotNewer,
  findMark,
  isOfFirstFormat,
  isUsable,
  type Mark,
  type MarkKind,
  markAt,
  markKey,
  marks,
  superseded,
  type Versions,
  versionsOf,
} from './projection-mark.js'
import { RecentEvents } from './recent-events.js'
import { RowCache } from './row-cache.js'
import { dropRetired, replaceWithEmpty, shadowOf, swapIn } from './shadow-tables.js'
import { yieldWhenDue } from './yield-when-due.js'

/** What a rebuild reads of the tables that it replaces. */
const FIRST_TABLES = ['sessions', 'transcript', 'watermarks']

/** Replays the tail behind a projection's watermark, in short commits that let other writers in between. */
export class Projector {
  readonly recent = new RecentEvents()
  readonly #engine: Engine
  readonly #settings: CommitSettings

  constructor(engine: Engine, settings: CommitSettings) {
    this.#engine = engine
    this.#settings = settings
  }

  /** The projection's watermark, if its tables are all there. The core of format 1 has fewer. */
  async markOf(projection: Projection, db: Database = this.#engine.reader): Promise<Mark | undefined> {
    const existing = await this.#engine.tableNames(db)
    const mark = existing.includes(marks.name) ? await this.checkedMark(db, projection) : undefined
    const needed =
      projection === core && isOfFirstFormat(mark) ? FIRST_TABLES : projection.tables.map(({ name }) => name)
    return needed.every((name) => existing.includes(name)) ? mark : undefined
  }

  /** A watermark beyond the log is the only trace of a lost end, so nothing may replace it. */
  async checkedMark(db: Database, projection: Projection): Promise<Mark | undefined> {
    const mark = await this.#findMark(db, 'projection', projection)
    checkNotBeyond(mark, await lastPosition(db))
    return mark
  }

  /** Makes, upgrades and feeds a projection, until it holds all that was committed before the call. */
  async catchUp(projection: Projection, options: WorkOptions = {}): Promise<void> {
    const mark = await this.markOf(projection)
    if (!mark) await this.#create(projection)
    else if (!isUsable(mark, projection)) await this.rebuild(projection, options)
    else if (mark.detail.version < this.#versionsOf(projection).version) await this.#noteReaders(projection)
    await this.#feed(projection, 'projection', options)
  }

  /** Fills shadow tables from the start of the log, or from where an interrupted rebuild got to, and swaps them in. */
  async rebuild(projection: Projection, options: WorkOptions = {}): Promise<void> {
    if (projection === core && (await this.markOf(core))) await this.#pinAllPlaces(options.signal)
    await this.#engine.write((transaction) => this.#beginRebuild(transaction, projection))
    do await this.#feed(projection, 'rebuild', options)
    while (!(await this.#engine.write((transaction) => this.#swap(transaction, projection))))
    await dropRetired(this.#engine, options.signal)
  }

  /** Says so if a newer program has the projection's tables, or those of its rebuild. */
  async superseded(projection: Projection, kind: MarkKind = 'projection'): Promise<JournalError | undefined> {
    return superseded(await findMark(this.#engine.reader, kind, projection), projection, this.#versionsOf(projection))
  }

  /** Forgets the watermarks of a newer version, so that a rebuild can replace its tables. */
  forgetNewer(projection: Projection): Promise<void> {
    return this.#engine.write(async (transaction) => {
      for (const kind of ['projection', 'rebuild'] as const) {
        const mark = await findMark(transaction.db, kind, projection)
        if (mark && superseded(mark, projection, this.#versionsOf(projection))) transaction.deleteRows(marks, [mark])
      }
    })
  }

  /** Call it before a session's rows are replaced with what a new reader makes of it. */
  pinPlaces(stream: string): Promise<void> {
    return pinPlaces(this.#engine, this.#settings, stream)
  }

  async #pinAllPlaces(signal: AbortSignal | undefined): Promise<void> {
    const db = this.#engine.reader
    const refold = await pendingRefold(this.#readerOf(db), core)
    if (!refold) return
    for (let stream = await streamAfter(db, ''); stream !== undefined; stream = await streamAfter(db, stream)) {
      throwIfAborted(signal)
      if (await awaitsRefold(db, refold, stream)) await this.pinPlaces(stream)
      await yieldWhenDue()
    }
  }

  /** From this commit on, programs with the older readers are refused. The refold itself is left to a boot. */
  #noteReaders(projection: Projection): Promise<void> {
    return this.#engine.write(async (transaction) => {
      const { db } = transaction
      const mark = await this.checkedMark(db, projection)
      const refold = await pendingRefold(this.#readerOf(db), projection)
      if (!mark || !refold) return
      transaction.putRows(watermarks(), [refold])
      this.#saveMark(transaction, 'projection', projection, mark.position)
      // Or a program with the older readers could still finish it, and swap in what they read.
      if (await findMark(db, 'rebuild', projection)) await this.#beginRebuild(transaction, projection)
    })
  }

  async #beginRebuild(transaction: Transaction, projection: Projection): Promise<void> {
    const begun = await this.#findMark(transaction.db, 'rebuild', projection)
    await this.checkedMark(transaction.db, projection)
    const existing = await this.#engine.tableNames(transaction.db)
    const whole = projection.tables.every((table) => existing.includes(shadowOf(table).name))
    if (whole && begun?.detail.version === this.#versionsOf(projection).version) return
    await replaceWithEmpty(this.#engine, transaction.db, projection.tables.map(shadowOf))
    this.#saveMark(transaction, 'rebuild', projection, 0)
  }

  #create(projection: Projection): Promise<void> {
    return this.#engine.write(async (transaction) => {
      if (await this.markOf(projection, transaction.db)) return
      const hasWatermarks = projection === core && (await this.#engine.tableNames(transaction.db)).includes(marks.name)
      const kept = hasWatermarks ? await listWatermarks(transaction.db, ['remote', 'pulled', 'backup']) : []
      await replaceWithEmpty(this.#engine, transaction.db, projection.tables)
      // No replay gives these again.
      if (kept.length > 0) transaction.putRows(watermarks(), kept)
      transaction.deleteRows(marks, [{ sessionId: '', key: markKey('refold', projection) }])
      this.#saveMark(transaction, 'projection', projection, 0)
    })
  }

  async #feed(projection: Projection, kind: MarkKind, { signal, onProgress }: WorkOptions): Promise<void> {
    const { reader } = this.#engine
    const total = await lastPosition(reader)
    for (;;) {
      throwIfAborted(signal)
      const mark = await this.#findMark(reader, kind, projection)
      if (!mark) return
      onProgress?.({ done: Math.min(mark.position, total), total, unit: 'events' })
      const isFollower = kind === 'projection' && projection !== core
      if (isFollower && (await this.lacksRows(projection))) {
        await this.#engine.write((transaction) => this.#refoldErased(transaction, projection), { scope: 'followers' })
        await yieldToEventLoop()
        continue
      }
      if (mark.position >= total) return
      // Decoding is most of the work, and needs no lock.
      const events =
        (isFollower && this.recent.after(mark.position)) || (await eventsAfter(this.#readerOf(reader), mark.position))
      await prepare(projection, events)
      await yieldWhenDue()
      await this.#engine.write(
        async (transaction) => {
          const current = await findMark(transaction.db, kind, projection)
          if (current?.position !== mark.position || current.detail.version !== this.#versionsOf(projection).version)
            return
          if (isFollower && (await this.lacksRows(projection, transaction.db))) return
          // The purge or the erasure may be over, and nothing would remove the bytes that these events leave.
          if (await isErasedSince(transaction.db, events)) this.recent.forgetUpTo(total)
          else await this.#fold(transaction, kind, projection, events)
        },
        isFollower ? { scope: 'followers' } : {},
      )
      await yieldToEventLoop()
    }
  }

  /** Whether an erasure has deleted sessions' rows of a user's projection. Only a program that has its fold can make them again. */
  async lacksRows(projection: Projection, db: Database = this.#engine.reader): Promise<boolean> {
    return !projection.followsReaders && (await findWatermark(db, '', markKey('refold', projection))) !== undefined
  }

  /** Folds one such session up to the projection's watermark. */
  async #refoldErased(transaction: Transaction, projection: Projection): Promise<void> {
    const { db } = transaction
    const mark = await this.#findMark(db, 'projection', projection)
    const refold = await findWatermark<Refold['detail']>(db, '', markKey('refold', projection))
    if (!mark || !refold) return
    const [stream = '', ...erased] = refold.detail.erased ?? []
    for (let after: number | undefined = 0; after !== undefined; await yieldWhenDue()) {
      const rows = await readPage(db, { sessionId: sessionOfStream(stream), after, before: mark.position + 1 })
      const events = await decodeForFold(this.#readerOf(db), rows)
      await foldInto(new RowCache(transaction), projection, events, this.#settings.formats)
      after = events.at(-1)?.position
    }
    const rest: Refold = { ...refold, detail: { ...refold.detail, erased } }
    if (erased.length === 0) transaction.deleteRows(watermarks(), [refold])
    else transaction.putRows(watermarks(), [rest])
  }

  /** Folds what came meanwhile, if that is little, and swaps. Says whether the rebuild is over. */
  async #swap(transaction: Transaction, projection: Projection): Promise<boolean> {
    const { db } = transaction
    const mark = await this.#findMark(db, 'rebuild', projection)
    if (!mark) return true
    const events = await decodeForFold(this.#readerOf(db), await rowsAfter(db, mark.position))
    await this.#fold(transaction, 'rebuild', projection, events)
    const reached = events.at(-1)?.position ?? mark.position
    if (projection === core && reached < (await transaction.head()).position) return false
    await swapIn(this.#engine, db, projection)
    const finished = [markKey('rebuild', projection), markKey('refold', projection)].map((key) => ({
      sessionId: '',
      key,
    }))
    transaction.deleteRows(marks, finished)
    this.#saveMark(transaction, 'projection', projection, reached)
    return true
  }

  async #fold(transaction: Transaction, kind: MarkKind, projection: Projection, events: LogEvent[]): Promise<void> {
    const last = events.at(-1)
    if (!last) return
    const rows = new RowCache(transaction, kind === 'rebuild' ? shadowOf : undefined)
    await foldInto(rows, projection, events, this.#settings.formats)
    this.#saveMark(transaction, kind, projection, last.position)
  }

  async #findMark(db: Database, kind: MarkKind, projection: Projection): Promise<Mark | undefined> {
    const mark = await findMark(db, kind, projection)
    checkNotNewer(mark, projection, this.#versionsOf(projection))
    return mark
  }

  #saveMark(transaction: Transaction, kind: MarkKind, projection: Projection, position: number): void {
    transaction.putRows(marks, [markAt(kind, projection, position, this.#versionsOf(projection))])
  }

  #versionsOf(projection: Projection): Versions {
    return versionsOf(projection, this.#settings.formats)
  }

  #readerOf(db: Database): LogReader {
    return { db, formats: this.#settings.formats }
  }
}
