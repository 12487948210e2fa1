import type { DocumentState } from '../../../../projections/documents.js'
import { listWatermarks } from '../../../../projections/watermarks.js'
import { webuiBackup } from '../../../sources/documents/hermes-webui.js'
import { kindOf } from '../../../sources/documents/kinds.js'
import { isDeleted } from '../deletions.js'
import { type Check, counted, note, run } from '../finding.js'

/** An undo does this too, so it is a note: it says how to get the earlier version. */
export const shrunkenDocuments: Check = async function* ({ log, pause }) {
  for (const { sessionId, path, detail } of await listWatermarks<DocumentState>(log.db, 'document', {
    host: log.hostScope,
  })) {
    const kind = kindOf(detail.document)
    if (detail.generation === 1 || !kind.write || kind === webuiBackup || (await isDeleted(log, sessionId))) continue
    await pause()
    const dropped = log.db.selectFrom('transcript').where('sessionId', '=', sessionId).where('state', '=', 'dropped')
    const count = Number((await dropped.select(log.db.fn.countAll().as('count')).executeTakeFirstOrThrow()).count)
    const remedy = run('restore', sessionId, '--generation', detail.generation - 1, '--to', 'DIR')
    if (count > 0)
      yield note(
        'source_shrunken',
        { sessionId, path: path as string },
        `It has lost ${counted(count, 'message')}, which the journal holds. ${remedy}`,
      )
  }
}
