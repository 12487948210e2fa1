import { countBornAfter } from '../../projections/births.js'
import { backlogOf } from '../../projections/outbox.js'
import type { Log } from '../log/log.js'
import type { Database } from '../model/projection.js'
import { flushing, type Outlet } from './deliver-backlog.js'
import { nextCut } from './next-cut.js'
import { pacingOf } from './pacing.js'
import { renderCut, renderOpen } from './render-cut.js'
import type { Delivery } from './sink.js'

export interface SinkStatus {
  name: string
  /** `paused` after a failure that was no fault of the content. Nothing is discarded meanwhile. */
  status: 'ok' | 'paused'
  error?: string
  retryAt?: string
  /** What is not yet confirmed: sessions, slices that are cut, and messages that are not. */
  waiting: { sessions: number; slices: number; messages: number }
  /** Set aside until `retry`. */
  refused: { sessionId: string; slice: string; reason: string }[]
}

export async function statusOf(db: Database, { sink: { name }, from }: Outlet): Promise<SinkStatus> {
  const { error, notBefore, retryAt = 0 } = await pacingOf(db, name)
  const pause = error === undefined ? {} : { error, retryAt: new Date(Math.max(notBefore, retryAt)).toISOString() }
  const waiting = { sessions: 0, slices: 0, messages: 0 }
  const refused: SinkStatus['refused'] = []
  for (const { sessionId, place } of await backlogOf(db, name, from)) {
    const open = place?.open ?? []
    for (const { slice, refused: reason } of open) if (reason !== undefined) refused.push({ sessionId, slice, reason })
    const slices = open.filter((cut) => cut.refused === undefined).length
    const messages = await countBornAfter(db, sessionId, Math.max(from, place?.cutThrough ?? 0))
    if (slices + messages > 0) waiting.sessions++
    waiting.slices += slices
    waiting.messages += messages
  }
  return { name, status: error === undefined ? 'ok' : 'paused', ...pause, waiting, refused }
}

/** What a drain would send, without cutting or sending anything. */
export async function* preview(log: Log, { sink, settings, from }: Outlet): AsyncGenerator<Delivery> {
  const { db } = log
  const isDue = await flushing(log, settings, true)
  for (const session of await backlogOf(db, sink.name, from)) {
    const { sessionId, place } = session
    for (const open of place?.open ?? [])
      if (open.refused === undefined) yield* await renderOpen(db, sessionId, open, settings)
    const cutting = { settings, from, flush: isDue(session) }
    for (let cut = await nextCut(db, session, place, cutting); cut; ) {
      if (cut.messages.length > 0)
        yield* await renderCut(db, cut, { sessionId, eventId: cut.slice, cutAt: new Date().toISOString() }, settings)
      cut = await nextCut(db, session, { cutThrough: cut.through, overlapFrom: cut.overlapFrom }, cutting)
    }
  }
}
