import { existsSync, statSync } from 'node:fs'
import type { SourceState, SourceWatermark } from '../../../../projections/sources.js'
import { listWatermarks } from '../../../../projections/watermarks.js'
import type { Log } from '../../../log/log.js'
import { stampOf } from '../../../model/source.js'
import { findDivergence, sizeOfExtents } from '../../../sources/extents.js'
import { FileHistories } from '../../../sources/file-histories.js'
import { SourceFile } from '../../../sources/source-file.js'
import { damagedLines } from '../damaged-lines.js'
import { isDeleted } from '../deletions.js'
import { guarded } from '../failures.js'
import { counted, type Finding, type Inspection, note, run, unsafe } from '../finding.js'

/** Looks into what the journal holds of each file that is still there. */
export async function* storedSources(inspection: Inspection): AsyncGenerator<Finding> {
  const { log, deep, pause } = inspection
  const histories = new FileHistories(log.db)

  async function* examine(source: SourceWatermark, path: string): AsyncGenerator<Finding> {
    const { sessionId, detail } = source
    if (!existsSync(path) || (await isDeleted(log, sessionId))) return
    yield* damagedLines(
      inspection,
      source,
      await (detail.text ? histories.textExtentsOf(source) : histories.extentsOf(source)),
    )

    const earlier = detail.generation - 1
    const lost =
      earlier > 0 && detail.mode === 'lines'
        ? sizeOfExtents(await histories.extentsOf(source, earlier)) - detail.size
        : 0
    if (lost > 0) {
      const undo = run('restore', sessionId, '--generation', earlier, '--force')
      yield note(
        'source_shrunken',
        { sessionId, path },
        `The file was rewritten ${counted(lost, 'byte')} shorter, and both versions are kept. To undo it: ${undo}`,
      )
    }

    const looksSynced = (): boolean => stampOf(statSync(path)) === detail.stat
    if (deep && looksSynced() && !(await isAsStored(log, histories, source)) && looksSynced()) {
      const problem = "The file differs from the journal's copy although nothing wrote to it, so check its disk."
      yield unsafe('source_differs', { sessionId, path }, `${problem} ${run('restore', sessionId, '--to', 'DIR')}`)
    }
  }

  const sources = await listWatermarks<SourceState>(log.db, 'source', { host: log.hostScope })
  for (const [index, source] of sources.entries()) {
    const path = source.path as string
    yield* guarded({ sessionId: source.sessionId, path }, examine(source, path))
    await pause(index / sources.length)
  }
}

/** Compares byte for byte. */
export async function isAsStored({ db }: Log, histories: FileHistories, source: SourceWatermark): Promise<boolean> {
  return SourceFile.use(
    source.path as string,
    async (file) =>
      file.size === source.detail.size && !(await findDivergence(db, file, await histories.extentsOf(source), 'bytes')),
  )
}
