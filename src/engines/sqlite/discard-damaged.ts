import { connectToWrite } from './connection.js'
import { vacuum } from './vacuum.js'

/** Removes the derived tables that are damaged, for the projector to make again. */
export async function discardDamaged(path: string, lockWaitMs: number): Promise<void> {
  const connection = await connectToWrite(path, lockWaitMs)
  try {
    await connection.transaction(async () => connection.forgetDamagedTables())
  } finally {
    connection.close()
  }
  // Their pages now belong to nothing, and only a rewrite of the file gives them back.
  await vacuum(path, lockWaitMs)
}
