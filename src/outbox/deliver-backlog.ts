import { setTimeout as sleep } from 'node:timers/promises'
import {
  type Backlog,
  backlogOf,
  isSendable,
  type OpenCut,
  type Place,
  places,
  registrationKey,
  sinkKey,
  sinkStream,
} from '../../projections/outbox.js'
import type { Pacing } from '../../projections/pacing.js'
import { listRuns } from '../../projections/runs.js'
import { getSession } from '../../projections/sessions.js'
import { findWatermark } from '../../projections/watermarks.js'
import type { Commit } from '../log/commit.js'
import type { Log } from '../log/log.js'
import { bodyOf } from '../log/payload.js'
import { throwIfAborted } from '../model/journal-error.js'
import { defined } from '../model/json.js'
import type { WorkOptions } from '../model/progress.js'
import { nextCut } from './next-cut.js'
import { afterFailure, pacingOf, savePacing } from './pacing.js'
import { renderOpen } from './render-cut.js'
import type { Sender } from './sender.js'
import type { Settings } from './settings.js'
import { callWithin, type Delivery, type Sink, SinkError } from './sink.js'

const REASON_LENGTH = 300
const SUSPECT_ATTEMPTS = 8

/** A sink, ready for use. */
export interface Outlet {
  sink: Sink
  settings: Settings
  /** Messages born up to here are not sent. */
  from: number
  /** For a sink that the journal keeps, the position of the event that made it as it is. */
  addedAt?: number
}

export interface Round extends Pick<WorkOptions, 'onProgress'> {
  /** Whether a session's last turns go out although it is not idle. */
  flush: boolean
  /** How many failures in a row, and how long a wait, end the round. */
  attempts: number
  longestWaitMs: number
  /** Whether waiting keeps the process alive. */
  ref: boolean
  onSlice(outcome: 'delivered' | 'refused'): void
}

/** The sink may not be called again in this round. */
class Paused extends Error {}
/** The session was deleted while its slice waited. */
class Withdrawn extends Error {}

/** Whether a session's turns go out although their slice is not full. A run that is under way is always waited for. */
export async function flushing(
  { db, engine }: Log,
  { idleMs }: Settings,
  all: boolean,
): Promise<(session: Backlog) => boolean> {
  const running = new Set((await listRuns(db, { open: true })).map(({ sessionId }) => sessionId))
  const idleSince = (await engine.now()) - idleMs
  return ({ sessionId, isOver, updatedAt }) => !running.has(sessionId) && (all || isOver || updatedAt <= idleSince)
}

/** Cuts and delivers until nothing is due, or the sink has to pause. */
export async function deliverBacklog(log: Log, outlet: Outlet, sender: Sender, round: Round): Promise<void> {
  const { db } = log
  const { sink, settings, from } = outlet
  let pacing: Pacing = { ...(await pacingOf(db, sink.name)), retryAt: 0 }
  let failures = 0
  const timers = { signal: sender.signal, ref: round.ref }

  const emit = async (commit: Commit, sessionId: string, type: string, body: object): Promise<unknown> =>
    (await getSession(commit.rows, sessionId))?.status === 'purged' ||
    commit.emit({ stream: sinkStream(sink.name), sessionId, type, ...bodyOf(body) })

  async function call(delivery: Delivery): Promise<void> {
    const waitMs = Math.max(pacing.notBefore, pacing.retryAt ?? 0) - (await log.engine.now())
    if (waitMs > Math.max(round.longestWaitMs, 60_000 / settings.rate)) throw new Paused()
    if (waitMs > 0) await sleep(waitMs, undefined, timers)
    const added = outlet.addedAt === undefined ? undefined : await findWatermark(db, '', registrationKey(sink.name))
    if (added?.position !== outlet.addedAt) throw new Paused()
    await sender.commit((commit) => {
      pacing = { ...pacing, notBefore: commit.now + 60_000 / settings.rate }
      return savePacing(commit, sink.name, pacing)
    })
    if (!(await isSendable(db, delivery.sessionId))) throw new Withdrawn()
    await callWithin(sink, delivery, settings.timeoutMs, timers)
  }

  /** Says whether the slice is settled. */
  async function attempt(sessionId: string, open: OpenCut): Promise<boolean> {
    let reason: string | undefined
    try {
      for (const delivery of await renderOpen(db, sessionId, open, settings)) await call(delivery)
    } catch (error) {
      throwIfAborted(sender.signal)
      if (error instanceof Withdrawn) return false
      if (!(error instanceof SinkError)) throw error
      reason = error.message.slice(0, REASON_LENGTH)
      const suspicion = (pacing.suspects?.[open.eventId] ?? 0) + 1
      if (error.suspect) pacing.suspects = { ...pacing.suspects, [open.eventId]: suspicion }
      if (!error.refused && !(error.suspect && suspicion >= SUSPECT_ATTEMPTS)) {
        const before = pacing
        await sender.commit((commit) => {
          pacing = afterFailure(before, commit.now, { error: reason, failedOn: sessionId }, error.retryAfterMs)
          return savePacing(commit, sink.name, pacing)
        })
        if (++failures >= round.attempts) throw new Paused()
        return false
      }
    }
    failures = 0
    const { [open.eventId]: _, ...suspects } = pacing.suspects ?? {}
    pacing = { notBefore: pacing.notBefore, failures: 0, suspects }
    await sender.commit(async (commit) => {
      await savePacing(commit, sink.name, pacing)
      return emit(
        commit,
        sessionId,
        reason === undefined ? 'sink.confirmed' : 'sink.refused',
        defined({ cut: open.eventId, slice: open.slice, reason }),
      )
    })
    round.onSlice(reason === undefined ? 'delivered' : 'refused')
    return true
  }

  /** Says whether the session has to be come back to. */
  async function serve(session: Backlog, flush: boolean): Promise<boolean> {
    const { sessionId } = session
    for (;;) {
      throwIfAborted(sender.signal)
      if (!(await isSendable(db, sessionId))) return false
      const place = (await findWatermark<Place>(db, sessionId, sinkKey(sink.name)))?.detail
      const open = place?.open.find(({ refused }) => refused === undefined)
      if (open && !(await attempt(sessionId, open))) return true
      if (open) continue
      const cut = await nextCut(db, session, place, { settings, from, flush })
      if (!cut) return false
      await sender.commit(async (commit) => {
        const { cutThrough } = (await commit.rows.get(places, sessionId, sinkKey(sink.name)))?.detail ?? {}
        if (cutThrough === place?.cutThrough) await emit(commit, sessionId, 'sink.cut', cut)
      })
    }
  }

  const isDue = await flushing(log, settings, round.flush)
  const backlog = await backlogOf(db, sink.name, from)
  // Those that have failed before go last, so that one which always fails starves no other.
  const hasFailed = ({ place }: Backlog): number =>
    Number(place?.open.some(({ refused }) => refused === undefined) ?? false)
  const queue = backlog.sort((a, b) => hasFailed(a) - hasFailed(b))
  try {
    for (const [index, session] of queue.entries()) {
      if (await serve(session, isDue(session))) queue.push(session)
      round.onProgress?.({ done: index + 1, total: queue.length, unit: 'sessions' })
    }
  } catch (error) {
    if (!(error instanceof Paused)) throw error
  }
}
