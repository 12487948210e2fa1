import type { Commit } from '../log/commit.js'
import type { Log } from '../log/log.js'
import type { Row, Table } from '../model/table.js'
import { isDead, type ProcessIdentity, thisProcess } from './process-identity.js'

/** Two beats may be late before a hold runs out. */
const BEATS_PER_TTL = 3

export interface HolderRow extends Row {
  holderId: string
  process: ProcessIdentity
  expiresAt: number
}

export const holders: Table<HolderRow> = {
  name: 'holders',
  columns: { holderId: 'text', process: 'json', expiresAt: 'integer' },
}

/** One process's claim on a lease or a run. */
export interface Hold extends Row {
  holderId: string
  ttlMs: number
}

export function isLive(holder: HolderRow | undefined, now: number): holder is HolderRow {
  return holder !== undefined && now < holder.expiresAt && !isDead(holder.process)
}

export function hold({ rows, now }: Commit, { sessionId, key, holderId, ttlMs }: Hold): void {
  rows.put(holders, { sessionId, key, holderId, process: thisProcess(), expiresAt: now + ttlMs })
}

/** Runs `change` on a hold that nobody has taken over, and says whether there was one. */
export function whileHeld(
  log: Log,
  { sessionId, key, holderId }: Hold,
  change: (commit: Commit, holder: HolderRow) => void,
): Promise<boolean> {
  return log.submit({
    bytes: 0,
    want: (commit) => commit.rows.want(holders, sessionId, key),
    async decide(commit): Promise<boolean> {
      const holder = await commit.rows.get(holders, sessionId, key)
      if (holder?.holderId === holderId) change(commit, holder)
      return holder?.holderId === holderId
    },
  })
}

/** Beats until it is stopped, or `renew` no longer finds its hold. */
export function keepAlive(log: Log, held: Hold, renew: (commit: Commit, holder: HolderRow) => void): () => void {
  const stop = log.every(held.ttlMs / BEATS_PER_TTL, async () => {
    if (!(await whileHeld(log, held, renew))) stop()
  })
  return stop
}
