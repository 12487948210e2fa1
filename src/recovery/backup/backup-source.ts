import type { EventRow } from '../../engines/engine.js'
import { ensure } from '../../model/ensure.js'
import { codeOf, JournalError, messageOf } from '../../model/journal-error.js'
import { MIB } from '../../model/limits.js'
import { type EventSource, hasPayload, REMOVAL_CODECS, REMOVAL_TYPES, showsRemoval } from '../event-source.js'
import { WrongKey } from '../places/key.js'
import type { Listing, Place } from '../places/place.js'
import { decodeSegment, type Manifest, matchesName, readManifest, type Segment, segmentFiles } from './segment.js'

/** A segment with none of these has no row that shows a removal, and need not be decoded for one. */
const REMOVAL_WORDS = [...REMOVAL_TYPES, ...REMOVAL_CODECS].map((word) => JSON.stringify(word))
/** Unless there was a purge or an erasure, a run replaces only small segments at the end, and this much holds them. */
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

  const wasSound = new Map<string, boolean>()
  const read = async (file: string): Promise<SegmentRead> => {
    const result = await readSegment(place, file, listing.files.get(file), newest.get(file))
    const isSound = result.damage === undefined
    // Or the rows could come from a segment whose purges and erasures were missed.
    if (ensure(wasSound, file, () => isSound) === isSound) return result
    const message = `${location}/${file} was sound at one reading and not at another. Copy the backup to another disk, and use the copy.`
    throw new JournalError('io_error', message)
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
        const { content } = await read(file)
        if (REMOVAL_WORDS.some((word) => content.includes(word))) yield* decodeSegment(content, showsRemoval)
      }
    },

    async *rows(): AsyncGenerator<EventRow> {
      const waiting = new Map<number, EventRow>()
      /** By position, a file that has a spare copy of that replacement. */
      const spares = new Map<number, string>()
      for (const [index, { file, first, last }] of files.entries()) {
        const { content, damage } = await read(file)
        if (damage) warnings.push(`${location}/${file} ${damage}.`)
        for (const row of decodeSegment(content)) {
          const { position } = row
          if (position > last) spares.set(position, file)
          else if (position >= first && (hasPayload(row) || !waiting.has(position))) waiting.set(position, row)
        }
        // An older version of a segment may overlap the next, and fill its holes.
        const isSafe = (position: number): boolean => position < (files[index + 1]?.first ?? end + 1)
        const due = new Map([...spares].filter(([position]) => isSafe(position)))
        const isNeeded = (position: number): boolean => due.has(position) && !waiting.has(position)
        for (const holder of new Set([...due].flatMap(([position, holder]) => (isNeeded(position) ? holder : [])))) {
          for (const row of decodeSegment((await read(holder)).content, ({ position }) => isNeeded(position)))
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

interface SegmentRead {
  /** What can be used of it. */
  content: Buffer
  damage?: string
}

async function readSegment(place: Place, file: string, bytes?: number, kept?: Buffer): Promise<SegmentRead> {
  const unusable = (damage: string): SegmentRead => ({ content: Buffer.alloc(0), damage })
  let content: Buffer | undefined
  try {
    content = kept ?? (await place.get(file, bytes))
  } catch (error) {
    throwUnlessDamage(error)
    return unusable(`cannot be read (${error instanceof WrongKey ? 'the key does not open it' : messageOf(error)})`)
  }
  if (!content) {
    if ((await place.list()).files.has(file)) return unusable('is missing')
    throw new JournalError('journal_busy', `${place.location} changed while it was read. Run the command again.`)
  }
  if (matchesName(place, file, content)) return { content }
  const damage = 'does not match its checksum'
  // What decrypts is undamaged, so someone without the key has made or renamed it.
  return place.isEncrypted ? unusable(damage) : { content, damage }
}

/** EBADMSG and EUCLEAN, with which ext4 and XFS report a corrupt file. Node has no names for them. */
const CORRUPTION_ERRNOS: readonly unknown[] = process.platform === 'linux' ? [-74, -117] : []

/** A bad sector is damage. A store that is out of reach, a missing permission or a lack of handles has lost nothing. */
function throwUnlessDamage(error: unknown): void {
  const isDamage =
    error instanceof WrongKey ||
    ['journal_corrupt', 'EIO'].includes(codeOf(error) ?? '') ||
    CORRUPTION_ERRNOS.includes((error as NodeJS.ErrnoException).errno)
  if (!isDamage) throw error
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
        throwUnlessDamage(error)
      }
    }
    if (!hasMoved || attempts === SNAPSHOT_ATTEMPTS) return { listing, files, manifest, newest }
  }
}

/** An encrypted manifest with a damaged header looks like a wrong key. The key is right if it opens a segment. */
async function manifestAmong(place: Place, [segment]: Segment[]): Promise<Manifest | undefined> {
  try {
    const manifest = await readManifest(place)
    if (manifest || !place.isEncrypted) return manifest
  } catch (error) {
    if (!(error instanceof WrongKey) || !segment) throw error
  }
  try {
    if (segment) await place.get(segment.file, segment.bytes)
  } catch (error) {
    if (error instanceof WrongKey) throw error
    throwUnlessDamage(error)
  }
  return undefined
}
