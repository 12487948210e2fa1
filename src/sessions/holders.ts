import type { Commit } from '../log/commit.js'
import type { Log } from '../log/log.js'
import { decodeRow, type Row, type Table } from '../model/table.js'
import { isDead, type ProcessIdentity, thisProcess } from './process-identity.js'

/** Two beats may be late before a hold runs out. */
export const BEATS_PER_TTL = 3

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

/** Holders of the whole journal's lock have no session. */
export const JOURNAL = ''
/** How long such a holder is believed, where its process cannot be seen. */
export const LONGEST_STALL_MS = 15 * 60_000

export function stallStart({ expiresAt }: HolderRow): number {
  return expiresAt - LONGEST_STALL_MS
}

/** Nobody can beat during a stall, so a hold that was good at its start stays so. */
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
export async function readHolds({ db, engine }: Log, only?: string): Promise<LiveHolds> {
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
  log: Log,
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

/** Beats until it is stopped, or `renew` no longer finds its hold. */
export function keepAlive(log: Log, held: Hold, renew: (commit: Commit) => Promise<void> | void): () => void {
  const stop = log.every(held.ttlMs / BEATS_PER_TTL, async () => {
    if (!(await whileHeld(log, held, renew))) stop()
  })
  return stop
}
