import { media } from '../../projections/media.js'
import type { EventRow } from '../engines/engine.js'
import { ensure } from '../model/ensure.js'
import type { LostRange } from '../model/event.js'
import { lostMediaNote } from '../model/lost-media.js'
import type { MediaPayload, PackedPayload, SharedText } from '../model/payload.js'
import type { Database, Rows } from '../model/projection.js'
import {
  damagedEvent,
  type LoadedRow,
  mediaBytesOf,
  noneIfDamaged,
  openEnvelope,
  packJson,
  unpack,
} from './event-row.js'
import { decodeMedia, encodeMedia, type MediaContent, type MediaReference } from './media-payload.js'
import { loadReplacements, replacementPosition } from './replacements.js'
import { withoutViews } from './views.js'

// Media is stored by the first event of a session that has it, its carrier, and later ones refer to it there.
// Every write passes `storeMedia`, every read passes `loadMedia`, and only `valuesAt` follows a reference.

/** The commit that an event is about to join. */
interface Destination {
  db: Database
  rows: Rows
  /** The commit's first position, and the event's own. */
  start: number
  position: number
  sessionId: string | undefined
}

export interface StoredMedia {
  payload: PackedPayload
  /** The hashes of the values that this event carries. */
  carried: string[]
  mediaBytes: number
}

/** Leaves out of a payload the values that its session holds already. */
export async function storeMedia(
  { json, spans, canonicalHash }: MediaPayload,
  { db, rows, start, position, sessionId }: Destination,
): Promise<StoredMedia> {
  const given = new Map(spans.map(({ hash, value }) => [hash, value]))
  const byCarrier = new Map<number, string[]>()
  if (sessionId !== undefined) {
    for (const hash of given.keys()) rows.want(media, sessionId, hash)
    for (const hash of given.keys()) {
      const known = await rows.get(media, sessionId, hash)
      if (known) ensure(byCarrier, known.position, () => []).push(hash)
    }
  }
  const positions = new Map<string, number>()
  for (const [carrier, hashes] of byCarrier) {
    // What is acknowledged must be readable, so a value whose carrier is damaged, or has masked it, is stored again.
    const values = carrier >= start ? undefined : await valuesAt(db, carrier).catch(noneIfDamaged)
    for (const hash of hashes)
      if (carrier >= start || (values instanceof Map && values.get(hash)?.equals(given.get(hash) as Buffer)))
        positions.set(hash, carrier)
  }
  const carried = [...given.keys()].filter((hash) => !positions.has(hash))
  const used = spans.reduce((sum, { value }) => sum + value.length, 0)
  return {
    payload: packJson(encodeMedia(json, spans, positions, position), canonicalHash),
    carried,
    mediaBytes: carried.reduce((rest, hash) => rest - (given.get(hash) as Buffer).length, used),
  }
}

/** The values that the event at a position carries, by their hash. */
export async function valuesAt(db: Database, position: number): Promise<Map<string, Buffer> | 'erased' | 'missing'> {
  const row = await db.selectFrom('events').selectAll().where('position', '=', position).executeTakeFirst()
  if (!row) return 'missing'
  await loadReplacements(db, [row])
  if (openEnvelope(row).erased) return 'erased'
  return contentOf(row)?.stored ?? new Map()
}

function contentOf(row: EventRow): MediaContent | undefined {
  return hasMedia(row) ? decodeMedia(unpack(row)) : undefined
}

function hasMedia(row: EventRow): boolean {
  return mediaBytesOf(row) !== undefined && row.codec !== 'erased'
}

/** A replaced row as it is stored has no payload to look at. */
function isReadable({ codec, replacement }: LoadedRow): boolean {
  return codec !== 'replaced' || replacement !== undefined
}

/** Whether a row that verifies refers to a value whose carrier is in one of these ranges. */
export function lacksMedia(row: EventRow, lost: readonly Pick<LostRange, 'from' | 'to'>[]): boolean {
  return (
    lost.length > 0 &&
    isReadable(row) &&
    (contentOf(row)?.references.some(({ position }) => isAmong(lost, position)) ?? false)
  )
}

function isAmong(ranges: readonly Pick<LostRange, 'from' | 'to'>[], position: number): boolean {
  return ranges.some(({ from, to }) => from <= position && position <= to)
}

type LostRanges = (db: Database) => Promise<LostRange[]>

/** Gives each row that has media what `decodeEvent` needs of it. Damage fails only the decoding of the rows that it touches. */
export async function loadMedia(db: Database, rows: LoadedRow[], lostRanges: LostRanges): Promise<LoadedRow[]> {
  let replacements: Replacements | undefined
  for (const row of rows) {
    if (!hasMedia(row)) continue
    replacements ??= new Map()
    row.media = await follow(db, row, lostRanges, replacements).catch((error) => noneIfDamaged(error) ?? error)
  }
  return rows
}

/** By a carrier's position, that of its replacement. A value that was read before an erasure is not shared after it. */
type Replacements = Map<number, Promise<number | undefined>>

async function follow(
  db: Database,
  row: LoadedRow,
  lostRanges: LostRanges,
  replacements: Replacements,
): Promise<LoadedRow['media']> {
  openEnvelope(row)
  const { references, stored, json } = decodeMedia(unpack(row))
  const inUse = ensure(textsInUse, withoutViews(db), () => new Map())
  const texts = new Map<MediaReference, SharedText>()
  const byCarrier = new Map<number, MediaReference[]>()
  for (const reference of references) ensure(byCarrier, reference.position, () => []).push(reference)

  for (const [position, wanted] of byCarrier) {
    let values: Awaited<ReturnType<typeof valuesAt>> | undefined = position === row.position ? stored : undefined
    const holder = values
      ? (row.replacement as EventRow | undefined)?.position
      : await ensure(replacements, position, () => replacementPosition(db, position))
    for (const reference of wanted) {
      const { prefix, hash } = reference
      const key = `${holder ?? position} ${hash} ${prefix}`
      let shared = inUse.get(key)?.deref()
      if (!shared) {
        values ??= await valuesAt(db, position)
        // A purge has come between the two reads.
        if (values === 'erased') return 'erased'
        const value = values === 'missing' ? undefined : values.get(hash)
        if (value) shared = share(inUse, key, prefix + value.toString('latin1'))
        else if (isAmong(await lostRanges(db), position)) shared = { text: lostMediaNote(hash) }
        else throw damagedEvent(position, `is missing, or lacks the media that the one at ${row.position} refers to`)
      }
      texts.set(reference, shared)
    }
  }
  return { json, carried: [...stored.keys()], texts: references.map((reference) => texts.get(reference) as SharedText) }
}

type TextsInUse = Map<string, WeakRef<SharedText>>

/** A value is read once, and is in memory once, while any event holds it. None outlasts them, so a purge need not look here. */
const textsInUse = new WeakMap<Database, TextsInUse>()
const unused = new FinalizationRegistry<{ inUse: TextsInUse; key: string }>(({ inUse, key }) => {
  if (!inUse.get(key)?.deref()) inUse.delete(key)
})

function share(inUse: TextsInUse, key: string, text: string): SharedText {
  const shared = { text }
  inUse.set(key, new WeakRef(shared))
  unused.register(shared, { inUse, key })
  return shared
}
