import { statSync } from 'node:fs'
import type { SessionRow } from '../../../projections/sessions.js'
import { listWatermarks, type Watermark } from '../../../projections/watermarks.js'
import type { Log } from '../../log/log.js'
import { isAbsence } from '../../model/journal-error.js'
import { stampOfDocument } from '../../model/source.js'

/** Whether a file of these sessions has changed since it was synced. Another host's files are not judged. */
export async function hasUnsyncedSource(
  { db, hostScope: host }: Log,
  sessions: readonly SessionRow[],
): Promise<boolean> {
  const sessionIds = sessions.filter(({ sourceCount }) => sourceCount > 0).map(({ sessionId }) => sessionId)
  const sources = await listWatermarks<{ stat?: string; absent?: true }>(db, ['source', 'document'], {
    host,
    sessionIds,
  })
  for (const source of sources) {
    if (source.detail.absent) continue
    // A document's stamp is kept once, for all the sessions in it.
    const [document] =
      source.kind === 'document'
        ? await listWatermarks<{ stamp: string }>(db, 'stamp', { host, path: source.path as string })
        : []
    if (differs(source, document?.detail.stamp ?? source.detail.stat)) return true
  }
  return false
}

/** A file that is gone has nothing more to give. One that cannot be looked at may have. */
function differs({ kind, path }: Watermark, synced: string | undefined): boolean {
  try {
    const wal = kind === 'document' ? statSync(`${path}-wal`, { throwIfNoEntry: false }) : undefined
    return stampOfDocument(statSync(path as string), wal) !== synced
  } catch (error) {
    return !isAbsence(error)
  }
}
