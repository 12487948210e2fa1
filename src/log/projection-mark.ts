import { findWatermark, type Watermark, watermarks } from '../../projections/watermarks.js'
import { JournalError } from '../model/journal-error.js'
import type { Database, Projection, Rows } from '../model/projection.js'
import { damagedLog } from './damaged-log.js'

/** The watermark of a projection's tables, or of the shadow tables that a rebuild fills. */
export type Mark = Watermark<{ version: number }>
export type MarkKind = 'projection' | 'rebuild'

export const marks = watermarks<Mark['detail']>()

export function markKey(kind: MarkKind, { name }: Pick<Projection, 'name'>): string {
  return `${kind}:${name}`
}

export function findMark(db: Database, kind: MarkKind, projection: Projection): Promise<Mark | undefined> {
  return findWatermark(db, '', markKey(kind, projection))
}

export function moveMark(rows: Rows, kind: MarkKind, projection: Projection, position: number): void {
  const detail = { version: projection.version }
  rows.put(marks, { sessionId: '', key: markKey(kind, projection), kind, position, host: null, path: null, detail })
}

/** A lower version must neither fold into a newer one's tables, nor rebuild them back. */
export function checkNotNewer(mark: Mark | undefined, { name, version }: Projection): void {
  if (!mark || mark.detail.version <= version) return
  const message = `The projection "${name}" is at version ${mark.detail.version}, and this program has ${version}. Upgrade it.`
  throw new JournalError(name === 'core' ? 'journal_too_new' : 'projection_stalled', message)
}

export function checkAtHead(mark: Mark | undefined, projection: Projection, head: number): void {
  checkNotNewer(mark, projection)
  if (mark?.detail.version !== projection.version || mark.position < head) throw behind(projection)
  checkNotBeyond(mark, head)
}

/** The log has lost its end. `head` must be read after the mark, or a commit in between would look the same. */
export function checkNotBeyond(mark: Mark | undefined, head: number): void {
  if (!mark || mark.position <= head) return
  throw damagedLog(`The log ends at position ${head}, but it once reached ${mark.position}.`)
}

export function behind({ name }: Projection): JournalError {
  const message = `The projection "${name}" is behind the log. Open the journal for writing, or run: session-journal rebuild`
  return new JournalError('projection_stalled', message)
}
