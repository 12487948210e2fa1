import { backlogOf } from '../../projections/sinks.js'
import { countSendableAfter } from '../../projections/transcript.js'
import type { LogReader, LogStorage } from '../log/event-queries.js'
import type { ConfiguredSink } from './configured-sinks.js'
import { nextCut, renderCut, renderOpen } from './cuts.js'
import { flushPredicate } from './deliver-backlog.js'
import { pacingOf } from './sender.js'
import type { Delivery } from './sink.js'

export interface SinkStatus {
  name: string
  /** `paused` after a failed call that was no refusal, or when a waiting session is damaged. Nothing is discarded meanwhile. */
  status: 'ok' | 'paused'
  error?: string
  retryAt?: string
  /** What is not yet confirmed: sessions, slices that are cut, and messages that are not. */
  waiting: { sessions: number; slices: number; messages: number }
  /** Set aside until `retry`. */
  refused: { sessionId: string; slice: string; reason: string }[]
}

export async function statusOf(log: LogStorage, { sink: { name }, from }: ConfiguredSink): Promise<SinkStatus> {
  const { error, notBefore, retryAt = 0 } = await pacingOf(log, name)
  const pause = error === undefined ? {} : { error, retryAt: new Date(Math.max(notBefore, retryAt)).toISOString() }
  const waiting = { sessions: 0, slices: 0, messages: 0 }
  const refused: SinkStatus['refused'] = []
  for (const { sessionId, progress } of await backlogOf(log.db, name, from)) {
    const open = progress?.open ?? []
    for (const { slice, refused: reason } of open) if (reason !== undefined) refused.push({ sessionId, slice, reason })
    const slices = open.filter((cut) => cut.refused === undefined).length
    const messages = await countSendableAfter(log.db, sessionId, Math.max(from, progress?.cutThrough ?? 0))
    if (slices + messages > 0) waiting.sessions++
    waiting.slices += slices
    waiting.messages += messages
  }
  return { name, status: error === undefined ? 'ok' : 'paused', ...pause, waiting, refused }
}

/** What a drain would send, without cutting or sending anything. */
export async function* preview(
  log: LogReader & LogStorage,
  { sink, settings, from }: ConfiguredSink,
): AsyncGenerator<Delivery> {
  const { db } = log
  const isDue = await flushPredicate(log, settings, true)
  for (const session of await backlogOf(db, sink.name, from)) {
    const { sessionId, progress } = session
    for (const open of progress?.open ?? [])
      if (open.refused === undefined) yield* await renderOpen(log, sessionId, open, settings)
    const cutting = { settings, from, flush: isDue(session) }
    for (let cut = await nextCut(log, session, progress, cutting); cut; ) {
      if (cut.messages.length > 0)
        yield* await renderCut(log, cut, { sessionId, eventId: cut.slice, cutAt: new Date().toISOString() }, settings)
      cut = await nextCut(log, session, { cutThrough: cut.through, overlapFrom: cut.overlapFrom }, cutting)
    }
  }
}
