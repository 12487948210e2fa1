import type { Log } from '../log/log.js'
import { RowCache } from '../log/row-cache.js'
import { newId } from '../model/ids.js'
import { type HolderRow, holders, JOURNAL, LONGEST_STALL_MS, stallStart } from './holders.js'
import { thisProcess } from './process-identity.js'

/** Runs work that keeps every writer out for long. Leases and runs do not age meanwhile, in any process. */
export async function stalling<Result>(log: Log, work: () => Promise<Result>): Promise<Result> {
  const id = newId()
  const stall = await changeHolders(log, async (rows, now): Promise<HolderRow> => {
    const row = { sessionId: JOURNAL, key: id, holderId: id, process: thisProcess(), expiresAt: now + LONGEST_STALL_MS }
    rows.put(holders, row)
    return row
  })
  try {
    return await work()
  } finally {
    await changeHolders(log, (rows, now) => end(rows, stall, now))
  }
}

/** Gives each hold back the time that it lost. Also clears away the stalls of purges that were killed. */
async function end(rows: RowCache, stall: HolderRow, now: number): Promise<void> {
  const start = stallStart(stall)
  for (const holder of await rows.find(holders, (eb) => eb.and([]))) {
    if (holder.sessionId === JOURNAL) {
      if (holder.key === stall.key || holder.expiresAt <= now) rows.delete(holders, JOURNAL, holder.key)
    } else if (holder.expiresAt > start) rows.put(holders, { ...holder, expiresAt: holder.expiresAt + now - start })
  }
}

/** Not through the queue, which takes nothing more once the journal is closing. */
function changeHolders<Result>(
  { engine }: Log,
  change: (rows: RowCache, now: number) => Promise<Result>,
): Promise<Result> {
  return engine.write(async (transaction) => {
    const rows = new RowCache(transaction)
    const result = await change(rows, (await transaction.head()).now)
    rows.save()
    return result
  })
}
