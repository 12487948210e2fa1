import type { SourceWatermark } from '../../../projections/sources.js'
import { decodeLines } from '../../formats/slice-reader.js'
import type { SliceHeader } from '../../model/event.js'
import { kindsFor } from '../../sources/documents/kinds.js'
import { readDocument } from '../../sources/documents/read-document.js'
import { bytesOf, type Extent } from '../../sources/extents.js'
import type { Warning } from '../../sources/report.js'
import { counted, type Finding, type Inspection, note, run, unsafe } from './finding.js'

type LineWarning = Omit<Warning, 'path'>

/** One finding for all the damaged lines of a file, and a note if its last is unfinished. */
export async function* damagedLines(
  { log, pause }: Inspection,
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
    await readDocument(path, kindsFor(path), { limits: log.limits, warn }, () => pause())
  for (const extent of extents.filter(({ place }) => 'format' in place)) {
    decodeLines(extent.place as SliceHeader, await bytesOf(log.db, extent)).damage.forEach(warn)
    await pause()
  }

  const { first, torn, count } = seen
  const remedy = `For a copy that the agent can resume: ${run('restore', sessionId, '--repaired', '--to', 'DIR')}`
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
