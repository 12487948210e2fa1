import { setTimeout as sleep } from 'node:timers/promises'
import { listRuns } from '../../projections/runs.js'
import { getSession } from '../../projections/sessions.js'
import {
  type Backlog,
  backlogOf,
  isSendable,
  type OpenCut,
  registrationKey,
  type SinkProgress,
  sinkKey,
  sinkProgress,
  sinkStream,
} from '../../projections/sinks.js'
import { findWatermark } from '../../projections/watermarks.js'
import { Mutex } from '../engines/mutex.js'
import type { Pacing } from '../log/cache.js'
import type { Commit } from '../log/commit.js'
import type { LogReader, LogStorage } from '../log/event-queries.js'
import { bodyOf } from '../log/event-row.js'
import type { EventData, Family } from '../model/event.js'
import { codeOf, messageOf, throwIfAborted } from '../model/journal-error.js'
import type { WorkOptions } from '../model/progress.js'
import type { ConfiguredSink } from './configured-sinks.js'
import { nextCut, renderOpen } from './cuts.js'
import { afterFailure, pacingOf, type Sender, savePacing } from './sender.js'
import type { Settings } from './settings.js'
import { callWithin, type Delivery, SinkError } from './sink.js'

const REASON_LENGTH = 300
const SUSPECT_ATTEMPTS = 8

export interface Round extends Pick<WorkOptions, 'onProgress'> {
  /** Whether a session's last turns go out although it is not idle. */
  flush: boolean
  /** How many failures in a row, and how long a wait, end the round. */
  attempts: number
  longestWaitMs: number
  /** Whether waiting keeps the process alive. */
  ref: boolean
}

/** The sink may not be called again in this round. */
class Paused extends Error {}
/** The call failed, or the session was deleted while its slice waited. */
class Unsettled extends Error {}

/** Whether a session's turns go out although their slice is not full. A run that is under way is always waited for. */
export async function flushPredicate(
  { db, engine }: LogStorage,
  { idleMs }: Settings,
  all: boolean,
): Promise<(session: Backlog) => boolean> {
  const running = new Set((await listRuns(db, { open: true })).map(({ sessionId }) => sessionId))
  const idleSince = (await engine.now()) - idleMs
  return ({ sessionId, isOver, updatedAt }) => !running.has(sessionId) && (all || isOver || updatedAt <= idleSince)
}

/** Cuts and delivers until nothing is due, or the sink has to pause. Gives the number of slices delivered. */
export async function deliverBacklog(
  log: LogReader & LogStorage,
  configured: ConfiguredSink,
  sender: Sender,
  round: Round,
): Promise<number> {
  const { db } = log
  const { sink, settings, from } = configured
  let pacing: Pacing = { ...(await pacingOf(log, sink.name)), retryAt: 0 }
  let failures = 0
  let delivered = 0
  /** Calls overlap only while the sink's last answer was good. */
  let isAnswering = false
  let isOver = false
  const callStarts = new Mutex()
  const timers = { signal: sender.signal, ref: round.ref }

  const emit = async (commit: Commit, sessionId: string, data: EventData<Family<'sink'>>): Promise<unknown> =>
    (await getSession(commit.rows, sessionId))?.status === 'purged' ||
    commit.emit({ stream: sinkStream(sink.name), sessionId, ...data, payload: bodyOf(data.body).payload })

  async function waitForRate(): Promise<void> {
    const waitMs = Math.max(pacing.notBefore, pacing.retryAt ?? 0) - (await log.engine.now())
    if (isOver || waitMs > Math.max(round.longestWaitMs, 60_000 / settings.rate)) throw new Paused()
    if (waitMs > 0) await sleep(waitMs, undefined, timers)
    const added = configured.addedAt === undefined ? undefined : await findWatermark(db, '', registrationKey(sink.name))
    if (added?.position !== configured.addedAt) throw new Paused()
    await sender.commit((commit) => {
      pacing = { ...pacing, notBefore: Math.max(pacing.notBefore, commit.now + 60_000 / settings.rate) }
      return savePacing(commit, sink.name, pacing)
    })
  }

  /** Gives the reason, if the sink will not take the slice. */
  async function call(delivery: Delivery, open: OpenCut): Promise<string | undefined> {
    const { outcome } = await callStarts.run(async () => {
      await waitForRate()
      const outcome = callNow(delivery, open)
      if (!isAnswering) await outcome
      return { outcome }
    })
    return outcome
  }

  async function callNow(delivery: Delivery, { eventId }: OpenCut): Promise<string | undefined> {
    const { sessionId } = delivery
    if (!(await isSendable(db, sessionId))) throw new Unsettled()
    const overlaps = isAnswering
    try {
      await callWithin(sink, delivery, settings.timeoutMs, timers)
      isAnswering = true
      return undefined
    } catch (error) {
      throwIfAborted(sender.signal)
      if (!(error instanceof SinkError)) throw error
      const reason = error.message.slice(0, REASON_LENGTH)
      const suspicion = (pacing.suspects?.[eventId] ?? 0) + 1
      if (error.suspect) pacing.suspects = { ...pacing.suspects, [eventId]: suspicion }
      if (error.refused || (error.suspect && suspicion >= SUSPECT_ATTEMPTS)) return reason
      // The calls that one outage cuts off are one failure.
      const isNewFailure = isAnswering || !overlaps
      isAnswering = false
      if (isNewFailure && ++failures >= round.attempts) isOver = true
      await sender.commit((commit) => {
        const before = isNewFailure ? pacing : { ...pacing, failures: Math.max(pacing.failures - 1, 0) }
        pacing = afterFailure(before, commit.now, { error: reason, failedOn: sessionId }, error.retryAfterMs)
        return savePacing(commit, sink.name, pacing)
      })
      throw new Unsettled()
    }
  }

  /** Says whether the slice is settled. */
  async function attempt(sessionId: string, open: OpenCut): Promise<boolean> {
    let reason: string | undefined
    try {
      for (const delivery of await renderOpen(log, sessionId, open, settings)) reason ??= await call(delivery, open)
    } catch (error) {
      if (error instanceof Unsettled) return false
      throw error
    }
    failures = 0
    const { [open.eventId]: _, ...suspects } = pacing.suspects ?? {}
    pacing = { notBefore: pacing.notBefore, failures: 0, suspects }
    await sender.commit(async (commit) => {
      await savePacing(commit, sink.name, pacing)
      const body = { cut: open.eventId, slice: open.slice }
      if (reason === undefined) return emit(commit, sessionId, { type: 'sink.confirmed', body })
      return emit(commit, sessionId, { type: 'sink.refused', body: { ...body, reason } })
    })
    if (reason === undefined) delivered++
    return true
  }

  /** Says whether the session has to be come back to. */
  async function deliverSession(session: Backlog, flush: boolean): Promise<boolean> {
    const { sessionId } = session
    for (;;) {
      throwIfAborted(sender.signal)
      if (!(await isSendable(db, sessionId))) return false
      const progress = (await findWatermark<SinkProgress>(db, sessionId, sinkKey(sink.name)))?.detail
      const open = progress?.open.find(({ refused }) => refused === undefined)
      if (open && !(await attempt(sessionId, open))) return true
      if (open) continue
      const cut = await nextCut(log, session, progress, { settings, from, flush })
      if (!cut) return false
      await sender.commit(async (commit) => {
        const { cutThrough } = (await commit.rows.get(sinkProgress, sessionId, sinkKey(sink.name)))?.detail ?? {}
        if (cutThrough === progress?.cutThrough) await emit(commit, sessionId, { type: 'sink.cut', body: cut })
      })
    }
  }

  const isDue = await flushPredicate(log, settings, round.flush)
  const backlog = await backlogOf(db, sink.name, from)
  // Those that have failed before go last, so that one which always fails starves no other.
  const hasFailed = ({ progress }: Backlog): number =>
    Number(progress?.open.some(({ refused }) => refused === undefined) ?? false)
  const queue = backlog.sort((a, b) => hasFailed(a) - hasFailed(b))
  let [taken, done] = [0, 0]
  /** The first session that could not be read. It holds up no other. */
  let damaged: { sessionId: string; error: unknown } | undefined
  async function work(): Promise<void> {
    try {
      while (taken < queue.length && !isOver) {
        const session = queue[taken++] as Backlog
        try {
          if (await deliverSession(session, isDue(session))) queue.push(session)
        } catch (error) {
          if (codeOf(error) !== 'journal_corrupt') throw error
          damaged ??= { sessionId: session.sessionId, error }
        }
        round.onProgress?.({ done: ++done, total: queue.length, unit: 'sessions' })
      }
    } catch (error) {
      isOver = true
      if (!(error instanceof Paused)) throw error
    }
  }
  // The sink is not given up while a call is under way.
  const ends = await Promise.allSettled(Array.from({ length: settings.concurrency }, work))
  for (const end of ends) if (end.status === 'rejected') throw end.reason
  if (!damaged) return delivered

  // In the background nobody catches the error, so the sink's status has to tell of it.
  const { sessionId, error } = damaged
  if (!isOver) {
    const failure = { error: `The session "${sessionId}" cannot be read. ${messageOf(error)}`, failedOn: sessionId }
    await sender.commit((commit) => savePacing(commit, sink.name, afterFailure(pacing, commit.now, failure)))
  }
  throw error
}
