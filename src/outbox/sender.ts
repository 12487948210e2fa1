import type { Commit } from '../log/commit.js'
import type { Log } from '../log/log.js'
import { newId } from '../model/ids.js'
import { JournalError } from '../model/journal-error.js'
import { BEATS_PER_TTL, type Hold, hold, holders, liveHold, whileHeld } from '../sessions/holders.js'

/** No session can have this id. */
const OWNER = '\u0001outbox'

/** The right to call one sink, which one process has at a time. */
export interface Sender {
  /** Also aborts when the right is lost. */
  signal: AbortSignal
  /** Commits only if no other process has taken over. */
  commit(change: (commit: Commit) => unknown): Promise<void>
}

/** Runs `work` as the sink's only sender. Gives `undefined` at once if another is at work. */
export async function asSender<T>(
  log: Log,
  name: string,
  callers: AbortSignal,
  work: (sender: Sender) => Promise<T>,
): Promise<T | undefined> {
  const held: Hold = { sessionId: OWNER, key: name, holderId: newId(), ttlMs: log.limits.heartbeatMs }
  const isOurs = await log.submit({
    bytes: 0,
    async decide(commit): Promise<boolean> {
      const { holderId = held.holderId } = (await liveHold(commit, OWNER, name)) ?? {}
      if (holderId === held.holderId) hold(commit, held)
      return holderId === held.holderId
    },
  })
  if (!isOurs) return undefined

  const lost = new AbortController()
  const commit: Sender['commit'] = async (change) => {
    const stillOurs = await whileHeld(log, held, async (commit) => {
      hold(commit, held)
      await change(commit)
    })
    if (stillOurs) return
    lost.abort()
    throw new JournalError(
      'lease_lost',
      `Another process took the sink "${name}" over while this one was silent. It goes on there.`,
    )
  }
  const stopBeating = log.every(held.ttlMs / BEATS_PER_TTL, () => commit(() => undefined))
  const release = (): Promise<unknown> => whileHeld(log, held, ({ rows }) => rows.delete(holders, OWNER, name))
  const forget = log.beforeClosing(release)
  try {
    return await work({ signal: AbortSignal.any([callers, lost.signal]), commit })
  } finally {
    stopBeating()
    forget()
    if (!log.signal().aborted) await release()
  }
}
