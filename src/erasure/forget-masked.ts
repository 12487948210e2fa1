import { setImmediate as yieldToEventLoop } from 'node:timers/promises'
import { core } from '../../projections/core.js'
import { search, searchIndex } from '../../projections/search.js'
import { findWatermark, listWatermarks, watermarks } from '../../projections/watermarks.js'
import type { Engine, EventRow, Transaction } from '../engines/engine.js'
import { forgetErasedErrors } from '../log/cache.js'
import { userTableNames } from '../log/define-projection.js'
import { isErasedSince, lastPosition, loadedAt } from '../log/event-queries.js'
import { isOpaque } from '../log/event-row.js'
import { decodeForFold, foldInto, prepare } from '../log/fold-page.js'
import type { Log } from '../log/log.js'
import type { Refold } from '../log/pending-refold.js'
import { findMark, type Mark, markKey } from '../log/projection-mark.js'
import { RowCache } from '../log/row-cache.js'
import { dropRetired, replaceWithEmpty, retire, shadowOf, stagingOf } from '../log/shadow-tables.js'
import { yieldWhenDue } from '../log/yield-when-due.js'
import { sessionOfStream, sessionStream } from '../model/ids.js'
import { codeOf, throwIfAborted } from '../model/journal-error.js'
import { MIB } from '../model/limits.js'
import { untyped } from '../model/projection.js'
import { refoldErased } from '../recovery/refold.js'
import { sweepIndex, unindex } from '../sessions/search/forget-text.js'

/** An event whose payload has been replaced. */
export type Masked = Pick<EventRow, 'position' | 'stream' | 'owner' | 'type' | 'size'>

const BUILT_IN = [core, search]
const SESSIONS_PER_STATEMENT = 500
const PAGE_EVENTS = 100

/** Takes the old text of these events out of all that is derived from the log. Gives the damage that was in the way. */
export async function forgetMasked(log: Log, masked: readonly Masked[], signal: AbortSignal): Promise<unknown[]> {
  const { engine } = log
  const folded = masked.filter(({ type }) => !isOpaque(type))
  if (folded.length === 0) return []
  const sessionIds = new Set(folded.flatMap(({ stream, owner }) => sessionOfStream(owner ?? stream) ?? []))
  const first = folded.reduce((least, { position }) => Math.min(least, position), Number.POSITIVE_INFINITY)

  // In one commit, so that no rebuild swaps the old text in, and takes the note of a refold away.
  await engine.write(async (transaction) => {
    for (const mark of await listWatermarks<Mark['detail']>(transaction.db, ['projection', 'rebuild'])) {
      if (mark.position < first) continue
      if (mark.kind === 'rebuild') await restartRebuild(engine, transaction, mark)
      else if (nameOf(mark) !== search.name && sessionIds.size > 0)
        await oweRefold(engine, transaction, mark, sessionIds)
    }
    const rows = new RowCache(transaction)
    await forgetErasedErrors(rows, sessionIds)
    rows.save()
  })
  const damage = await refoldErased(log, signal)
  if (folded.some(isInJournalRows)) await log.projector.rebuild(core, { signal })
  await reindex(log, folded, signal).catch((error) => {
    if (codeOf(error) !== 'journal_corrupt') throw error
    damage.push(error)
  })
  await log.followers.feedAll(signal)
  await dropRetired(engine, signal)
  throwIfAborted(signal)
  return damage
}

/** Whether an event folds into rows that are no session's, such as a route's or a sink's, which only a rebuild reaches. */
function isInJournalRows({ stream, owner, type }: Masked): boolean {
  return type === 'route.switched' || sessionOfStream(owner ?? stream) === undefined
}

function nameOf({ key, kind }: Mark): string {
  return key.slice(kind.length + 1)
}

/** Empties a rebuild that is under way, so that whoever runs it begins again. */
async function restartRebuild(engine: Engine, transaction: Transaction, mark: Mark): Promise<void> {
  const { db } = transaction
  const builtIn = BUILT_IN.find(({ name }) => name === nameOf(mark))
  if (builtIn) await replaceWithEmpty(engine, db, builtIn.tables.map(shadowOf))
  else {
    const existing = await engine.tableNames(db)
    const shadows = userTableNames(nameOf(mark)).map((name) => shadowOf({ name, columns: {} }).name)
    for (const name of shadows) if (existing.includes(name)) await untyped(db).deleteFrom(name).execute()
  }
  const restarted: Mark = { ...mark, position: 0 }
  transaction.putRows(watermarks(), [restarted])
}

/** The core serves a session from its old rows until its turn. A user's projection may be another program's, so its rows go now. */
async function oweRefold(engine: Engine, transaction: Transaction, mark: Mark, sessionIds: Set<string>): Promise<void> {
  const { db } = transaction
  const name = nameOf(mark)
  if (name === core.name) await retire(engine, db, core.tables.map(stagingOf))
  else {
    const existing = await engine.tableNames(db)
    for (const table of userTableNames(name).filter((table) => existing.includes(table))) {
      for (const ids = [...sessionIds]; ids.length > 0; )
        await untyped(db).deleteFrom(table).where('sessionId', 'in', ids.splice(0, SESSIONS_PER_STATEMENT)).execute()
    }
  }
  const key = markKey('refold', { name })
  const noted = await findWatermark<Refold['detail']>(db, '', key)
  const { formats = [], after = '', erased = [] } = noted?.detail ?? {}
  const streams = new Set([...erased, ...Array.from(sessionIds, sessionStream)])
  const detail = { formats, after, erased: [...streams], erasedAt: await lastPosition(db) }
  const refold: Refold = { ...(noted ?? mark), key, kind: 'refold', detail }
  transaction.putRows(watermarks(), [refold])
}

/** Replaces the terms of each event that the index has reached. */
async function reindex(log: Log, masked: readonly Masked[], signal: AbortSignal): Promise<void> {
  const { engine, formats } = log
  if (!(await engine.tableNames(log.db)).includes(searchIndex.name)) return
  for (const positions of pagesOf(masked)) {
    for (let isDone = false; !isDone; await yieldToEventLoop()) {
      throwIfAborted(signal)
      const rows = (await loadedAt(log.db, positions)).sort((a, b) => a.position - b.position)
      const page = await decodeForFold(log, rows, yieldWhenDue)
      await prepare(search, page)
      isDone = await engine.write(
        async (transaction) => {
          if (await isErasedSince(transaction.db, page)) return false
          const reached = (await findMark(transaction.db, 'projection', search))?.position ?? 0
          await unindex(transaction.db, page)
          const indexed = page.filter(({ position }) => position <= reached)
          await foldInto(new RowCache(transaction), search, indexed, formats)
          return true
        },
        { scope: 'followers' },
      )
    }
  }
  await sweepIndex(engine, signal)
}

/** The positions of those that can have terms, in order, as many at a time as a page holds. */
function* pagesOf(masked: readonly Masked[]): Generator<number[]> {
  const sizes = new Map(masked.flatMap(({ position, owner, size }) => (owner === null ? [[position, size]] : [])))
  let page: number[] = []
  let bytes = 0
  for (const [position, size] of [...sizes].sort(([a], [b]) => a - b)) {
    bytes += size
    if (page.push(position) < PAGE_EVENTS && bytes < MIB) continue
    yield page
    page = []
    bytes = 0
  }
  if (page.length > 0) yield page
}
