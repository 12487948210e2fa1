import { writeSync } from 'node:fs'

// Upgrades a journal, and names each of its transactions. At the end of the Nth, before its commit, the fault comes.
const [library, target, fault, at] = process.argv.slice(2)
const { openEngine, openJournal, sql } = await import(library)

const FAULTS = {
  kill: () => process.kill(process.pid, 'SIGKILL'),
  // What PostgreSQL says when it cannot extend a file.
  full: (db) => sql`do $$ begin raise exception 'No space left on device' using errcode = '53100'; end $$`.execute(db),
}

try {
  const engine = await openEngine(target, { readOnly: true, create: false, lockWaitMs: 30_000 })
  const prototype = Object.getPrototypeOf(engine)
  await engine.close()
  const { write } = prototype
  let count = 0
  prototype.write = function (work, options) {
    const caller = /at (?:async )?(\S+)/.exec(new Error().stack.split('\n')[2])[1]
    const untilFault = async (transaction) => {
      const result = await work(transaction)
      writeSync(1, `${caller}\n`)
      if (++count >= Number(at)) await FAULTS[fault](transaction.db)
      return result
    }
    return write.call(this, untilFault, options)
  }
  const journal = await openJournal(target)
  await journal.close()
} catch (error) {
  writeSync(2, String(error.code ?? error.stack))
  process.exit(1)
}
