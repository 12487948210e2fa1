import type { Commit } from '../log/commit.js'
import type { LogStorage } from '../log/event-queries.js'
import type { LogWriter } from '../log/log.js'
import { RowCache } from '../log/row-cache.js'
import { digestOf, newId } from '../model/ids.js'
import { JournalError } from '../model/journal-error.js'
import { decodeRow, type Row, type Table } from '../model/projection.js'
import { isDead, type ProcessIdentity, thisProcess } from './process-identity.js'

/** Two heartbeats may be late before a hold runs out. */
export const BEATS_PER_TTL = 3

export interface HolderRow extends Row {
  holderId: string
  process: ProcessIdentity
  expiresAt: number
}

declare module '../model/projection.js' {
  interface Tables {
    holders: Stored<HolderRow>
  }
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

/** The session id of a stall: work that keeps every writer out of the whole journal, such as a vacuum. */
const JOURNAL = ''
/** A stall that has not ended is believed for this long, unless its process is seen to be dead. */
const LONGEST_STALL_MS = 15 * 60_000

function stallStart({ expiresAt }: HolderRow): number {
  return expiresAt - LONGEST_STALL_MS
}

/** No heartbeat can be written during a stall, so a hold that was good at its start stays so. */
function isLive(holder: HolderRow | undefined, now: number, stalls: readonly HolderRow[]): holder is HolderRow {
  if (holder === undefined || isDead(holder.process)) return false
  return (
    now < holder.expiresAt || stalls.some((stall) => isLive(stall, now, []) && stallStart(stall) < holder.expiresAt)
  )
}

/** Finds the hold under a key of a session, if it is live. */
export type LiveHolds = (sessionId: string, key: string) => Promise<HolderRow | undefined> | HolderRow | undefined

/** Under the lock, where the answer stays true until the commit. */
export async function liveHold({ rows, now }: Commit, sessionId: string, key: string): Promise<HolderRow | undefined> {
  const holder = await rows.get(holders, sessionId, key)
  const isLate = holder !== undefined && now >= holder.expiresAt
  const stalls = isLate ? await rows.find(holders, (eb) => eb('sessionId', '=', JOURNAL)) : []
  return isLive(holder, now, stalls) ? holder : undefined
}

/** For readers: as they are now, in one session or in all. */
export async function readHolds({ db, engine }: LogStorage, only?: string): Promise<LiveHolds> {
  const all = db.selectFrom('holders').selectAll()
  const stored = await (only === undefined ? all : all.where('sessionId', 'in', [only, JOURNAL])).execute()
  const now = await engine.now()
  const rows = stored.map((row) => decodeRow(holders, row))
  const stalls = rows.filter(({ sessionId }) => sessionId === JOURNAL)
  const live = new Map(
    rows.filter((row) => isLive(row, now, stalls)).map((row) => [`${row.sessionId}\n${row.key}`, row]),
  )
  return (sessionId, key) => live.get(`${sessionId}\n${key}`)
}

export function hold({ rows, now }: Commit, { sessionId, key, holderId, ttlMs }: Hold): void {
  rows.put(holders, { sessionId, key, holderId, process: thisProcess(), expiresAt: now + ttlMs })
}

/** Runs `change` on a hold that nobody has taken over, and says whether there was one. */
export function whileHeld(
  log: LogWriter,
  { sessionId, key, holderId }: Hold,
  change: (commit: Commit) => Promise<void> | void,
): Promise<boolean> {
  return log.submit({
    bytes: 0,
    want: (commit) => commit.rows.want(holders, sessionId, key),
    async decide(commit): Promise<boolean> {
      const holder = await commit.rows.get(holders, sessionId, key)
      if (holder?.holderId === holderId) await change(commit)
      return holder?.holderId === holderId
    },
  })
}

/** Sends heartbeats until it is stopped, or `renew` no longer finds its hold. */
export function keepAlive(log: LogWriter, held: Hold, renew: (commit: Commit) => Promise<void> | void): () => void {
  const stop = log.every(held.ttlMs / BEATS_PER_TTL, async () => {
    if (!(await whileHeld(log, held, renew))) stop()
  })
  return stop
}

export const LEASE_KEY = 'lease'

/** A lease's id names its tenant, since there may be no session yet that does. */
export function leaseIdFor(name: string, tenant: string | undefined): string {
  return tenant === undefined ? name : `${name}@${digestOf(tenant)}`
}

/** Whether an id that has no session yet is kept by another tenant's lease. No tenant stands for the journal itself. */
export async function isKeptFrom(commit: Commit, sessionId: string, tenant: string | undefined): Promise<boolean> {
  const leaseId = (await liveHold(commit, sessionId, LEASE_KEY))?.holderId
  return leaseId !== undefined && leaseId !== leaseIdFor(leaseId.replace(/@.*/, ''), tenant)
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

/** Whether some process is at work that keeps every writer out. */
export async function isStalled({ db, engine }: LogStorage): Promise<boolean> {
  const stalls = await db.selectFrom('holders').selectAll().where('sessionId', '=', JOURNAL).execute()
  const now = await engine.now()
  return stalls.some((stall) => isLive(decodeRow(holders, stall), now, []))
}

/**
 * Runs work that keeps every writer out for long. Leases and runs do not age meanwhile, in any process.
 * With `givesWay`, it runs nothing while another is at such work.
 */
export async function stalling<Result>(
  log: LogStorage,
  work: () => Promise<Result>,
  { givesWay }: { givesWay: boolean },
): Promise<Result | undefined> {
  const id = newId()
  const stall = await changeHolders(log, async (rows, now): Promise<HolderRow | undefined> => {
    const others = await rows.find(holders, (eb) => eb('sessionId', '=', JOURNAL))
    if (givesWay && others.some((other) => isLive(other, now, []))) return undefined
    const row = { sessionId: JOURNAL, key: id, holderId: id, process: thisProcess(), expiresAt: now + LONGEST_STALL_MS }
    rows.put(holders, row)
    return row
  })
  if (!stall) return undefined
  try {
    return await work()
  } finally {
    await changeHolders(log, (rows, now) => endStall(rows, stall, now))
  }
}

/** Gives each hold back the time that it lost. Also clears away the stalls of vacuums that were killed. */
async function endStall(rows: RowCache, stall: HolderRow, now: number): Promise<void> {
  const start = stallStart(stall)
  for (const holder of await rows.find(holders, (eb) => eb.and([]))) {
    if (holder.sessionId === JOURNAL) {
      if (holder.key === stall.key || holder.expiresAt <= now) rows.delete(holders, JOURNAL, holder.key)
    } else if (holder.expiresAt > start) rows.put(holders, { ...holder, expiresAt: holder.expiresAt + now - start })
  }
}

/** Not through the queue, which takes nothing more once the journal is closing. */
function changeHolders<Result>(
  { engine }: LogStorage,
  change: (rows: RowCache, now: number) => Promise<Result>,
): Promise<Result> {
  return engine.write(async (transaction) => {
    const rows = new RowCache(transaction)
    const result = await change(rows, (await transaction.head()).now)
    rows.save()
    return result
  })
}
