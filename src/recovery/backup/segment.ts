import { FORMAT_VERSION } from '../../../migrations/migrations.js'
import { EVENT_COLUMNS, type EventRow } from '../../engines/engine.js'
import { NEWLINE } from '../../formats/split-records.js'
import { rowHash } from '../../log/event-row.js'
import { isName } from '../../model/check.js'
import { codeOf, JournalError } from '../../model/journal-error.js'
import { asObject, isCount, isObject, type JsonObject, tryParse } from '../../model/json.js'
import { LAST_TIME, MIB } from '../../model/limits.js'
import { blanked, type Heads, verifies } from '../event-source.js'
import type { Listing, Place } from '../places/place.js'
import { withChecksum, withoutChecksum } from './checksummed-json.js'

const ROW_START = '{"position":'
const LINE_BREAK = Buffer.from('\n')
const NAME = /^(\d{12,})-(\d{12,})-([0-9a-f]{16})\.segment$/

/** One file of a backup. It never changes: other content has another name. */
export interface Segment {
  file: string
  first: number
  last: number
  bytes: number
  /** An encrypted backup has only the keyed digest in the name. */
  sha256?: string
  /** In an encrypted backup, that of its last row. A reader who has that row need not download it again. */
  lastHash?: string
}

export function segmentRange(file: string): { first: number; last: number } | undefined {
  const [, first, last] = NAME.exec(file) ?? []
  return first === undefined ? undefined : { first: Number(first), last: Number(last) }
}

/** A line of JSON for each envelope, then the payload as it is stored. `spares` lie beyond its range. docs/storage.md has the format. */
export function encodeSegment(
  place: Place,
  rows: readonly EventRow[],
  spares: readonly EventRow[] = [],
): { segment: Segment; content: Buffer } {
  const all = [...rows, ...spares]
  const pieces = all.flatMap(({ position, payload, ...envelope }) => [
    Buffer.from(`${JSON.stringify({ position, ...envelope, stored: payload.length })}\n`),
    payload,
    LINE_BREAK,
  ])
  const format = all.reduce((highest, { version }) => Math.max(highest, version), 1)
  const content = Buffer.concat([Buffer.from(`session-journal segment ${format}\n`), ...pieces])
  const [first, last] = [rows[0]?.position ?? 0, rows.at(-1)?.position ?? 0]
  const checksum = place.digest(content)
  const file = `${String(first).padStart(12, '0')}-${String(last).padStart(12, '0')}-${checksum.slice(0, 16)}.segment`
  const proof = place.isEncrypted ? { lastHash: rows.at(-1)?.hash } : { sha256: checksum }
  return { segment: { file, first, last, bytes: content.length, ...proof }, content }
}

export function matchesName(place: Place, file: string, content: Buffer): boolean {
  return NAME.exec(file)?.[3] === place.digest(content).slice(0, 16)
}

/** Only on a remote: the envelope of a pulled event, whose payload is in another machine's backup. No journal has such a row. */
const OMITTED = 'omitted' as EventRow['codec']

export const omitted = (row: EventRow): EventRow => blanked(row, OMITTED)
export const isOmitted = ({ codec }: EventRow): boolean => codec === OMITTED

/** The rows that verify, and that `wanted` takes. After damage it looks for the next row, so damage costs only the rows that it touches. */
export function* decodeSegment(
  content: Buffer,
  wanted: (row: EventRow) => boolean = () => true,
  { allowsOmitted = false } = {},
): Generator<EventRow> {
  let lineEnd = -1
  for (let start = content.indexOf(ROW_START); start >= 0; ) {
    if (lineEnd < start) lineEnd = content.indexOf(NEWLINE, start)
    if (lineEnd < 0) return
    // An envelope never holds this text, so only the last one on a line can be whole.
    const next = content.indexOf(ROW_START, start + 1)
    const row = next < 0 || next > lineEnd ? rowAt(content, start, lineEnd) : undefined
    const isWhole =
      row &&
      wanted(row) &&
      (allowsOmitted && isOmitted(row) ? row.payload.length === 0 && rowHash(row) === row.hash : verifies(row))
    if (isWhole) yield row
    start = isWhole ? content.indexOf(ROW_START, lineEnd + row.payload.length) : next
  }
}

function rowAt(content: Buffer, start: number, lineEnd: number): EventRow | undefined {
  const line = tryParse(content.toString('utf8', start, lineEnd))
  if (!isObject(line) || !isCount(line.stored)) return undefined
  const envelope = Object.fromEntries(EVENT_COLUMNS.map((column) => [column, line[column]]))
  const row = { ...envelope, payload: content.subarray(lineEnd + 1, lineEnd + 1 + line.stored) } as EventRow
  return isWellFormed(row) ? row : undefined
}

/** A hash vouches for the values, and not for their types. */
function isWellFormed(row: EventRow): boolean {
  const { position, version, commitStart, commitEnd, sequence, recordedAt, size } = row
  const isJson = (text: unknown): boolean => text === null || (typeof text === 'string' && isObject(tryParse(text)))
  return (
    [position, version, commitStart, commitEnd, sequence, recordedAt, size].every(isCount) &&
    recordedAt <= LAST_TIME &&
    [row.journalId, row.commitId, row.digest, row.payloadHash, row.hash].every(isName) &&
    [row.stream, row.type].every((text) => typeof text === 'string' && text !== '') &&
    [row.owner, row.slice, row.previousHash].every((text) => text === null || typeof text === 'string') &&
    [row.header, row.meta].every(isJson)
  )
}

export const MANIFEST = 'manifest.json'

export interface Manifest {
  /** The highest format among its events, so that a program which could misread one refuses the backup. */
  format: number
  journalId: string
  /** The last event's, and its hash. */
  position: number
  hash: string | null
  updatedAt: string
  segments: Segment[]
  /** Empty in an encrypted backup, whose every run would otherwise upload a line for each session. */
  heads: Heads
}

const ENCRYPTED_MANIFEST_BYTES = 64 * MIB

/** `undefined` if there is none, or it is damaged. */
export async function readManifest(place: Place): Promise<Manifest | undefined> {
  const content = await place.get(MANIFEST, place.isEncrypted ? ENCRYPTED_MANIFEST_BYTES : undefined).catch((error) => {
    if (codeOf(error) !== 'journal_corrupt') throw error
  })
  const manifest = content && withoutChecksum(place, content)
  const format = manifest?.format
  if (!manifest || !isCount(format)) return undefined
  if (format <= FORMAT_VERSION) return isManifest(manifest) ? manifest : undefined
  throw new JournalError(
    'journal_too_new',
    `The backup at ${place.location} has format ${format}. Upgrade session-journal.`,
  )
}

function isManifest(manifest: JsonObject): manifest is JsonObject & Manifest {
  const { journalId, position, hash, segments, heads } = manifest
  const isSegment = ({ file, first, last, bytes }: JsonObject): boolean =>
    isName(file) && [first, last, bytes].every(isCount)
  const isHead = (head: JsonObject): boolean => isCount(head.sequence) && isCount(head.position) && isName(head.hash)
  return (
    isName(journalId) &&
    isCount(position) &&
    (hash === null || isName(hash)) &&
    Array.isArray(segments) &&
    segments.map(asObject).every(isSegment) &&
    isObject(heads) &&
    Object.values(heads).map(asObject).every(isHead)
  )
}

/** This is the commit of a backup: until it is in place, the segments that it names are not needed. */
export async function writeManifest(place: Place, { format, ...rest }: Manifest): Promise<void> {
  await place.put(MANIFEST, withChecksum(place, { format, ...rest }))
}

/** In the order of their first positions, whether or not the manifest names them. */
export function segmentFiles({ files }: Listing): Segment[] {
  const segments = [...files].flatMap(([file, bytes]) => {
    const range = segmentRange(file)
    return range ? [{ file, ...range, bytes }] : []
  })
  return segments.sort((a, b) => a.first - b.first)
}
