import type { Rows } from '../src/model/projection.js'
import type { SessionRow } from './sessions.js'
import { counts, type Revision, type TranscriptRow, transcript } from './transcript.js'

/** A message that is written again without end must not make its row grow without end. */
const MOST_SPARES = 32

export function revisionOf(row: TranscriptRow): Revision {
  const { kind, position, entry, item, fragments, bytes, source, line, lastLine, hiddenAtLine, hiddenBy } = row
  const revision = { kind, position, entry, item, fragments, bytes, source, line, lastLine }
  return row.state === 'compacted' && hiddenAtLine ? { ...revision, compaction: { hiddenAtLine, hiddenBy } } : revision
}

/** Keeps a revision that is not shown, for when its file loses the one that is. The first always stays. */
export function keepSpare(row: TranscriptRow, revision: Revision): void {
  row.spares = [...(row.spares ?? []), revision]
  if (row.spares.length > MOST_SPARES) row.spares.splice(1, 1)
}

/** Takes the last spare that a source has, or with none named, the last of all. */
export function takeSpare(row: TranscriptRow, source?: number | null): Revision | undefined {
  const spare = row.spares?.findLast((revision) => source === undefined || revision.source === source)
  keepOnly(row, (revision) => revision !== spare)
  return spare
}

/** A source has become the latest copy: its revisions replace those of the sources that it passed. */
export async function promoteSpares(
  rows: Rows,
  session: SessionRow,
  source: number,
  overtaken: readonly number[],
): Promise<void> {
  const held = await rows.find(transcript, (eb) =>
    eb.and([eb('sessionId', '=', session.sessionId), eb('source', 'in', overtaken), eb('spares', 'is not', null)]),
  )
  for (const row of held) {
    const spare = takeSpare(row, source)
    if (!spare) continue
    keepSpare(row, revisionOf(row))
    show(session, row, spare)
    rows.put(transcript, row)
  }
}

/** A source lost its lines from one on. Each message that it revised there falls back to a revision that survives. */
export async function fallBack(rows: Rows, session: SessionRow, source: number, line: number): Promise<void> {
  const isLost = (revision: Revision): boolean => revision.source === source && (revision.lastLine ?? 0) >= line
  const revised = await rows.find(transcript, (eb) =>
    eb('sessionId', '=', session.sessionId).and(eb('spares', 'is not', null).or('fragments', 'is not', null)),
  )
  for (const row of revised) {
    for (const revision of [row, ...(row.spares ?? [])]) if (isLost(revision)) dropFragments(revision, line)
    keepOnly(row, (revision) => !isLost(revision))
    const spare = isLost(row) ? (takeSpare(row, source) ?? takeSpare(row)) : undefined
    if (spare) show(session, row, spare)
    // Writing the message again was what had brought it back into the context.
    if (
      spare?.source === source &&
      spare.compaction &&
      spare.compaction.hiddenAtLine < line &&
      row.state === 'active'
    ) {
      Object.assign(row, spare.compaction, { state: 'compacted' })
    }
    rows.put(transcript, row)
  }
}

function dropFragments(revision: Revision, fromLine: number): void {
  const fragments = revision.fragments?.filter(([, , line]) => line < fromLine)
  const last = fragments?.at(-1)
  if (last) Object.assign(revision, { fragments, position: last[0], entry: last[1], lastLine: last[2] })
}

function keepOnly(row: TranscriptRow, stays: (revision: Revision) => boolean): void {
  const spares = row.spares?.filter(stays)
  row.spares = spares?.length ? spares : null
}

function show(session: SessionRow, row: TranscriptRow, { compaction: _, ...revision }: Revision): void {
  session.messageCount -= counts(row)
  Object.assign(row, revision)
  session.messageCount += counts(row)
}
