import type { EventRow } from '../../engines/engine.js'
import { JournalError, messageOf } from '../../model/journal-error.js'
import { MIB } from '../../model/limits.js'
import { type EventSource, hasPayload, REMOVAL_CODECS, REMOVAL_TYPES, showsRemoval } from '../event-source.js'
import { WrongKey } from '../places/key.js'
import type { Listing, Place } from '../places/place.js'
import { decodeSegment, type Manifest, matchesName, readManifest, type Segment, segmentFiles } from './segment.js'

const SIGNS = [...REMOVAL_TYPES, ...REMOVAL_CODECS].map((word) => JSON.stringify(word))
/** A run replaces only small segments at the end, and this much holds them. */
const NEWEST_BYTES = 8 * MIB
const SNAPSHOT_ATTEMPTS = 5

/** Takes every segment that is there. A copy that was made during a backup may have more or fewer than its manifest names. */
export async function backupSource(place: Place): Promise<EventSource & { journalId?: string }> {
  const { location } = place
  const { listing, files, manifest, newest } = await snapshotOf(place)
  if (!manifest && files.length === 0)
    throw new JournalError(
      'journal_not_found',
      `${location} is not a backup: it has no manifest and no segment. Check the path.`,
    )
  const absent = manifest?.segments.filter(({ file }) => !listing.files.has(file)) ?? []
  const warnings = manifest
    ? absent.map(({ file }) => `${location}/${file} is missing.`)
    : [`The manifest of ${location} is missing or damaged.`]

  const read = async (file: string, warn: (message: string) => void): Promise<Buffer> => {
    const path = `${location}/${file}`
    try {
      const content = newest.get(file) ?? (await place.get(file, listing.files.get(file)))
      if (!content) warn(`${path} is missing.`)
      else if (matchesName(place, file, content)) return content
      else {
        warn(`${path} does not match its checksum.`)
        // What decrypts is undamaged, so someone without the key has made or renamed it.
        if (!place.isEncrypted) return content
      }
    } catch (error) {
      throwIfStoreFailed(error)
      warn(`${path} cannot be read (${error instanceof WrongKey ? 'the key does not open it' : messageOf(error)}).`)
    }
    return Buffer.alloc(0)
  }

  const end = files.reduce((end, { last }) => Math.max(end, last), manifest?.position ?? 0)
  return {
    name: location,
    journalId: manifest?.journalId,
    end,
    endIsCertain: manifest !== undefined,
    heads: manifest?.heads,
    warnings,

    async *removals(): AsyncGenerator<EventRow> {
      for (const { file } of files) {
        const content = await read(file, () => undefined)
        if (SIGNS.some((sign) => content.includes(sign))) yield* decodeSegment(content, showsRemoval)
      }
    },

    async *rows(): AsyncGenerator<EventRow> {
      const waiting = new Map<number, EventRow>()
      /** By position, a file that has a spare copy of that replacement. */
      const spares = new Map<number, string>()
      for (const [index, { file, first, last }] of files.entries()) {
        for (const row of decodeSegment(await read(file, (message) => warnings.push(message)))) {
          const { position } = row
          if (position > last) spares.set(position, file)
          else if (position >= first && (hasPayload(row) || !waiting.has(position))) waiting.set(position, row)
        }
        // An older version of a segment may overlap the next, and fill its holes.
        const isSafe = (position: number): boolean => position < (files[index + 1]?.first ?? end + 1)
        const due = new Map([...spares].filter(([position]) => isSafe(position)))
        const isNeeded = (position: number): boolean => due.has(position) && !waiting.has(position)
        for (const holder of new Set([...due].flatMap(([position, holder]) => (isNeeded(position) ? holder : [])))) {
          for (const row of decodeSegment(await read(holder, () => undefined), ({ position }) => isNeeded(position)))
            waiting.set(row.position, row)
        }
        for (const position of due.keys()) spares.delete(position)
        for (const position of [...waiting.keys()].filter(isSafe).sort((a, b) => a - b)) {
          yield waiting.get(position) as EventRow
          waiting.delete(position)
        }
      }
    },
  }
}

/** A store that is out of reach has lost nothing. */
function throwIfStoreFailed(error: unknown): void {
  if (error instanceof JournalError && error.code !== 'journal_corrupt' && !(error instanceof WrongKey)) throw error
}

interface Snapshot {
  listing: Listing
  files: Segment[]
  manifest: Manifest | undefined
  /** The content of the last segments, which a backup that goes on would remove before their turn comes. */
  newest: Map<string, Buffer>
}

async function snapshotOf(place: Place): Promise<Snapshot> {
  for (let attempts = 1; ; attempts++) {
    const listing = await place.list()
    const files = segmentFiles(listing)
    const manifest = await manifestAmong(place, files)
    let hasMoved = manifest?.segments.some(({ file }) => !listing.files.has(file))
    const newest = new Map<string, Buffer>()
    let room = NEWEST_BYTES
    for (const { file, bytes } of files.toReversed()) {
      room -= bytes
      if (room < 0) break
      try {
        const content = await place.get(file, bytes)
        if (content) newest.set(file, content)
        else hasMoved = true
      } catch (error) {
        throwIfStoreFailed(error)
      }
    }
    if (!hasMoved || attempts === SNAPSHOT_ATTEMPTS) return { listing, files, manifest, newest }
  }
}

/** A damaged header looks like a wrong key, but then the key opens a segment. */
async function manifestAmong(place: Place, [segment]: Segment[]): Promise<Manifest | undefined> {
  try {
    const manifest = await readManifest(place)
    if (manifest || !place.isEncrypted) return manifest
  } catch (error) {
    if (!(error instanceof WrongKey) || !segment) throw error
  }
  if (segment)
    await place.get(segment.file, segment.bytes).catch((error) => error instanceof WrongKey && Promise.reject(error))
  return undefined
}
