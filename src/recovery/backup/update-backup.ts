import { listWatermarks } from '../../../projections/watermarks.js'
import type { EventRow } from '../../engines/engine.js'
import {
  lastPosition,
  lostRanges,
  positionsOf,
  scanEnvelopes,
  scanStored,
  undeclared,
} from '../../log/event-queries.js'
import { checkFormat, damagedEvent, type Envelope, openEnvelope } from '../../log/event-row.js'
import type { Log } from '../../log/log.js'
import { currentReplacement, REPLACED } from '../../log/replacements.js'
import { sessionStream } from '../../model/ids.js'
import { invalidInput, JournalError, throwIfAborted } from '../../model/journal-error.js'
import { MIB } from '../../model/limits.js'
import type { ReplacementHeader } from '../../model/mask.js'
import type { WorkOptions } from '../../model/progress.js'
import type { Database } from '../../model/projection.js'
import { erasedIf, verifies } from '../event-source.js'
import type { Listing, Place } from '../places/place.js'
import {
  encodeSegment,
  isOmitted,
  MANIFEST,
  type Manifest,
  omitted,
  readManifest,
  type Segment,
  segmentFiles,
  writeManifest,
} from './segment.js'

const SEGMENT_BYTES = 8 * MIB
/** A smaller last segment is written again with the new events, so that following does not make a file each second. */
const OPEN_SEGMENT_BYTES = MIB
/** An encrypted backup is uploaded, and others may download it, so far less of it is written again. */
const OPEN_ENCRYPTED_BYTES = 16 * 1024
/** About what a row's line takes in a segment. */
const ENVELOPE_BYTES = 600

/** The place's manifest, or a first one. Refuses a place that holds anything else than this journal's past. */
export async function openBackup({ db, journalId }: Pick<Log, 'db' | 'journalId'>, place: Place): Promise<Manifest> {
  const { location } = place
  const manifest = await readManifest(place)
  if (!manifest) {
    const listing = await place.list()
    if (listing.files.has(MANIFEST) || segmentFiles(listing).length > 0) {
      throw new JournalError(
        'journal_corrupt',
        `The manifest of ${location} is missing or damaged. Its segments can still be replayed; back up to a new folder.`,
      )
    }
    const first = {
      format: 1,
      journalId,
      position: 0,
      hash: null,
      updatedAt: new Date().toISOString(),
      segments: [],
      heads: {},
    }
    await writeManifest(place, first)
    return first
  }
  if (manifest.journalId !== journalId)
    throw invalidInput(`${location} is the backup of another journal, and was left as it is. Use a new folder.`)
  const last = await db.selectFrom('events').select('hash').where('position', '=', manifest.position).executeTakeFirst()
  if ((last?.hash ?? null) !== manifest.hash) {
    throw invalidInput(
      `${location} holds events that this journal lacks, and was left as it is. Replay from it, or use a new folder.`,
    )
  }
  return manifest
}

export interface UpdateOptions extends WorkOptions {
  /** The rows of which only the envelope is written. */
  omits?(row: Envelope): boolean
}

/** Adds the new events, and writes again the segments that a purge or an erasure has reached, or that are gone. */
export async function updateBackup(
  log: Log,
  place: Place,
  before: Manifest,
  options: UpdateOptions,
): Promise<{ manifest: Manifest; events: number }> {
  const { db } = log
  const listing = await place.list()
  const head = await lastPosition(db)
  const purged = await purgedSince(db, before.position, head)
  const replaced = await replacedSince(db, before.position, head)
  const openBytes = place.isEncrypted ? OPEN_ENCRYPTED_BYTES : OPEN_SEGMENT_BYTES
  const merged = place.isEncrypted && head > before.position ? dueForMerging(before.segments) : []
  const stale = new Set<Segment>()
  for (const segment of before.segments) {
    const isOpen = head > before.position && segment === before.segments.at(-1) && segment.bytes < openBytes
    if (
      isOpen ||
      merged.includes(segment) ||
      replaced.some((position) => segment.first <= position && position <= segment.last) ||
      listing.files.get(segment.file) !== segment.bytes ||
      (await holdsPurged(db, segment, purged))
    )
      stale.add(segment)
  }

  const heads = new Map(Object.entries(before.heads))
  const manifest = {
    ...before,
    updatedAt: new Date().toISOString(),
    segments: before.segments.filter((segment) => !stale.has(segment)),
  }
  let events = 0
  const onRow = ({ position, version, stream, sequence, hash }: EventRow, isSpare?: boolean): void => {
    manifest.format = Math.max(manifest.format, version)
    if (position <= before.position || isSpare) return
    events++
    Object.assign(manifest, { position, hash })
    if (!place.isEncrypted) heads.set(stream, { sequence, position, hash })
    options.onProgress?.({ done: position - before.position, total: head - before.position, unit: 'events' })
  }
  const ranges: Pick<Segment, 'first' | 'last'>[] = []
  for (const segment of stale) {
    const first = merged.indexOf(segment) > 0 ? (ranges.pop() as Segment).first : segment.first
    ranges.push({ first, last: segment.last === before.position ? head : segment.last })
  }
  if (head > before.position && ranges.at(-1)?.last !== head) ranges.push({ first: before.position + 1, last: head })
  for (const range of ranges)
    manifest.segments.push(...(await writeSegments(db, place, listing, range, purged, onRow, options)))

  manifest.segments.sort((a, b) => a.first - b.first)
  manifest.heads = Object.fromEntries(heads)
  if (ranges.length > 0) await writeManifest(place, manifest)
  // Also those that a killed run left. They go before the run ends, since they may hold what was purged or erased.
  const named = new Set(manifest.segments.map(({ file }) => file))
  for (const { file } of segmentFiles(listing)) if (!named.has(file)) await place.delete(file)
  return { manifest, events }
}

/**
 * The small segments before the last, from the oldest that merging makes four times as large. So a byte is written a few
 * times at most, and segments stay few. The last is left out, so that a reader who is up to date needs none of them.
 */
function dueForMerging(segments: readonly Segment[]): Segment[] {
  const small: Segment[] = []
  let [bytes, due] = [0, 0]
  for (const segment of segments.slice(0, -1).reverse()) {
    if (segment.bytes >= OPEN_SEGMENT_BYTES) break
    small.push(segment)
    bytes += segment.bytes
    if (bytes >= 4 * segment.bytes) due = small.length
  }
  return small.slice(0, due).reverse()
}

/** The streams purged after a position, and those whose purge is unfinished, so that their rows may still have content. */
async function purgedSince(db: Database, after: number, head: number): Promise<Set<string>> {
  const streams = new Set((await listWatermarks(db, 'purge')).map(({ sessionId }) => sessionStream(sessionId)))
  for await (const { stream } of scanEnvelopes(db, { type: 'session.purged', after, before: head + 1 }))
    streams.add(stream)
  return streams
}

/** The positions up to `after` whose payloads have been replaced since: originals, and their earlier replacements. */
async function replacedSince(db: Database, after: number, head: number): Promise<number[]> {
  const positions: number[] = []
  if (after === 0) return positions
  for await (const row of scanEnvelopes(db, { type: REPLACED, after, before: head + 1 })) {
    const earlier = await positionsOf(db, { stream: row.stream, before: after + 1 }, row.sequence)
    positions.push(originalPosition(row), ...earlier)
  }
  return positions.filter((position) => position <= after)
}

function originalPosition(row: Envelope): number {
  return row.type === REPLACED ? (openEnvelope(row).header as ReplacementHeader).position : row.position
}

/** The row that has the payload of a replaced one now. It may be newer than all that this run copies. */
async function replacementFor(db: Database, row: EventRow): Promise<EventRow> {
  const replacement = await currentReplacement(db, originalPosition(row))
  if (replacement && replacement.position > row.position && replacement.codec !== 'replaced' && verifies(replacement))
    return replacement
  throw damagedEvent(row.position, 'is replaced, and its replacement is missing or damaged')
}

async function holdsPurged(db: Database, { first, last }: Segment, purged: ReadonlySet<string>): Promise<boolean> {
  if (purged.size === 0) return false
  const owners = db
    .selectFrom('events')
    .select(['stream', 'owner'])
    .distinct()
    .where('position', '>=', first)
    .where('position', '<=', last)
  return (await owners.execute()).some(({ stream, owner }) => purged.has(owner ?? stream))
}

/**
 * A segment with a replaced row also has its replacement, as a spare if that lies beyond it. So one rename removes the
 * text and keeps the event, wherever a kill or another erasure comes, and whichever files a copy of the folder lacks.
 */
async function writeSegments(
  db: Database,
  place: Place,
  { files }: Listing,
  { first, last }: Pick<Segment, 'first' | 'last'>,
  purged: ReadonlySet<string>,
  onRow: (row: EventRow, isSpare?: boolean) => void,
  { signal, omits }: UpdateOptions,
): Promise<Segment[]> {
  const segments: Segment[] = []
  const rows: EventRow[] = []
  const spares = new Map<number, EventRow>()
  let bytes = 0
  let reached = first - 1
  const flush = async (): Promise<void> => {
    throwIfAborted(signal)
    const { segment, content } = encodeSegment(place, rows.splice(0), [...spares.values()])
    spares.clear()
    // A name never has other content, so an upload that was cut short goes on where it stopped.
    if (!place.isEncrypted || files.get(segment.file) !== segment.bytes) await place.put(segment.file, content)
    segments.push(segment)
    bytes = 0
  }
  // A damaged journal must not take the place of a good copy.
  const checkReaches = async (position: number): Promise<void> => {
    const [gap] =
      position > reached + 1 ? undeclared({ from: reached + 1, to: position - 1 }, await lostRanges(db)) : []
    if (gap) throw damagedEvent(gap.from, 'is missing')
    reached = position
  }

  for await (const row of scanStored(db, { after: first - 1, before: last + 1 })) {
    await checkReaches(row.position)
    if (!verifies(row)) throw damagedEvent(row.position, 'does not match its hash')
    checkFormat(row)
    const kept = omits?.(row) ? omitted(row) : erasedIf(purged, row)
    rows.push(kept)
    onRow(row)
    spares.delete(row.position)
    if (kept.codec === 'replaced') {
      const spare = await replacementFor(db, row)
      spares.set(spare.position, spare)
      onRow(spare, true)
      bytes += spare.payload.length + ENVELOPE_BYTES
    }
    bytes += (isOmitted(kept) ? 0 : row.payload.length) + ENVELOPE_BYTES
    if (bytes >= SEGMENT_BYTES) await flush()
  }
  await checkReaches(last + 1)
  if (rows.length > 0) await flush()
  return segments
}
