import { setTimeout as sleep } from 'node:timers/promises'
import { listWatermarks, type Watermark, watermarks } from '../../../projections/watermarks.js'
import { Mutex } from '../../engines/mutex.js'
import type { Log } from '../../log/log.js'
import { ensure } from '../../model/ensure.js'
import { newId } from '../../model/ids.js'
import { codeOf, throwIfAborted } from '../../model/journal-error.js'
import type { Database } from '../../model/projection.js'
import { isStalled, stalling } from '../holders.js'

/**
 * On SQLite a vacuum writes the whole file anew, because rebalanced pages keep stale copies of rows. Writers wait,
 * about a second for each 100 MB, and fail with `journal_busy` past `limits.lockWaitMs`. Leases and runs do not age
 * meanwhile, and `health()` answers.
 *
 * One vacuum serves all the purges and erasures that are ready when it begins, from any process. Those that come while
 * it runs share the next. Calls that are awaited in turn each have their own, unless it is postponed.
 *
 * | it is pending because | `health().status` | it is run by |
 * |---|---|---|
 * | it was postponed | `ok` | `vacuum`, or a purge or an erasure in a program that does not postpone |
 * | a long read was in its way, or it was killed | `degraded` | the same, `repair`, or the next boot of such a program |
 */
export interface VacuumResult {
  /** A long reader, or a writer that kept the lock, was in the way. The bytes are still on disk. */
  pending?: true
}

/** Content that can no longer be read, and whose bytes may still be on disk. */
export type VacuumRequest = Watermark<{ requestedAt: number; postponed: boolean; after: Watermark['kind'] }>

/** The kinds of work that end in a request. */
const BEFORE_VACUUM: Watermark['kind'][] = ['purge', 'erasure']
/** How long a vacuum waits for such work, so that it serves that too. */
const GATHER_MS = 2000
const READER_WAIT_MS = 5000
const POLL_MS = 25

export function vacuumRequests(db: Database): Promise<VacuumRequest[]> {
  return listWatermarks(db, 'vacuum')
}

/** Ends the watermarks of work that has made its content unreadable, and leaves the bytes to a vacuum. */
export function requestVacuum({ engine, postponesVacuum }: Log, finished: readonly Watermark[]): Promise<void> {
  return engine.write(async (transaction) => {
    const detail = { requestedAt: (await transaction.head()).now, postponed: postponesVacuum }
    // Another process may have done the same work, and its vacuum too.
    const left = new Set((await transaction.getRows(watermarks(), finished)).map(identityOf))
    const ended = finished.filter((mark) => left.has(identityOf(mark)))
    const requests = ended.map(
      (mark): VacuumRequest => ({
        ...mark,
        key: `vacuum:${newId()}`,
        kind: 'vacuum',
        host: null,
        path: null,
        detail: { after: mark.kind, ...detail },
      }),
    )
    transaction.deleteRows(watermarks(), ended)
    transaction.putRows(watermarks(), requests)
  })
}

function identityOf({ sessionId, key }: { sessionId?: unknown; key?: unknown }): string {
  return `${sessionId}\n${key}`
}

/**
 * Says whether no bytes are left. `isAwaited` is for a purge or an erasure whose caller waits for that. Upkeep, such
 * as a boot, leaves alone what another program has postponed.
 */
export async function vacuumIfDue(log: Log, { isAwaited }: { isAwaited: boolean }): Promise<boolean> {
  const requests = await vacuumRequests(log.db)
  if (requests.length === 0) return true
  const isDue = !log.postponesVacuum && (isAwaited || requests.some(({ detail }) => !detail.postponed))
  return isDue && vacuum(log)
}

interface Rounds {
  mutex: Mutex
  next?: Promise<boolean>
}

const rounds = new WeakMap<Log, Rounds>()

/** Serves the requests that were made before it, and says whether it could. Calls that come during a round share the next. */
export function vacuum(log: Log): Promise<boolean> {
  const shared = ensure(rounds, log.whole, (): Rounds => ({ mutex: new Mutex() }))
  shared.next ??= shared.mutex.run(async () => {
    shared.next = undefined
    try {
      return await serveRequests(log.whole)
    } catch (error) {
      if (codeOf(error) === 'journal_busy') return false
      throw error
    }
  })
  return shared.next
}

async function serveRequests(log: Log): Promise<boolean> {
  const { db, engine, limits } = log
  const awaited = new Set((await vacuumRequests(db)).map(identityOf))
  if (awaited.size === 0) return true

  async function scrub(): Promise<boolean> {
    const requests = await vacuumRequests(db)
    if (!requests.some((request) => awaited.has(identityOf(request)))) return true
    if (!(await engine.scrub(Math.min(READER_WAIT_MS, limits.lockWaitMs)))) return false
    await engine.write(async (transaction) => transaction.deleteRows(watermarks(), requests))
    return true
  }

  await waitWhile(log, GATHER_MS, async () => (await listWatermarks(db, BEFORE_VACUUM)).length > 0)
  if (engine.dialect !== 'sqlite') return scrub()
  // SQLite writes its whole file anew, under the lock. A process that is doing so may be serving these requests too.
  for (let givesWay = true; ; ) {
    const done = await stalling(log, scrub, { givesWay })
    if (done !== undefined) return done
    // One that was killed where it cannot be seen must not hold this up for long.
    givesWay = await waitWhile(log, limits.lockWaitMs, () => isStalled(log))
  }
}

/** Says whether the condition ended in time. */
async function waitWhile(log: Log, limitMs: number, condition: () => Promise<boolean>): Promise<boolean> {
  for (const deadline = performance.now() + limitMs; performance.now() < deadline; await sleep(POLL_MS)) {
    throwIfAborted(log.signal())
    if (!(await condition())) return true
  }
  return false
}
