import { setTimeout as sleep } from 'node:timers/promises'
import type { Health, Journal } from '../index.js'
import { JournalError } from '../model/journal-error.js'

const PATIENCE_MS = 3000

/** The library waits out a failover. A probe must hear of it meanwhile. */
export async function promptHealth(journal: Journal): Promise<Health> {
  const answered = new AbortController()
  const late = sleep(PATIENCE_MS, undefined, { signal: answered.signal }).then((): never => {
    throw new JournalError(
      'journal_unavailable',
      `The database has not answered in ${PATIENCE_MS} ms. Check that it runs.`,
    )
  })
  return Promise.race([journal.health(), late]).finally(() => answered.abort())
}
