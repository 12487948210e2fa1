import { listWatermarks } from '../../../../projections/watermarks.js'
import { JournalError } from '../../../model/journal-error.js'
import { finishPurges } from '../../../sessions/lifecycle/erase.js'
import { type Finding, type Inspection, repairable } from '../finding.js'

export async function* unfinishedPurges({ log, signal }: Inspection): AsyncGenerator<Finding> {
  async function finish(): Promise<void> {
    if (await finishPurges(log, signal)) return
    throw new JournalError('journal_busy', 'A long reader keeps the bytes on disk. Repair again when it is done.')
  }
  for (const { sessionId } of await listWatermarks(log.db, 'purge'))
    yield repairable(
      'unfinished_purge',
      { sessionId },
      'The session is purged, but its bytes may still be on disk.',
      finish,
    )
}
