import { JournalError, type Session } from '../../index.js'

/** The receipt of a transaction. It is a record in the transaction's own commit, but no message. */
export interface Operation {
  id: string
  fingerprint: string
}

/** The record after which the earlier operation ids are free again. */
export const CLEARED = { operation: null }

export async function readOperations(session: Session): Promise<Operation[]> {
  const records = (await session.records()).items as { type?: string; role?: string; operation?: Operation | null }[]
  const receipts = records.filter(({ type, role }) => !type && !role).map(({ operation }) => operation)
  return receipts.slice(receipts.lastIndexOf(null) + 1).flatMap((operation) => operation ?? [])
}

export async function wasApplied(session: Session, { id, fingerprint }: Operation): Promise<boolean> {
  const earlier = (await readOperations(session)).find((operation) => operation.id === id)
  if (earlier && earlier.fingerprint !== fingerprint) {
    const message = `The operation "${id}" was already applied with a different transaction. Use a new operationId.`
    throw new JournalError('idempotency_conflict', message)
  }
  return earlier !== undefined
}
