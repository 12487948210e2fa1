import type { Commit } from '../log/commit.js'
import { JournalError } from '../model/journal-error.js'
import { holders, liveHold } from './holders.js'

export const LEASE_KEY = 'lease'

export function wantLease(commit: Commit, sessionId: string): void {
  commit.rows.want(holders, sessionId, LEASE_KEY)
}

/** The fence. It is checked under the journal's lock, in the commit of the write itself. */
export async function checkLease(commit: Commit, sessionId: string, leaseId: string | undefined): Promise<void> {
  const holder = await liveHold(commit, sessionId, LEASE_KEY)
  if (leaseId !== undefined) {
    if (holder?.holderId === leaseId) return
    const message = `The lease on "${sessionId}" ran out or was released. Acquire a new one, and read the session again.`
    throw new JournalError('lease_lost', message)
  }
  if (holder) {
    const message = `Process ${holder.process.pid} holds the lease on "${sessionId}". Write through lease.session, or wait for its release.`
    throw new JournalError('lease_held', message)
  }
  // Once another handle has passed a lapsed lease, nothing may revive it.
  if (await commit.rows.get(holders, sessionId, LEASE_KEY)) commit.rows.delete(holders, sessionId, LEASE_KEY)
}
