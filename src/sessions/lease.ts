import { getSession } from '../../projections/sessions.js'
import type { Commit } from '../log/commit.js'
import type { Log } from '../log/log.js'
import { checkOptions, is } from '../model/check.js'
import { newId } from '../model/ids.js'
import { JournalError } from '../model/journal-error.js'
import { LONGEST_TIMER_MS } from '../model/limits.js'
import { type Hold, hold, holders, isLive, keepAlive, whileHeld } from './holders.js'

const KEY = 'lease'
const DEFAULT_TTL_MS = 30_000

export interface LeaseOptions {
  /** How long the holder may be silent before it loses the lease. 30 seconds by default. */
  ttlMs?: number
}

export function wantLease(commit: Commit, sessionId: string): void {
  commit.rows.want(holders, sessionId, KEY)
}

/** The fence. It is checked under the journal's lock, in the commit of the write itself. */
export async function checkLease({ rows, now }: Commit, sessionId: string, leaseId: string | undefined): Promise<void> {
  const holder = await rows.get(holders, sessionId, KEY)
  if (leaseId === undefined && isLive(holder, now)) {
    const message = `Process ${holder.process.pid} holds the lease on "${sessionId}". Write through lease.session, or wait for its release.`
    throw new JournalError('lease_held', message)
  }
  if (leaseId !== undefined && (holder?.holderId !== leaseId || now >= holder.expiresAt)) {
    throw new JournalError(
      'lease_lost',
      `The lease on "${sessionId}" ran out or was released. Acquire a new one, and read the session again.`,
    )
  }
}

export async function acquireLease(
  log: Log,
  sessionId: string,
  options: LeaseOptions,
): Promise<{ leaseId: string; release(): Promise<void> }> {
  checkOptions(options, { ttlMs: is.integer(1, LONGEST_TIMER_MS) })
  const held: Hold = { sessionId, key: KEY, holderId: newId(), ttlMs: options.ttlMs ?? DEFAULT_TTL_MS }
  await log.submit({
    bytes: 0,
    want: (commit) => wantLease(commit, sessionId),
    async decide(commit): Promise<void> {
      if ((await getSession(commit.rows, sessionId))?.status === 'purged') {
        throw new JournalError('session_deleted', `The session "${sessionId}" was purged, for good. Use a new id.`)
      }
      // A commit whose answer was lost is run again, and finds its own hold.
      const isOurs = (await commit.rows.get(holders, sessionId, KEY))?.holderId === held.holderId
      if (!isOurs) await checkLease(commit, sessionId, undefined)
      hold(commit, held)
    },
  })

  // Others may have written once it ran out, so it is never revived.
  const stop = keepAlive(log, held, (commit, { expiresAt }) =>
    commit.now < expiresAt ? hold(commit, held) : commit.rows.delete(holders, sessionId, KEY),
  )
  let released: Promise<unknown> | undefined
  const release = async (): Promise<void> => {
    stop()
    forget()
    released ??= whileHeld(log, held, ({ rows }) => rows.delete(holders, sessionId, KEY))
    await released
  }
  const forget = log.beforeClosing(release)
  return { leaseId: held.holderId, release }
}
