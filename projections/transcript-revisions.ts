import { STORED_NAMES } from '../src/model/projection.js'
import type { Precedence, SessionRows } from './part.js'
import type { SessionRow } from './sessions.js'
import { messageCountOf, type Revision, type TranscriptRow, transcript } from './transcript.js'

/** A message that is written again without end must not make its row grow without end. */
const MOST_REVISIONS = 32

export function revisionOf(row: TranscriptRow): Revision {
  const { kind, position, entry, item, fragments, bytes, source, line, lastLine, hiddenAtLine, hiddenBy } = row
  const revision = { kind, position, entry, item, fragments, bytes, source, line, lastLine }
  return row.state === 'compacted' && hiddenAtLine ? { ...revision, compaction: { hiddenAtLine, hiddenBy } } : revision
}

/** Keeps a revision that is not shown, for when its file loses the one that is. The first always stays. */
export function keepRevision(row: TranscriptRow, revision: Revision): void {
  row.otherRevisions = [...(row.otherRevisions ?? []), revision]
  if (row.otherRevisions.length > MOST_REVISIONS) row.otherRevisions.splice(1, 1)
}

/** Takes the last of the other revisions that a source has, or with none named, the last of all. */
export function takeRevision(row: TranscriptRow, source?: number | null): Revision | undefined {
  const kept = row.otherRevisions?.findLast((revision) => source === undefined || revision.source === source)
  keepOnly(row, (revision) => revision !== kept)
  return kept
}

/** A source has become the latest copy: its revisions replace those of the sources that it passed. */
export async function promoteRevisions(
  { rows, session }: SessionRows,
  source: number,
  overtaken: readonly number[],
): Promise<void> {
  const held = await rows.find(transcript, (eb) =>
    eb.and([
      eb('sessionId', '=', session.sessionId),
      eb('source', 'in', overtaken),
      eb(STORED_NAMES.otherRevisions, 'is not', null),
    ]),
  )
  for (const row of held) {
    const kept = takeRevision(row, source)
    if (!kept) continue
    keepRevision(row, revisionOf(row))
    show(session, row, kept)
    rows.put(transcript, row)
  }
}

/** A source lost its lines from one on. Each message that it revised there falls back to a revision that survives. */
export async function fallBack({ rows, session }: SessionRows, source: number, line: number): Promise<void> {
  const isLost = (revision: Revision): boolean => revision.source === source && (revision.lastLine ?? 0) >= line
  const revised = await rows.find(transcript, (eb) =>
    eb('sessionId', '=', session.sessionId).and(
      eb(STORED_NAMES.otherRevisions, 'is not', null).or('fragments', 'is not', null),
    ),
  )
  for (const row of revised) {
    for (const revision of [row, ...(row.otherRevisions ?? [])]) if (isLost(revision)) dropFragments(revision, line)
    keepOnly(row, (revision) => !isLost(revision))
    const kept = isLost(row) ? (takeRevision(row, source) ?? takeRevision(row)) : undefined
    if (kept) show(session, row, kept)
    // Writing the message again was what had brought it back into the context.
    if (kept?.source === source && kept.compaction && kept.compaction.hiddenAtLine < line && row.state === 'active') {
      Object.assign(row, kept.compaction, { state: 'compacted' })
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
  const otherRevisions = row.otherRevisions?.filter(stays)
  row.otherRevisions = otherRevisions?.length ? otherRevisions : null
}

function show(session: SessionRow, row: TranscriptRow, { compaction: _, ...revision }: Revision): void {
  session.messageCount -= messageCountOf(row)
  Object.assign(row, revision)
  session.messageCount += messageCountOf(row)
}

export function isHeldByLater({ source, state }: TranscriptRow, precedence: Precedence | undefined): boolean {
  return source !== null && state !== 'dropped' && precedence?.behind.includes(source) === true
}
