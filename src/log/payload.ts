import { hash } from 'node:crypto'
import { promisify } from 'node:util'
import { type BrotliOptions, brotliCompress, brotliCompressSync, brotliDecompressSync, constants } from 'node:zlib'
import type { EventRow } from '../engines/engine.js'
import type { Payload } from '../model/event.js'
import { canonicalJson } from '../model/ids.js'
import { damagedEvent } from './damaged-log.js'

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

function pack(bytes: Buffer, compressed: Buffer | undefined, canonical?: string): Payload {
  const exact = sha256(bytes)
  const canonicalHash = canonical === undefined ? exact : sha256(canonical)
  const stored = compressed && compressed.length < bytes.length ? compressed : bytes
  return { codec: stored === bytes ? 'plain' : 'brotli', stored, size: bytes.length, hash: exact, canonicalHash }
}

/** JSON in its writer's key order, and the canonical form of the same. */
export function jsonPayload(json: string, canonical: string): Payload {
  const bytes = Buffer.from(json)
  const compressed = bytes.length >= COMPRESS_APPENDS_FROM_BYTES ? brotliCompressSync(bytes, quickly(bytes)) : bytes
  // An image in base64 shrinks by a quarter, which is not worth inflating it at each load.
  return pack(bytes, compressed.length < bytes.length / 2 ? compressed : undefined, canonical)
}

/** The `body` and `payload` of a draft. */
export function bodyOf<T>(body: T): { body: T; payload: Payload } {
  return { body, payload: jsonPayload(JSON.stringify(body), canonicalJson(body)) }
}

/** Compresses off the main thread. */
export async function filePayload(bytes: Buffer): Promise<Payload> {
  return pack(bytes, bytes.length >= COMPRESS_FILES_FROM_BYTES ? await compress(bytes, quickly(bytes)) : undefined)
}

export const NO_PAYLOAD: Payload = pack(Buffer.alloc(0), undefined)

type StoredPayload = Pick<EventRow, 'position' | 'codec' | 'size' | 'payloadHash' | 'payload'>

/** The exact bytes, checked against their hash: the database's own checks do not notice a flipped bit. */
export function unpack({ position, codec, size, payloadHash, payload }: StoredPayload): Buffer {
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
