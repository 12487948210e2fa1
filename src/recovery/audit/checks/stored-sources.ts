import { existsSync, statSync } from 'node:fs'
import { isDeleted } from '../../../../projections/session-queries.js'
import type { SourceWatermark } from '../../../../projections/sources.js'
import { decodeLines } from '../../../formats/slice-reader.js'
import { stampOf } from '../../../model/source.js'
import type { Warning } from '../../../sources/report.js'
import { readDocument } from '../../../sources/stores/documents/read-document.js'
import { bytesOf, type Extent, FileHistories, sizeOfExtents } from '../../../sources/stores/files/file-histories.js'
import { isAsStored } from '../../../sources/stores/files/masked-files.js'
import { howToJoin, joinedContent } from '../../../sources/stores/files/split-files.js'
import {
  type Check,
  counted,
  type Finding,
  guarded,
  type Inspection,
  note,
  resumeRepaired,
  run,
  unsafe,
} from '../finding.js'

/** Looks into what the journal holds of each file that is still there. */
export async function* storedSources(inspection: Inspection): AsyncGenerator<Finding> {
  const { log, deep, pause } = inspection
  const histories = new FileHistories(log.db)

  async function* examine(source: SourceWatermark, path: string): AsyncGenerator<Finding> {
    const { sessionId, detail } = source
    if (!existsSync(path) || (await isDeleted(log.db, sessionId))) return
    yield* damagedLines(
      inspection,
      source,
      await (detail.text ? histories.textExtentsOf(source) : histories.extentsOf(source)),
    )

    if (await joinedContent(inspection.ingestion, histories, source, inspection.signal)) {
      const problem = 'The agent wrote on after an offload, so the file has only the later lines.'
      yield unsafe('source_split', { sessionId, path }, `${problem} ${howToJoin(source)}`)
      return
    }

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
    if (deep && looksSynced() && !(await isAsStored(log, histories, source, inspection.signal)) && looksSynced()) {
      const problem = "The file differs from the journal's copy although nothing wrote to it, so check its disk."
      yield unsafe('source_differs', { sessionId, path }, `${problem} ${run('restore', sessionId, '--to', 'DIR')}`)
    }
  }

  const sources = await inspection.ingestion.known.files()
  for (const [index, source] of sources.entries()) {
    const path = source.path as string
    yield* guarded({ sessionId: source.sessionId, path }, examine(source, path))
    await pause(index / sources.length)
  }
}

type LineWarning = Omit<Warning, 'path'>

/** One finding for all the damaged lines of a file, and a note if its last is unfinished. */
async function* damagedLines(
  { log, ingestion, pause }: Inspection,
  source: SourceWatermark,
  extents: readonly Extent[],
): AsyncGenerator<Finding> {
  const { sessionId } = source
  const path = source.path as string
  const seen: { first?: LineWarning; torn?: LineWarning; count: number } = { count: 0 }
  const warn = (warning: LineWarning): void => {
    if (warning.kind === 'torn_line') seen.torn = warning
    if (warning.kind !== 'damaged_line') return
    seen.first ??= warning
    seen.count++
  }

  // The journal keeps the lines of a document as bytes, and so never read them one by one.
  if (source.detail.mode === 'bytes')
    await readDocument(path, ingestion.stores.documentsAt(path), { limits: log.limits, warn }, () => pause())
  for (const extent of extents) {
    if (!('format' in extent.place)) continue
    decodeLines(extent.place, await bytesOf(log.db, extent), log.formats).damage.forEach(warn)
    await pause()
  }

  const { first, torn, count } = seen
  const remedy = resumeRepaired(sessionId)
  if (first)
    yield unsafe(
      'damaged_line',
      { sessionId, path, line: first.line },
      `The file has ${counted(count, 'damaged line')}. ${first.message} ${remedy}`,
    )
  if (torn)
    yield note(
      'torn_line',
      { sessionId, path, line: torn.line },
      `The last line is unfinished, as it is while the agent writes. ${remedy}`,
    )
}

/** Documents that have lost messages. An undo in the agent drops them too, so it is a note. */
export const shrunkenDocuments: Check = async function* ({ log, ingestion: { known, stores }, pause }) {
  for (const { sessionId, path, detail } of await known.documents()) {
    const { write, isTransient } = stores.ofDocument(detail.document)
    if (detail.generation === 1 || !write || isTransient || (await isDeleted(log.db, sessionId))) continue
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
