import type { Commit } from '../log/commit.js'
import type { LogWriter } from '../log/log.js'
import { whileLinked } from '../model/abort.js'
import { newId } from '../model/ids.js'
import { JournalError } from '../model/journal-error.js'
import { BEATS_PER_TTL, type Hold, hold, holders, liveHold, whileHeld } from './holders.js'

/** Work that one process does at a time. */
export interface Duty {
  /** An id that no session can have. */
  owner: string
  key: string
  /** For error messages. */
  name: string
}

/** The right to do a duty. */
export interface SoleHolder {
  /** Also aborts when the right is lost. */
  signal: AbortSignal
  /** Commits only if no other process has taken over. */
  commit(change: (commit: Commit) => unknown): Promise<void>
}

/** Gives `undefined` at once if another is at work. */
export async function asSoleHolder<T>(
  log: LogWriter,
  { owner, key, name }: Duty,
  callerSignal: AbortSignal,
  work: (holder: SoleHolder) => Promise<T>,
): Promise<T | undefined> {
  const held: Hold = { sessionId: owner, key, holderId: newId(), ttlMs: log.limits.heartbeatMs }
  const isOurs = await log.submit({
    bytes: 0,
    async decide(commit): Promise<boolean> {
      const { holderId = held.holderId } = (await liveHold(commit, owner, key)) ?? {}
      if (holderId === held.holderId) hold(commit, held)
      return holderId === held.holderId
    },
  })
  if (!isOurs) return undefined

  const lost = new AbortController()
  const commit: SoleHolder['commit'] = async (change) => {
    const stillOurs = await whileHeld(log, held, async (commit) => {
      hold(commit, held)
      await change(commit)
    })
    if (stillOurs) return
    lost.abort()
    throw new JournalError(
      'lease_lost',
      `Another process took ${name} over while this one was silent. It goes on there.`,
    )
  }
  const stopBeating = log.every(held.ttlMs / BEATS_PER_TTL, () => commit(() => undefined))
  const release = (): Promise<unknown> => whileHeld(log, held, ({ rows }) => rows.delete(holders, owner, key))
  const forget = log.beforeClosing(release)
  try {
    return await whileLinked(callerSignal, lost.signal, (signal) => work({ signal, commit }))
  } finally {
    stopBeating()
    forget()
    if (!log.signal().aborted) await release()
  }
}
