import { setImmediate as yieldToEventLoop } from 'node:timers/promises'
import { core } from '../../../projections/core.js'
import { listWatermarks, type Watermark, watermarks } from '../../../projections/watermarks.js'
import { USER_TABLE_PREFIX } from '../../log/define-projection.js'
import { scanEnvelopes } from '../../log/event-queries.js'
import type { Log } from '../../log/log.js'
import { dropRetired } from '../../log/shadow-tables.js'
import { throwIfAborted } from '../../model/journal-error.js'
import { MIB } from '../../model/limits.js'
import { forgetText } from '../search/forget-text.js'
import { stalling } from '../stall.js'

const BATCH_EVENTS = 500
const BATCH_BYTES = 8 * MIB
const SCRUB_WAIT_MS = 5000

/** Removes the bytes of every session that has a tombstone. Each step is safe to repeat. Says whether all are gone. */
export async function finishPurges(log: Log, signal: AbortSignal): Promise<boolean> {
  const pending = await listWatermarks(log.db, 'purge')
  if (pending.length === 0) return true
  const sessionIds = pending.map(({ sessionId }) => sessionId)

  for (const tombstone of pending) await erasePayloads(log, tombstone, signal)
  // A projection that is behind, or half rebuilt, still has rows from before the tombstone.
  await log.followers.feedAll(signal)
  await log.followers.resumeRebuilds([core], signal)
  await clearUserTables(log, sessionIds)
  await forgetText(log, sessionIds, signal)
  await dropRetired(log.engine, signal)
  throwIfAborted(signal)

  const scrub = (): Promise<boolean> => log.engine.scrub(Math.min(SCRUB_WAIT_MS, log.limits.lockWaitMs))
  // SQLite writes its whole file anew, under the lock.
  if (!(await (log.engine.dialect === 'sqlite' ? stalling(log, scrub) : scrub()))) return false
  await log.engine.write(async (transaction) => transaction.deleteRows(watermarks(), pending))
  return true
}

async function erasePayloads(
  { db, engine }: Log,
  { sessionId, position }: Watermark,
  signal: AbortSignal,
): Promise<void> {
  const positions: number[] = []
  let bytes = 0
  const flush = async (): Promise<void> => {
    throwIfAborted(signal)
    const batch = positions.splice(0)
    bytes = 0
    if (batch.length === 0) return
    await engine.write(({ db }) =>
      db
        .updateTable('events')
        .set({ codec: 'erased', payload: Buffer.alloc(0) })
        .where('position', 'in', batch)
        .execute(),
    )
    await yieldToEventLoop()
  }
  for await (const event of scanEnvelopes(db, { sessionId, before: position })) {
    if (event.codec === 'erased') continue
    bytes += event.size
    if (positions.push(event.position) >= BATCH_EVENTS || bytes >= BATCH_BYTES) await flush()
  }
  await flush()
}

/** Also those of projections that are stalled, or that only another program defines. */
async function clearUserTables({ db, engine }: Log, sessionIds: string[]): Promise<void> {
  const isUsers = (name: string): boolean => name.replace(/^next_/, '').startsWith(USER_TABLE_PREFIX)
  if (!(await engine.tableNames(db)).some(isUsers)) return
  for (const sessionId of sessionIds) {
    await engine.write(async ({ db }) => {
      for (const name of (await engine.tableNames(db)).filter(isUsers))
        await db.deleteFrom(name).where('sessionId', '=', sessionId).execute()
    })
  }
}
