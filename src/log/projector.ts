import { setImmediate as yieldToEventLoop } from 'node:timers/promises'
import { core } from '../../projections/core.js'
import type { Engine, Transaction } from '../engines/engine.js'
import type { LogEvent } from '../model/event.js'
import { throwIfAborted } from '../model/journal-error.js'
import type { WorkOptions } from '../model/progress.js'
import type { Database, Projection } from '../model/projection.js'
import { breathe } from './breathe.js'
import { isErasedSince, lastPosition } from './event-queries.js'
import { decodeEvent } from './event-row.js'
import { eventsAfter, foldInto, prepare, rowsAfter } from './fold-page.js'
import {
  checkNotBeyond,
  checkNotNewer,
  findMark,
  type Mark,
  type MarkKind,
  markKey,
  marks,
  moveMark,
} from './projection-mark.js'
import { RecentEvents } from './recent-events.js'
import { RowCache } from './row-cache.js'
import { dropRetired, replaceWithEmpty, shadowOf, swapIn } from './shadow-tables.js'

/** Replays the tail behind a projection's watermark, in short commits that let other writers in between. */
export class Projector {
  readonly recent = new RecentEvents()
  readonly #engine: Engine

  constructor(engine: Engine) {
    this.#engine = engine
  }

  /** The projection's watermark, if its tables are all there. */
  async markOf(projection: Projection, db: Database = this.#engine.reader): Promise<Mark | undefined> {
    const existing = await this.#engine.tableNames(db)
    const mark = existing.includes(marks.name) ? await checkedMark(db, projection) : undefined
    return projection.tables.every(({ name }) => existing.includes(name)) ? mark : undefined
  }

  /** Makes, upgrades and feeds a projection, until it holds all that was committed before the call. */
  async catchUp(projection: Projection, options: WorkOptions = {}): Promise<void> {
    const mark = await this.markOf(projection)
    if (!mark) await this.#create(projection)
    else if (mark.detail.version < projection.version) await this.rebuild(projection, options)
    await this.#feed(projection, 'projection', options)
  }

  /** Fills shadow tables from the start of the log, or from where an interrupted rebuild got to, and swaps them in. */
  async rebuild(projection: Projection, options: WorkOptions = {}): Promise<void> {
    await this.#engine.write(async (transaction) => {
      const begun = await findMark(transaction.db, 'rebuild', projection)
      await checkedMark(transaction.db, projection)
      checkNotNewer(begun, projection)
      const existing = await this.#engine.tableNames(transaction.db)
      const whole = projection.tables.every((table) => existing.includes(shadowOf(table).name))
      if (whole && begun?.detail.version === projection.version) return
      await replaceWithEmpty(this.#engine, transaction.db, projection.tables.map(shadowOf))
      saveMark(transaction, 'rebuild', projection, 0)
    })
    do await this.#feed(projection, 'rebuild', options)
    while (!(await this.#engine.write((transaction) => this.#swap(transaction, projection))))
    await dropRetired(this.#engine, options.signal)
  }

  #create(projection: Projection): Promise<void> {
    return this.#engine.write(async (transaction) => {
      if (await this.markOf(projection, transaction.db)) return
      await replaceWithEmpty(this.#engine, transaction.db, projection.tables)
      saveMark(transaction, 'projection', projection, 0)
    })
  }

  async #feed(projection: Projection, kind: MarkKind, { signal, onProgress }: WorkOptions): Promise<void> {
    const { reader } = this.#engine
    const total = await lastPosition(reader)
    for (;;) {
      throwIfAborted(signal)
      const mark = await findMark(reader, kind, projection)
      checkNotNewer(mark, projection)
      if (!mark) return
      onProgress?.({ done: Math.min(mark.position, total), total, unit: 'events' })
      if (mark.position >= total) return
      // Decoding is most of the work, and needs no lock.
      const isFollower = kind === 'projection' && projection !== core
      const events = (isFollower && this.recent.after(mark.position)) || (await eventsAfter(reader, mark.position))
      await prepare(projection, events)
      await breathe()
      await this.#engine.write(
        async (transaction) => {
          const current = await findMark(transaction.db, kind, projection)
          if (current?.position !== mark.position || current.detail.version !== projection.version) return
          // The purge may be over, and nothing would remove the bytes that these events leave.
          if (await isErasedSince(transaction.db, events)) this.recent.forgetUpTo(total)
          else await fold(transaction, kind, projection, events)
        },
        isFollower ? { scope: 'followers' } : {},
      )
      await yieldToEventLoop()
    }
  }

  /** Folds what came meanwhile, if that is little, and swaps. Says whether the rebuild is over. */
  async #swap(transaction: Transaction, projection: Projection): Promise<boolean> {
    const { db } = transaction
    const mark = await findMark(db, 'rebuild', projection)
    if (!mark) return true
    checkNotNewer(mark, projection)
    const events = (await rowsAfter(db, mark.position)).map(decodeEvent)
    await fold(transaction, 'rebuild', projection, events)
    const reached = events.at(-1)?.position ?? mark.position
    if (projection === core && reached < (await transaction.head()).position) return false
    await swapIn(this.#engine, db, projection)
    transaction.deleteRows(marks, [{ sessionId: '', key: markKey('rebuild', projection) }])
    saveMark(transaction, 'projection', projection, reached)
    return true
  }
}

/** A watermark beyond the log is the only trace of a lost end, so nothing may replace it. */
async function checkedMark(db: Database, projection: Projection): Promise<Mark | undefined> {
  const mark = await findMark(db, 'projection', projection)
  checkNotNewer(mark, projection)
  checkNotBeyond(mark, await lastPosition(db))
  return mark
}

async function fold(
  transaction: Transaction,
  kind: MarkKind,
  projection: Projection,
  events: LogEvent[],
): Promise<void> {
  const last = events.at(-1)
  if (!last) return
  await foldInto(new RowCache(transaction, kind === 'rebuild' ? shadowOf : undefined), projection, events)
  saveMark(transaction, kind, projection, last.position)
}

function saveMark(transaction: Transaction, kind: MarkKind, projection: Projection, position: number): void {
  const rows = new RowCache(transaction)
  moveMark(rows, kind, projection, position)
  rows.save()
}
