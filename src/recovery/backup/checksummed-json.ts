import { asObject, type JsonObject, nestsDeeperThan, tryParse } from '../../model/json.js'
import { DEFAULT_LIMITS } from '../../model/limits.js'
import type { Place } from '../places/place.js'

/** It is keyed where the place is encrypted, so that knowing the public half of the key is not enough to forge one. */
const checksumOf = (place: Place, fields: object): string => place.digest(JSON.stringify(fields)).slice(0, 32)

/** The content of a manifest or a head. */
export function withChecksum(place: Place, fields: object): Buffer {
  return Buffer.from(`${JSON.stringify({ ...fields, checksum: checksumOf(place, fields) })}\n`)
}

/** `undefined` unless the checksum matches. That vouches for the values, and not for their types. */
export function withoutChecksum(place: Place, content: Buffer): JsonObject | undefined {
  const { checksum, ...fields } = asObject(tryParse(content.toString()))
  return !nestsDeeperThan(fields, DEFAULT_LIMITS.nesting) && checksum === checksumOf(place, fields) ? fields : undefined
}
