import { setImmediate as yieldToEventLoop } from 'node:timers/promises'
import { isDeepStrictEqual } from 'node:util'
import { type AncestorAt, core, refoldedParts } from '../../projections/core.js'
import { search } from '../../projections/search.js'
import { findSession } from '../../projections/session-queries.js'
import { getSession, sessions } from '../../projections/sessions.js'
import { findWatermark, watermarks } from '../../projections/watermarks.js'
import { createTable } from '../engines/create-table.js'
import type { Engine, Transaction } from '../engines/engine.js'
import { Mutex } from '../engines/mutex.js'
import {
  isErasedSince,
  type LogReader,
  lastPosition,
  lostRanges,
  readPage,
  scanEnvelopes,
  scanEvents,
} from '../log/event-queries.js'
import { damagedEvent, decodeEvent } from '../log/event-row.js'
import { decodeForFold, foldInto, prepare } from '../log/fold-page.js'
import type { Log } from '../log/log.js'
import { awaitsRefold, candidateAfter, type Refold } from '../log/pending-refold.js'
import { markKey } from '../log/projection-mark.js'
import { RowCache } from '../log/row-cache.js'
import { dropRetired, retire, stagingOf } from '../log/shadow-tables.js'
import { yieldWhenDue } from '../log/yield-when-due.js'
import { ensure } from '../model/ensure.js'
import { changeOf } from '../model/event.js'
import { sessionOfStream, sessionStream } from '../model/ids.js'
import { codeOf, messageOf, throwIfAborted } from '../model/journal-error.js'
import { type Database, type Projection, type Table, untyped } from '../model/projection.js'
import { unindex } from '../sessions/search/forget-text.js'
import type { Warning } from '../sources/report.js'

/** How many streams that need nothing are passed between two moves of the watermark. */
const STREAMS_PER_STEP = 500

type Refolder = Pick<Log, 'db' | 'formats' | 'engine' | 'projector' | 'followers'>
type RefoldState = Refold['detail']
type Current = NonNullable<RefoldState['current']>

/** The part of a step that needs the lock. It gives the position to go on from, unless the session is done. */
type Step = (transaction: Transaction) => Promise<number | undefined>

/** So that one process does not do each step twice. */
const turns = new WeakMap<Refolder, Mutex>()

/**
 * Folds again the sessions that a raised reader has read, one at a time, while the journal is in use. Each commit
 * takes one page of events and moves the watermark, so any process can go on from there, or help. A session whose
 * events are damaged keeps its old rows, and gets a warning.
 */
export function refold(log: Refolder, signal: AbortSignal): Promise<Warning[]> {
  const parts = refoldedParts(ancestorsIn(log))
  const damaged = new Map<string, Warning>()
  const passOver = (error: unknown, { stream }: Current): Step => {
    if (codeOf(error) !== 'journal_corrupt') throw error
    const message = `The session "${sessionIdOf(stream)}" keeps its earlier reading. ${messageOf(error)}`
    damaged.set(stream, { kind: 'failed', path: log.engine.location, message })
    return async () => undefined
  }
  return ensure(turns, log, () => new Mutex()).run(async () => {
    await eachPending(log, core, signal, (at) => foldPage(log, parts, at).catch((error) => passOver(error, at)))
    await eachPending(log, search, signal, (at, last) => indexPage(log, at, last).catch((error) => passOver(error, at)))
    // A refold may append `journal.places_pinned`, and a read-only opener cannot bring the followers up to that itself.
    await log.followers.feedAll(signal)
    await dropRetired(log.engine, signal)
    return [...damaged.values()]
  })
}

/**
 * Folds again only the sessions that an erasure has named, without waiting for the rest of a refold. One with a damaged
 * event keeps its old rows, and so perhaps the text. It gives the errors of those.
 */
export async function refoldErased(log: Refolder, signal: AbortSignal): Promise<unknown[]> {
  const parts = refoldedParts(ancestorsIn(log))
  const damage: unknown[] = []
  const passOver = (error: unknown): Step => {
    if (codeOf(error) !== 'journal_corrupt') throw error
    damage.push(error)
    return async () => undefined
  }
  const isDone = ({ formats, erased }: RefoldState): boolean => formats.length > 0 && !erased?.length
  await eachPending(log, core, signal, (at) => foldPage(log, parts, at).catch(passOver), isDone)
  return damage
}

async function eachPending(
  log: Refolder,
  projection: Projection,
  signal: AbortSignal,
  prepareStep: (current: Current, last: number) => Promise<Step>,
  isDone?: (state: RefoldState) => boolean,
): Promise<void> {
  const { db, engine, projector } = log
  const key = markKey('refold', projection)
  for (;;) {
    throwIfAborted(signal)
    const mark = await findWatermark<RefoldState>(db, '', key)
    if (!mark || isDone?.(mark.detail)) return
    const next = mark.detail.current ? mark.detail : await nextSession(db, mark)
    const step = next?.current && (await prepareStep(next.current, mark.position))
    await engine.write(async (transaction) => {
      await projector.checkedMark(transaction.db, projection)
      // Another process was quicker.
      if (!isDeepStrictEqual(await findWatermark(transaction.db, '', key), mark)) return
      if (next) {
        const moved: Refold = { ...mark, detail: step ? await takeStep(transaction, next, step) : next }
        return transaction.putRows(watermarks(), [moved])
      }
      await retire(engine, transaction.db, projection.tables.map(stagingOf))
      transaction.deleteRows(watermarks(), [mark])
    })
    await yieldToEventLoop()
  }
}

/** The state at the next session to refold, or after a step's worth of streams that need none. Nothing after the last. */
async function nextSession(db: Database, mark: Refold): Promise<RefoldState | undefined> {
  let { formats, after, erased: [first] = [] } = mark.detail
  if (first !== undefined) return { ...mark.detail, current: { stream: first, position: 0 } }
  if (formats.length === 0) return undefined
  for (let passed = 0; passed < STREAMS_PER_STEP; passed++) {
    const stream = await candidateAfter(db, formats, after)
    if (stream === undefined) return undefined
    if (await awaitsRefold(db, mark, stream)) return { formats, after, current: { stream, position: 0 } }
    after = stream
    await yieldWhenDue()
  }
  return { formats, after }
}

async function takeStep(transaction: Transaction, progress: RefoldState, step: Step): Promise<RefoldState> {
  const { stream } = progress.current as Current
  // The page may have been read before a purge, and nothing would remove what it leaves.
  const isPurged = (await getSession(new RowCache(transaction), sessionIdOf(stream)))?.status === 'purged'
  const position = isPurged ? undefined : await step(transaction)
  if (position !== undefined) return { ...progress, current: { stream, position } }
  const { formats, after, erased, erasedAt } = progress
  return erased?.length ? { formats, after, erased: erased.slice(1), erasedAt } : { formats, after: stream }
}

function sessionIdOf(stream: string): string {
  return sessionOfStream(stream) as string
}

/** Gathers a session's rows in the staging tables. With its last page, folds what came meanwhile and swaps them in. */
async function foldPage(log: Refolder, parts: Projection, { stream, position }: Current): Promise<Step> {
  const { engine, formats } = log
  const sessionId = sessionIdOf(stream)
  if (position === 0) {
    await checkWhole(log.db, stream)
    await log.projector.pinPlaces(stream)
  }
  const page = await decodeForFold(log, await readPage(log.db, { sessionId, after: position }), yieldWhenDue)
  const pageEnd = page.at(-1)?.position ?? position
  const hasMore = async (db: Database, after: number): Promise<boolean> =>
    (await readPage(db, { sessionId, after }, 1)).length > 0
  const isLast = !(await hasMore(log.db, pageEnd))

  return async (transaction) => {
    const { db } = transaction
    if (await isErasedSince(db, page)) return position
    if (position === 0) await clearStaging(engine, db, parts.tables)
    const tail = isLast ? await decodeForFold({ db, formats }, await readPage(db, { sessionId, after: pageEnd })) : []
    await foldInto(new RowCache(transaction, stagingOf), parts, [...page, ...tail], formats)
    const reached = tail.at(-1)?.position ?? pageEnd
    if (!isLast || (await hasMore(db, reached))) return reached
    await swapSession(transaction, parts.tables, sessionId)
    return undefined
  }
}

/** Folding across a gap that no recovery declared would give answers that look whole. */
async function checkWhole(db: Database, stream: string): Promise<void> {
  let expected = 1
  for await (const { sequence, position } of scanEnvelopes(db, { stream })) {
    if (sequence !== expected && (await lostRanges(db)).length === 0)
      throw damagedEvent(position, 'does not follow the one before it in its stream')
    expected = sequence + 1
  }
}

async function clearStaging(engine: Engine, db: Database, tables: readonly Table[]): Promise<void> {
  const existing = await engine.tableNames(db)
  for (const table of tables.map(stagingOf)) {
    if (existing.includes(table.name)) await untyped(db).deleteFrom(table.name).execute()
    else await createTable(engine, db, table)
  }
}

async function swapSession(transaction: Transaction, tables: readonly Table[], sessionId: string): Promise<void> {
  const db = untyped(transaction.db)
  // Another session's switch takes a route away, so this session's events do not say whether it still has one.
  const route = (await getSession(new RowCache(transaction), sessionId))?.route ?? null
  await db.updateTable(stagingOf(sessions).name).set({ route }).execute()
  for (const table of tables) {
    const old = db.deleteFrom(table.name).where('sessionId', '=', sessionId)
    await (table === watermarks() ? old.where('kind', '<>', 'sink') : old).execute()
    const staged = db.selectFrom(stagingOf(table).name).selectAll().where('sessionId', '=', sessionId)
    await db.insertInto(table.name).expression(staged).execute()
  }
}

/** A subagent's message is private if its parent was at the time, and the parent's row says only what it is now. */
function ancestorsIn({ db, formats }: LogReader): AncestorAt {
  const histories = new Map<string, { through: number; changes: { position: number; isPrivate: boolean }[] }>()
  return async (_, sessionId, position) => {
    const session = await findSession(db, sessionId)
    if (!session || session.origin > position) return undefined
    const history = ensure(histories, sessionId, () => ({ through: session.origin - 1, changes: [] }))
    if (history.through < position) {
      const through = await lastPosition(db)
      const type = ['session.created', 'session.updated', 'session.fork_started']
      const range = { after: history.through, before: through + 1 }
      for await (const row of scanEvents(db, { stream: sessionStream(sessionId), type, ...range })) {
        const isPrivate = changeOf(decodeEvent(row, formats))?.private
        if (isPrivate !== undefined) history.changes.push({ position: row.position, isPrivate })
      }
      history.through = through
    }
    return { ...session, private: history.changes.findLast((change) => change.position < position)?.isPrivate ?? false }
  }
}

/** Replaces the terms of a session's next slices. Those after `last` were indexed with the new readers. */
async function indexPage(log: Refolder, { stream, position }: Current, last: number): Promise<Step> {
  const rows = await readPage(log.db, { stream, type: 'messages.appended', after: position, before: last + 1 })
  const page = await decodeForFold(log, rows, yieldWhenDue)
  await prepare(search, page)
  return async (transaction) => {
    if (await isErasedSince(transaction.db, page)) return position
    await unindex(transaction.db, page)
    await foldInto(new RowCache(transaction), search, page, log.formats)
    return page.at(-1)?.position
  }
}
