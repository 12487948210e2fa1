import { findWatermark, type Watermark, watermarks } from '../../projections/watermarks.js'
import { JournalError } from '../model/journal-error.js'
import { type Database, type Projection, raisedAmong, raisesIn } from '../model/projection.js'
import type { Formats } from '../model/reading.js'
import { damagedLog } from './event-row.js'

/** What a projection's rows were folded with. */
export interface Versions {
  /** The projection's own version, plus one for each time that a reader was raised. It is all that version 0.1 checks. */
  version: number
  /** Those that are above 1. */
  parts?: Record<string, number>
  readers?: Record<string, number>
}

/** The watermark of a projection's tables, or of the shadow tables that a rebuild fills. */
export type Mark = Watermark<Versions>
export type MarkKind = 'projection' | 'rebuild'

export const marks = watermarks<Mark['detail']>()

export function markKey(kind: MarkKind | 'refold', { name }: Pick<Projection, 'name'>): string {
  return `${kind}:${name}`
}

export function findMark(db: Database, kind: MarkKind, projection: Projection): Promise<Mark | undefined> {
  return findWatermark(db, '', markKey(kind, projection))
}

export function versionsOf({ version, raisedParts, followsReaders }: Projection, formats: Formats): Versions {
  const readers = followsReaders && raisedAmong(formats.all)
  return { version: version + raisesIn(readers), parts: raisedParts, readers }
}

/** Whether the tables have the shape that this program expects, whichever readers filled them. */
export function isUsable(mark: Mark | undefined, { version }: Projection): mark is Mark {
  return mark !== undefined && mark.detail.version - raisesIn(mark.detail.readers) === version
}

/**
 * The core's version while an upgrade from format 1 rebuilds it. A program of that format which has the journal open
 * looks at nothing but this number before it commits, and stops at any above 1.
 */
export const UPGRADING = 1.5

/** Whether the core's tables are those of format 1, which a reader that cannot upgrade them reads as they are. */
export function isOfFirstFormat(mark: Mark | undefined): mark is Mark {
  return mark !== undefined && mark.detail.version - raisesIn(mark.detail.readers) <= UPGRADING
}

export function markAt(kind: MarkKind, projection: Projection, position: number, detail: Versions): Mark {
  return { sessionId: '', key: markKey(kind, projection), kind, position, host: null, path: null, detail }
}

/** A newer program has taken a projection over, as in a deploy. Nothing is wrong with the journal or with this program. */
export class Superseded extends JournalError {}

/** A lower version must neither fold into a newer one's tables, nor rebuild them back. */
export function checkNotNewer(mark: Mark | undefined, projection: Projection, own: Versions): void {
  const refusal = superseded(mark, projection, own)
  if (refusal) throw refusal
}

export function superseded(mark: Mark | undefined, { name }: Projection, own: Versions): JournalError | undefined {
  if (!mark) return undefined
  const { version, parts, readers } = mark.detail
  const newer = higherAmong(parts, own.parts) ?? higherAmong(readers, own.readers)
  if (version <= own.version && newer === undefined) return undefined
  const problem = newer
    ? `was folded with a newer version of "${newer}" than this program has`
    : `is at version ${version}, and this program has ${own.version}`
  const message = `The projection "${name}" ${problem}. Upgrade it`
  if (name === 'core') return new JournalError('journal_too_new', `${message}.`)
  return new Superseded('projection_stalled', `${message}, or after a rollback call rebuild with downgrade: true.`)
}

function higherAmong(stored: Versions['parts'], own: Versions['parts']): string | undefined {
  return stored && Object.entries(stored).find(([name, version]) => version > (own?.[name] ?? 1))?.[0]
}

export function checkAtHead(mark: Mark | undefined, projection: Projection, own: Versions, head: number): void {
  checkNotNewer(mark, projection, own)
  if (mark?.detail.version !== own.version || mark.position < head) throw behind(projection)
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
