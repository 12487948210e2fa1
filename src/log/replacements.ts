import { isDeepStrictEqual } from 'node:util'
import { routeStream } from '../../projections/routes.js'
import type { EventRow } from '../engines/engine.js'
import type { Draft, LogEvent } from '../model/event.js'
import { canonicalJson, digestOf, ownStream } from '../model/ids.js'
import { invalidInput } from '../model/journal-error.js'
import { defined } from '../model/json.js'
import type { Pins, PlannedMask, ReplacementHeader, Span, Target } from '../model/mask.js'
import type { PackedPayload } from '../model/payload.js'
import type { Database } from '../model/projection.js'
import type { Formats } from '../model/reading.js'
import {
  damagedEvent,
  decodeEvent,
  type Envelope,
  isOpaque,
  type LoadedRow,
  maskedPayload,
  noneIfDamaged,
  openEnvelope,
  sha256,
  unpack,
} from './event-row.js'
import { decodeMedia } from './media-payload.js'
import { pulledOrigin } from './origins.js'
import { piecesMasked } from './pieces.js'
import { withoutViews } from './views.js'

// An erasure appends a replacement with the masked payload, and blanks the original, whose envelope and hashes stay.
// Every read passes `loadReplacements`, after which `unpack` gives the masked bytes.

export const REPLACED = 'journal.replaced'

/** The key of the watermark that each commit of replacements moves, which tells caches that they are stale. */
export const LAST_REPLACEMENT = 'replaced'

/** It has each replacement of one event. The newest counts. */
export function replacementStream(position: number): string {
  return ownStream('replaced', String(position))
}

/** A tenant sees its own plans, and no count of another's. */
export function planStream(tenant: string | undefined): string {
  return ownStream('journal', tenant === undefined ? 'erasures' : `erasures/${digestOf(tenant)}`)
}

/** Whether anything was ever erased. It reads one entry of an index. */
export async function hasReplacements(db: Database): Promise<boolean> {
  const start = ownStream('replaced', '')
  const later = withoutViews(db).selectFrom('events').select('stream').where('stream', '>', start)
  return (await later.orderBy('stream').limit(1).executeTakeFirst())?.stream.startsWith(start) ?? false
}

async function newestIn<Column extends keyof EventRow>(
  db: Database,
  stream: string,
  columns?: readonly Column[],
): Promise<Pick<EventRow, Column> | undefined> {
  const newest = withoutViews(db).selectFrom('events').where('stream', '=', stream).orderBy('position', 'desc').limit(1)
  return columns ? newest.select<keyof EventRow>(columns).executeTakeFirst() : newest.selectAll().executeTakeFirst()
}

export function currentReplacement(db: Database, position: number): Promise<EventRow | undefined> {
  return newestIn(db, replacementStream(position))
}

export async function replacementPosition(db: Database, position: number): Promise<number | undefined> {
  return (await newestIn(db, replacementStream(position), ['position']))?.position
}

/** Gives each replaced row the one that has its payload now. Damage fails only the unpacking of the rows that it touches. */
export async function loadReplacements(db: Database, rows: readonly LoadedRow[]): Promise<void> {
  for (const row of rows) {
    if (row.codec !== 'replaced') continue
    const found = await newestIn(db, row.type === REPLACED ? row.stream : replacementStream(row.position))
    // A purge takes the newest events first.
    if (found?.codec === 'erased') row.codec = 'erased'
    else row.replacement = await checked(row, found).catch((error) => noneIfDamaged(error) ?? error)
  }
}

async function checked(row: EventRow, found: EventRow | undefined): Promise<EventRow> {
  if (!found || found.codec === 'replaced')
    throw damagedEvent(row.position, 'is replaced, and its replacement is missing')
  const original = openEnvelope(row)
  const replacement = openEnvelope(found)
  const { position, hash } = row.type === REPLACED ? (original.header as ReplacementHeader) : row
  const named = replacement.header as ReplacementHeader | undefined
  const fits = found.type === REPLACED && found.size === row.size && replacement.sessionId === original.sessionId
  if (fits && named?.position === position && named.hash === hash) return found
  throw damagedEvent(found.position, `does not replace the one at ${row.position}`)
}

/** A copy, of the same length. */
export function maskBytes(bytes: Buffer, spans: readonly Span[]): Buffer {
  const masked = Buffer.from(bytes)
  for (const [start, end, fill = '*'] of spans) masked.fill(fill, start, end, 'latin1')
  return masked
}

export function targetOf(row: Envelope): Target {
  const origin = pulledOrigin(row)
  const { position, hash } = row
  return defined({ position, hash, origin: origin && { position: origin.position, hash: origin.hash } })
}

/** Those of the pins that no replacement of an event has yet. Nothing if there are none. */
export async function pinsBeyond(db: Database, position: number, pins: Pins): Promise<Pins | undefined> {
  const stored = withoutViews(db)
    .selectFrom('events')
    .select('header')
    .where('stream', '=', replacementStream(position))
  const known = (await stored.execute()).reduce<Pins>(
    (all, { header }) => joinPins(all, JSON.parse(header as string)),
    {},
  )
  return isDeepStrictEqual(joinPins(known, pins), known) ? undefined : pins
}

/** Where both have a key for one record, the first counts. */
function joinPins(first: Pins, second: Pins): Pins {
  const digests = { ...first.digests }
  for (const [index, more] of Object.entries(second.digests ?? {}))
    digests[Number(index)] = [...new Set([...(digests[Number(index)] ?? []), ...more])]
  const pieces = new Map([...(first.pieces ?? []), ...(second.pieces ?? [])].map((piece) => [piece.join(), piece]))
  const unlessEmpty = <T extends object>(value: T): T | undefined => (Object.keys(value).length > 0 ? value : undefined)
  return defined({
    keys: unlessEmpty({ ...second.keys, ...first.keys }),
    aliases: unlessEmpty({ ...second.aliases, ...first.aliases }),
    digests: unlessEmpty(digests),
    ownRoute: first.ownRoute ?? second.ownRoute,
    pieces: unlessEmpty([...pieces.values()]),
  })
}

function replacementDraft(original: Envelope, payload: PackedPayload, pins: Pins = {}): Draft {
  const { position, sessionId, meta } = openEnvelope(original)
  return {
    stream: replacementStream(position),
    sessionId,
    type: REPLACED,
    header: defined({
      ...targetOf(original),
      keys: pins.keys,
      aliases: pins.aliases,
      digests: pins.digests,
      ownRoute: pins.ownRoute,
      pieces: pins.pieces,
    }),
    meta: meta?.tenant === undefined ? undefined : { tenant: meta.tenant },
    payload,
  }
}

/**
 * For a row as a read gives it. Nothing if it is purged, or masked there already. It refuses spans that would wreck it.
 * With no spans it only pins the row's records, for when the media that they refer to is about to be masked.
 */
export function replacementOf(
  row: LoadedRow,
  spans: readonly Span[],
  formats: Formats,
  { everywhere, pins: given }: Pick<PlannedMask, 'everywhere' | 'pins'> = {},
): Draft | undefined {
  if (row.codec === 'erased' || row.media === 'erased') return undefined
  const refusal = (why: string): Error =>
    invalidInput(`The event at position ${row.position} cannot be masked: ${why}.`)
  if (row.type === REPLACED || row.type === 'journal.erasure_planned') throw refusal('it is part of an erasure')
  const bytes = unpack(row)
  if (spans.some(([start, end]) => !(start >= 0 && start <= end && end <= bytes.length)))
    throw refusal('it is shorter than the mask')
  if (given?.pieces?.some(([offset, length]) => offset + length > bytes.length))
    throw refusal('it is shorter than a line that was masked in it')
  const masked = maskBytes(bytes, spans)
  if (spans.length > 0 && masked.equals(bytes)) return undefined

  const before = decodeEvent(row, formats)
  let after: LogEvent
  try {
    after = decodeEvent(withPayload(row, masked), formats)
  } catch {
    // A parser's error quotes the text.
    throw refusal('it could no longer be read')
  }
  if (after.decoded?.entries.length !== before.decoded?.entries.length) throw refusal('it would lose a record')
  const isOfFile = isOpaque(row.type) || (before.type === 'messages.appended' && before.header.source !== undefined)
  const pins = pinsOf(before, after)
  const pieces = piecesMasked(row, bytes, masked, everywhere)
  if (pieces.length > 0) pins.pieces = [...(pins.pieces ?? []), ...pieces]
  if (!given && spans.length === 0 && isDeepStrictEqual(pins, before.replacement?.header ?? {})) return undefined
  return replacementDraft(row, maskedPayload(masked, isOfFile), given ? joinPins(pins, given) : pins)
}

/** The row as it would be read with these bytes and no pins. Its media keeps the values from before. */
function withPayload(row: LoadedRow, payload: Buffer): LoadedRow {
  const replacement: EventRow = { ...row, header: '{}', codec: 'plain', payload, payloadHash: sha256(payload) }
  const media =
    typeof row.media === 'object' && 'json' in row.media ? { ...row.media, json: decodeMedia(payload).json } : row.media
  return { ...row, codec: 'replaced', replacement, media }
}

const DIGEST_KEY = /^[gd][0-9a-f]{16,32}$/

function pinsOf(before: LogEvent, after: LogEvent): Pins {
  const pins: Pins = structuredClone(before.replacement?.header ?? {})
  if (before.type === 'route.switched' && before.stream === routeStream(before.body.key)) pins.ownRoute = true
  for (const [index, { key, record, formerDigests = [] }] of before.decoded?.entries.entries() ?? []) {
    const masked = after.decoded?.entries[index]
    if (key === undefined || !masked) continue
    const canonical = canonicalJson(record)
    // Whether a mask is in the media that this record refers to is not known here.
    const hasChanged = before.sharedTexts !== undefined || canonical !== canonicalJson(masked.record)
    // An id that the record has in it may be the very text that is masked.
    const isDerived = DIGEST_KEY.test(key) && !canonical.includes(key.slice(1))
    if (isDerived && (key !== masked.key || before.sharedTexts))
      pins.keys = Object.assign(pins.keys ?? {}, { [index]: key })
    if (isDerived && masked.key && masked.key !== key)
      pins.aliases = Object.assign(pins.aliases ?? {}, { [masked.key]: key })
    const digests = [...new Set([...formerDigests, digestOf(canonical)])]
    if (hasChanged) pins.digests = Object.assign(pins.digests ?? {}, { [index]: digests })
  }
  return pins
}
