import { setTimeout as sleep } from 'node:timers/promises'
import { backlogOf } from '../../projections/sinks.js'
import type { LogReader, LogStorage } from '../log/event-queries.js'
import type { LogWriter } from '../log/log.js'
import { digestOf } from '../model/ids.js'
import type { ConfiguredSink } from './configured-sinks.js'
import { deliverBacklog, flushPredicate } from './deliver-backlog.js'
import { asSender, pacingOf } from './sender.js'

const POLL_MS = 500
const NO_SINK_POLL_MS = 2000

type OutboxLog = LogReader & LogStorage & LogWriter

interface FollowOptions {
  signal: AbortSignal
  /** Whether it keeps the process alive. */
  ref: boolean
  onFirstRound?(): void
}

/** Delivers what is due, sink beside sink, until the signal aborts. */
export async function follow(
  log: OutboxLog,
  sinks: () => Promise<ConfiguredSink[]>,
  { signal, ref, onFirstRound }: FollowOptions,
): Promise<void> {
  const busy = new Map<string, Promise<unknown>>()
  const lastBacklogs = new Map<string, string>()
  for (let first = true; !signal.aborted; first = false) {
    const all = await sinks().catch(() => [])
    for (const configured of all) {
      const { name } = configured.sink
      if (busy.has(name)) continue
      // Whatever went wrong is tried again. The sink's status shows a failed call or a damaged session.
      const work = deliverDue(log, configured, { signal, ref }, lastBacklogs).catch(() => lastBacklogs.delete(name))
      busy.set(
        name,
        work.finally(() => busy.delete(name)),
      )
    }
    if (first) void Promise.all(busy.values()).then(onFirstRound)
    await sleep(all.length > 0 ? POLL_MS : NO_SINK_POLL_MS, undefined, { signal, ref }).catch(() => undefined)
  }
  await Promise.all(busy.values())
}

async function deliverDue(
  log: OutboxLog,
  configured: ConfiguredSink,
  { signal, ref }: FollowOptions,
  lastBacklogs: Map<string, string>,
): Promise<void> {
  const { sink, settings, from } = configured
  const { notBefore, retryAt = 0, failures } = await pacingOf(log, sink.name)
  if (Math.max(notBefore, retryAt) > (await log.engine.now())) return

  // Taking the sink costs a commit, so a backlog that has not changed is left alone.
  const isDue = await flushPredicate(log, settings, false)
  const backlog = await backlogOf(log.db, sink.name, from)
  const waiting = backlog.map((session) => [session, isDue(session)])
  const state = digestOf(JSON.stringify([configured.addedAt, failures, retryAt, waiting]))
  if (backlog.length === 0 || lastBacklogs.get(sink.name) === state) return
  await asSender(log, sink.name, signal, async (sender) => {
    await deliverBacklog(log, configured, sender, { flush: false, attempts: 1, longestWaitMs: POLL_MS, ref })
    lastBacklogs.set(sink.name, state)
  })
}
