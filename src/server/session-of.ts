import type { Session, SessionInfo } from '../index.js'
import { JournalError } from '../model/journal-error.js'
import { sessionNotFound } from '../sessions/resolve-session.js'
import type { Call, Operation } from './operation.js'

export const WRITE_HEADERS: Operation['headers'] = ['Idempotency-Key', 'Lease-Id']

export const leaseKey = (sessionId: string, leaseId: string): string => `${sessionId}\n${leaseId}`

/** The session in the path, through the caller's lease if it names one. */
export function sessionOf({ journal, leases, id, leaseId, idempotencyKey }: Call<unknown, unknown>): Session {
  if (leaseId === undefined) return journal.session(id)
  const lease = leases.use(leaseKey(id, leaseId))
  if (lease) return lease.session
  if (idempotencyKey !== undefined) return journal.session(id).underLostLease()
  const message = `The lease on "${id}" ran out, or is of another server. Acquire a new one, and read the session again.`
  throw new JournalError('lease_lost', message)
}

export async function infoOf(session: Session): Promise<SessionInfo> {
  const info = await session.info()
  if (!info) throw sessionNotFound(session.id)
  return info
}
