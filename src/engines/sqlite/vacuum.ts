import { once } from 'node:events'
import { createRequire } from 'node:module'
import { Worker } from 'node:worker_threads'
import { connectToWrite } from './connection.js'
import { sqliteError } from './sqlite-error.js'

// Text rather than a file, so that it survives any bundler.
const PROGRAM = `
const { driver, path, timeout } = require('node:worker_threads').workerData
const db = new (require(driver))(path, { fileMustExist: true, timeout })
try {
  db.exec('pragma synchronous = FULL; pragma fullfsync = ON; pragma secure_delete = ON; vacuum')
} finally {
  db.close()
}`

/**
 * Writes the whole file anew, on another thread. Nothing less removes every trace of a row: when SQLite moves rows
 * between pages it can leave copies in a page's unused middle, which `secure_delete` does not reach.
 */
export async function vacuum(path: string, lockWaitMs: number): Promise<void> {
  const workerData = { driver: createRequire(import.meta.url).resolve('better-sqlite3'), path, timeout: lockWaitMs }
  try {
    await once(new Worker(PROGRAM, { eval: true, execArgv: [], workerData }), 'exit')
  } catch (error) {
    throw sqliteError(error, path)
  }
}

/** Removes the derived tables that are damaged, for the projector to make again. */
export async function discardDamaged(path: string, lockWaitMs: number): Promise<void> {
  const connection = await connectToWrite(path, lockWaitMs)
  try {
    const discarded = await connection.transaction(async () => connection.forgetDamagedTables())
    if (discarded.includes('watermarks')) {
      process.emitWarning(
        `The watermarks of ${path} were damaged. Its projections are made again from the log, but it has forgotten its remote and its backups. If it had any, add the remote and run each backup again.`,
      )
    }
  } finally {
    connection.close()
  }
  // Their pages now belong to nothing, and only a rewrite of the file gives them back.
  await vacuum(path, lockWaitMs)
}
