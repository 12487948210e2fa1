import { hash as hashOf } from 'node:crypto'
import type { MediaSpan } from '../model/payload.js'

// The bytes of a payload that has media: an index on one line, the values that this event stores, and then its JSON,
// with a hole for each use of a value. media.ts decides what is stored, and follows the references.

/** Shorter values cost less to repeat than to look up. */
export const MEDIA_FROM_BYTES = 16 * 1024

/** It parses as Infinity, which no stored value can be. So a user's data is never taken for a hole. */
const HOLE = Buffer.from('1e999')

const QUOTE = 0x22
const COLON = 0x3a
const BACKSLASH = 0x5c
const DATA_URL_START = /^data:[^,\\\x7f-\xff]{0,200};base64,/
const NOT_BASE64 = /[^\w+/=-]/

/** What fills one hole: `prefix`, then the value with this SHA-256, which the event at `position` stores. */
export interface MediaReference {
  prefix: string
  hash: string
  position: number
}

interface Index {
  /** In the order of the holes. */
  references: MediaReference[]
  stored: { hash: string; size: number }[]
}

export interface MediaContent {
  references: MediaReference[]
  /** By their hash. */
  stored: Map<string, Buffer>
  json: Buffer
}

/** The long strings of base64, bare or as data URLs, among the values of what `JSON.stringify` wrote. */
export function findMedia(json: Buffer): MediaSpan[] {
  const spans: MediaSpan[] = []
  for (let start = 0; start + MEDIA_FROM_BYTES < json.length; ) {
    const furthestQuote = json.lastIndexOf(QUOTE, start + MEDIA_FROM_BYTES)
    const end = furthestQuote > start ? furthestQuote : json.indexOf(QUOTE, start + 1)
    if (end < 0) break
    const isLongValue =
      furthestQuote === start && json[start] === QUOTE && json[start - 1] !== BACKSLASH && json[end + 1] !== COLON
    const text = isLongValue ? json.toString('latin1', start + 1, end) : ''
    const prefix = DATA_URL_START.exec(text)?.[0] ?? ''
    if (text !== '' && !NOT_BASE64.test(text.slice(prefix.length))) {
      const value = json.subarray(start + 1 + prefix.length, end)
      spans.push({ start, end: end + 1, prefix, value, hash: hashOf('sha256', value) })
    }
    start = end
  }
  return spans
}

/** `positions` says where each value is that an earlier event stores. The event at `own` stores the others. */
export function encodeMedia(
  json: Buffer,
  spans: readonly MediaSpan[],
  positions: ReadonlyMap<string, number>,
  own: number,
): Buffer {
  const stored = new Map(spans.filter(({ hash }) => !positions.has(hash)).map(({ hash, value }) => [hash, value]))
  const references = spans.map(({ prefix, hash }) => ({ prefix, hash, position: positions.get(hash) ?? own }))
  const withHoles = Buffer.concat([
    ...spans.flatMap(({ start }, nth) => [json.subarray(spans[nth - 1]?.end ?? 0, start), HOLE]),
    json.subarray(spans.at(-1)?.end),
  ])
  return joinMedia({ references, stored, json: withHoles })
}

export function joinMedia({ references, stored, json }: MediaContent): Buffer {
  const index: Index = { references, stored: Array.from(stored, ([hash, { length }]) => ({ hash, size: length })) }
  return Buffer.concat([Buffer.from(`${JSON.stringify(index)}\n`), ...stored.values(), json])
}

export function decodeMedia(payload: Buffer): MediaContent {
  let at = payload.indexOf('\n') + 1
  const index: Index = JSON.parse(payload.toString('utf8', 0, at))
  const stored = new Map<string, Buffer>()
  for (const { hash, size } of index.stored) {
    stored.set(hash, payload.subarray(at, at + size))
    at += size
  }
  return { references: index.references, stored, json: payload.subarray(at) }
}

/** A `JSON.parse` that fills the holes with these texts, in order, over any number of calls. It copies none of them. */
export function parseWith(texts: readonly string[]): (json: string) => unknown {
  let next = 0
  return (json) => JSON.parse(json, (_, value) => (value === Number.POSITIVE_INFINITY ? texts[next++] : value))
}
