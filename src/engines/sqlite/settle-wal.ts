import { closeSync, fsyncSync, openSync, readSync, writeSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { codeOf } from '../../model/journal-error.js'
import { MIB } from '../../model/limits.js'
import type { Connection } from './connection.js'

const CHECKPOINT_WAIT_MS = 250

/**
 * A commit whose fsync failed can be in a leftover WAL without being on disk, and all that followed it would go with it.
 * A checkpoint alone would not do: a reader can hold it up, and a power cut in the middle of it needs the WAL.
 */
export async function settleWal(connection: Connection, path: string): Promise<void> {
  await connection.transaction(async () => writeAgain(`${path}-wal`))
  // This only keeps the WAL short, and a journal on a full disk must still open.
  await checkpoint(connection, CHECKPOINT_WAIT_MS).catch((error) => {
    if (codeOf(error) !== 'disk_full') throw error
  })
}

/** After a failed fsync the system takes the pages for written, so another fsync would pass them by. */
function writeAgain(path: string): void {
  const descriptor = openSync(path, 'r+')
  try {
    const chunk = Buffer.allocUnsafe(MIB)
    for (let offset = 0, length = 1; length > 0; ) {
      length = readSync(descriptor, chunk, 0, chunk.length, offset)
      if (length > 0) offset += writeSync(descriptor, chunk, 0, length, offset)
    }
    fsyncSync(descriptor)
  } finally {
    closeSync(descriptor)
  }
}

/** Moves the whole WAL into the file and empties it. Says whether other connections let it, within the time. */
export async function checkpoint(connection: Connection, waitMs: number): Promise<boolean> {
  const deadline = performance.now() + waitMs
  for (;;) {
    const busy = await connection.pragma('wal_checkpoint(TRUNCATE)')
    if (busy === 0) return true
    if (performance.now() > deadline) return false
    await sleep(1 + Math.random() * 4)
  }
}
