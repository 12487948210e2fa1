import { hash } from 'node:crypto'
import { promisify } from 'node:util'
import { type BrotliOptions, brotliCompress, brotliCompressSync, brotliDecompressSync, constants } from 'node:zlib'
import { FORMAT_VERSION } from '../../migrations/migrations.js'
import { type EventRow, tooNew } from '../engines/engine.js'
import { applyPins, decodeSlice } from '../formats/slice-reader.js'
import {
  type Chunk,
  type EventFacts,
  eventId,
  isOwnType,
  type JournalEvent,
  type LogEvent,
  type Meta,
  textOfChunk,
} from '../model/event.js'
import { canonicalJson, sessionOfStream } from '../model/ids.js'
import { codeOf, JournalError } from '../model/journal-error.js'
import { asObject, defined, tryParse } from '../model/json.js'
import type { ReplacementHeader } from '../model/mask.js'
import type { PackedPayload, Payload, SharedText } from '../model/payload.js'
import type { Formats } from '../model/reading.js'
import { findMedia, MEDIA_FROM_BYTES, parseWith } from './media-payload.js'

const REMEDY = 'Replay a backup, or for a SQLite journal run session-journal salvage on its file.'

/** For damage that is found in the log's own rows, by code that knows neither the journal's place nor its engine. */
export function damagedLog(problem: string, cause?: unknown): JournalError {
  return new JournalError('journal_corrupt', `${problem} ${REMEDY}`, cause)
}

export function damagedEvent(position: number, what: string, cause?: unknown): JournalError {
  return damagedLog(`The event at position ${position} ${what}.`, cause)
}

export function noneIfDamaged(error: unknown): undefined {
  if (codeOf(error) !== 'journal_corrupt') throw error
  return undefined
}

/** Inflating each message on its own halves the speed of a load, so small appends stay as they are. */
const COMPRESS_APPENDS_FROM_BYTES = 64 * 1024
const COMPRESS_FILES_FROM_BYTES = 512

const compress = promisify(brotliCompress)

function quickly(bytes: Buffer): BrotliOptions {
  const params = { [constants.BROTLI_PARAM_QUALITY]: 1, [constants.BROTLI_PARAM_SIZE_HINT]: bytes.length }
  return { params, chunkSize: Math.max(bytes.length >> 1, constants.Z_MIN_CHUNK) }
}

/** In hex, as everywhere: a Buffer for each hash would take a third of the time of a load. */
export function sha256(content: Buffer | string): string {
  return hash('sha256', content)
}

function pack(bytes: Buffer, compressed: Buffer | undefined, canonicalHash?: string): PackedPayload {
  const hash = sha256(bytes)
  const stored = compressed && compressed.length < bytes.length ? compressed : bytes
  const codec = stored === bytes ? 'plain' : 'brotli'
  return { codec, stored, size: bytes.length, hash, canonicalHash: canonicalHash ?? hash }
}

/** JSON in its writer's key order, and the canonical form of the same. */
export function jsonPayload(json: string, canonical: string, compressFromBytes?: number): Payload {
  const bytes = Buffer.from(json)
  const canonicalHash = sha256(canonical)
  const spans = bytes.length > MEDIA_FROM_BYTES ? findMedia(bytes) : undefined
  return spans?.length
    ? { json: bytes, spans, size: bytes.length, canonicalHash }
    : packJson(bytes, canonicalHash, compressFromBytes)
}

export function packJson(
  bytes: Buffer,
  canonicalHash: string,
  compressFromBytes = COMPRESS_APPENDS_FROM_BYTES,
): PackedPayload {
  const compressed = bytes.length >= compressFromBytes ? brotliCompressSync(bytes, quickly(bytes)) : bytes
  // An image in base64 shrinks by a quarter, which is not worth inflating it at each load.
  return pack(bytes, compressed.length < bytes.length / 2 ? compressed : undefined, canonicalHash)
}

/** The `body` and `payload` of a draft. */
export function bodyOf<T>(body: T): { body: T; payload: Payload } {
  return { body, payload: jsonPayload(JSON.stringify(body), canonicalJson(body)) }
}

/** Compresses off the main thread. */
export async function filePayload(bytes: Buffer): Promise<Payload> {
  return pack(bytes, bytes.length >= COMPRESS_FILES_FROM_BYTES ? await compress(bytes, quickly(bytes)) : undefined)
}

/** Masked bytes, compressed if the bytes that they replace may have been. */
export function maskedPayload(bytes: Buffer, isOfFile: boolean): PackedPayload {
  return packJson(bytes, sha256(bytes), isOfFile ? COMPRESS_FILES_FROM_BYTES : undefined)
}

export const NO_PAYLOAD: PackedPayload = pack(Buffer.alloc(0), undefined)

type StoredPayload = Pick<LoadedRow, 'position' | 'codec' | 'size' | 'payloadHash' | 'payload' | 'replacement'>

/** The exact bytes, with any media left as references, checked against their hash: the database's own checks do not notice a flipped bit. */
export function unpack(row: StoredPayload): Buffer {
  const { position, codec, size, payloadHash, payload } = row.codec === 'replaced' ? loadedReplacement(row) : row
  let cause: unknown
  try {
    const room = Math.max(size + 1, constants.Z_MIN_CHUNK)
    const bytes =
      codec === 'brotli' ? brotliDecompressSync(payload, { chunkSize: room, maxOutputLength: room }) : payload
    if (sha256(bytes) === payloadHash) return bytes
  } catch (error) {
    cause = error
  }
  throw damagedEvent(position, 'does not match its hash', cause)
}

function loadedReplacement({ position, replacement }: StoredPayload): EventRow {
  if (!replacement) throw new Error(`The replacement of the event at ${position} was not loaded.`)
  if (replacement instanceof JournalError) throw replacement
  return replacement
}

export type Envelope = Omit<EventRow, 'payload'>

/** Covers the stream's previous hash, the envelope and the exact payload, but not the codec, which a purge or an erasure changes. */
export function rowHash(row: Omit<Envelope, 'hash' | 'codec'>): string {
  // Version 0.1 does not check a row's version. With this prefix a later row fails its hash there, and is not misread.
  const prefix = row.version > 1 ? row.version : ''
  return sha256(
    prefix +
      JSON.stringify([
        row.previousHash,
        [row.version, row.journalId, row.commitId, row.commitStart, row.commitEnd, row.position],
        [
          row.stream,
          row.sequence,
          row.owner,
          row.type,
          row.slice,
          row.digest,
          row.recordedAt,
          row.header,
          row.meta,
          row.size,
        ],
        row.payloadHash,
      ]),
  )
}

/** Of a row whose payload has media, `meta.mediaBytes`. */
export function mediaBytesOf({ meta }: Pick<EventRow, 'meta'>): number | undefined {
  const bytes = meta?.includes('"mediaBytes":') ? asObject(tryParse(meta)).mediaBytes : undefined
  return typeof bytes === 'number' ? bytes : undefined
}

/** A row as the queries give it. If its payload has media, `loadMedia` has followed the references. */
export interface LoadedRow extends EventRow {
  /** With the codec `replaced`, the row that has its payload now. */
  replacement?: EventRow | JournalError
  media?: { json: Buffer; texts: SharedText[]; carried: string[] } | 'erased' | JournalError
}

/** An event without its payload, and with its type as stored. */
export interface OpenedEnvelope extends EventFacts {
  type: string
  header?: object
  erased: boolean
}

/** A later release may upgrade the journal while this one has it open. */
export function checkFormat({ position, version }: Envelope): void {
  if (version > FORMAT_VERSION) throw tooNew(`The event at position ${position}`, version)
}

/** Checks the envelope against its hash. */
export function openEnvelope(row: Envelope): OpenedEnvelope {
  if (rowHash(row) !== row.hash) throw damagedEvent(row.position, 'does not match its hash')
  checkFormat(row)
  const { position, stream, sequence, type, digest, recordedAt, size } = row
  const meta: Meta | undefined = row.meta === null ? undefined : JSON.parse(row.meta)
  return {
    position,
    stream,
    sessionId: sessionOfStream(row.owner ?? stream),
    sequence,
    type,
    slice: row.slice ?? undefined,
    digest,
    recordedAt,
    size: size + (meta?.mediaBytes ?? 0),
    header: row.header === null ? undefined : JSON.parse(row.header),
    meta,
    erased: row.codec === 'erased',
    hash: row.hash,
  }
}

/** Whether the payload of this type of event is only kept, for a restore or for another event, and never decoded. */
export function isOpaque(type: string): boolean {
  return type === 'source.stored' || type === 'document.stored' || type === 'journal.replaced'
}

/** The one place where stored JSON is taken for a member of the union. The hashes vouch that it is as it was written. */
export function decodeEvent(row: LoadedRow, formats: Formats): LogEvent {
  const envelope = openEnvelope(row)
  const { type: storedType } = envelope
  const { media } = row
  if (envelope.erased || media === 'erased') return { ...envelope, type: 'erased', storedType }
  const event = envelope as LogEvent
  if (isOpaque(storedType)) return event
  if (row.codec === 'replaced') {
    const { position, header } = loadedReplacement(row)
    event.replacement = { position, header: JSON.parse(header as string) as ReplacementHeader }
  }
  if (media instanceof JournalError) throw media
  if (media) Object.assign(event, { carried: media.carried, sharedTexts: media.texts })
  else if (event.meta?.mediaBytes !== undefined) throw new Error(`The media at ${row.position} was not loaded.`)
  const bytes = media?.json ?? unpack(row)
  const parse = media ? parseWith(media.texts.map(({ text }) => text)) : JSON.parse
  try {
    if (event.type === 'messages.appended') event.decoded = decodeSlice(event.header, bytes, event, formats, parse)
    else if (bytes.length > 0) event.body = parse(bytes.toString())
  } catch (error) {
    throw error instanceof SyntaxError ? damagedEvent(row.position, 'does not hold the JSON of its type', error) : error
  }
  if (event.replacement && event.decoded) applyPins(event.decoded, event.replacement.header)
  return isOwnType(storedType)
    ? event
    : { ...envelope, type: 'custom', storedType, header: undefined, body: event.body }
}

export function toJournalEvent(event: LogEvent): JournalEvent {
  const { slice, position, stream, sessionId, sequence, type, storedType } = event
  const recordedAt = new Date(event.recordedAt).toISOString()
  const data = dataOf(event)
  return defined({
    id: eventId(event),
    slice,
    position,
    stream,
    sessionId,
    sequence,
    type: storedType ?? type,
    data,
    recordedAt,
    hash: event.hash ?? '',
    machine: event.meta?.origin?.machine,
  })
}

function dataOf({ header, decoded, body, type, size }: LogEvent): unknown {
  if (type === 'erased') return null
  if (decoded)
    return { ...header, records: decoded.entries.filter(({ isHeld }) => !isHeld).map(({ record }) => record) }
  if (isOpaque(type)) return { ...header, bytes: size }
  if (type === 'run.written' && 'chunks' in body) return { ...header, ...body, ...asOneChunk(body.chunks) }
  return type === 'custom' && body !== undefined ? body : { ...header, ...asObject(body) }
}

/** For a program that takes each event for one chunk, as it was in format 1. Only strings can be joined. */
function asOneChunk(chunks: readonly Chunk[]): Partial<Chunk> {
  const text = chunks.map(textOfChunk).join('')
  const values = chunks.map(({ chunk }) => chunk)
  return values.every((value) => typeof value === 'string') ? { chunk: values.join(''), text } : { text }
}
