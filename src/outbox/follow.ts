import { setTimeout as sleep } from 'node:timers/promises'
import { backlogOf } from '../../projections/outbox.js'
import type { Log } from '../log/log.js'
import { digestOf } from '../model/ids.js'
import { deliverBacklog, flushing, type Outlet } from './deliver-backlog.js'
import { pacingOf } from './pacing.js'
import { asSender } from './sender.js'

const POLL_MS = 500

interface Following {
  signal: AbortSignal
  /** Whether it keeps the process alive. */
  ref: boolean
  onFirstRound?(): void
}

/** Delivers what is due, sink beside sink, until the signal aborts. */
export async function follow(
  log: Log,
  outlets: () => Promise<Outlet[]>,
  { signal, ref, onFirstRound }: Following,
): Promise<void> {
  const busy = new Map<string, Promise<unknown>>()
  const seen = new Map<string, string>()
  for (let first = true; !signal.aborted; first = false) {
    for (const outlet of await outlets().catch(() => [])) {
      const { name } = outlet.sink
      if (busy.has(name)) continue
      // Whatever went wrong is tried again: a failure of the sink shows in its status, one of the journal to its writers.
      const work = deliverDue(log, outlet, { signal, ref }, seen).catch(() => seen.delete(name))
      busy.set(
        name,
        work.finally(() => busy.delete(name)),
      )
    }
    if (first) void Promise.all(busy.values()).then(onFirstRound)
    await sleep(POLL_MS, undefined, { signal, ref }).catch(() => undefined)
  }
  await Promise.all(busy.values())
}

async function deliverDue(
  log: Log,
  outlet: Outlet,
  { signal, ref }: Following,
  seen: Map<string, string>,
): Promise<void> {
  const { sink, settings, from } = outlet
  const { notBefore, retryAt = 0, failures } = await pacingOf(log.db, sink.name)
  if (Math.max(notBefore, retryAt) > (await log.engine.now())) return

  // Taking the sink costs a commit, so a backlog that has not changed is left alone.
  const isDue = await flushing(log, settings, false)
  const backlog = await backlogOf(log.db, sink.name, from)
  const state = digestOf(JSON.stringify([failures, retryAt, backlog.map((session) => [session, isDue(session)])]))
  if (backlog.length === 0 || seen.get(sink.name) === state) return
  await asSender(log, sink.name, signal, async (sender) => {
    await deliverBacklog(log, outlet, sender, {
      flush: false,
      attempts: 1,
      longestWaitMs: POLL_MS,
      ref,
      onSlice: () => undefined,
    })
    seen.set(sink.name, state)
  })
}
