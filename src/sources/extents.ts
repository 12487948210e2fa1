import { setImmediate as yieldToEventLoop } from 'node:timers/promises'
import type { SourceWatermark } from '../../projections/sources.js'
import type { EventRow } from '../engines/engine.js'
import { decodeLines } from '../formats/slice-reader.js'
import { NEWLINE } from '../formats/split-records.js'
import { eventAt } from '../log/event-queries.js'
import { type Envelope, openEnvelope } from '../log/event-row.js'
import { sha256, unpack } from '../log/payload.js'
import type { FilePlace, SliceHeader, SourceMode } from '../model/event.js'
import type { Database } from '../model/projection.js'
import type { ReadPoint } from '../model/reading.js'
import type { SourceFile } from './source-file.js'

const EXTENTS_BETWEEN_YIELDS = 32

/** A stretch of a file that one event holds. */
export interface Extent extends Pick<EventRow, 'position' | 'size' | 'payloadHash'> {
  place: FilePlace
  /** How many of the event's bytes still stand. */
  length: number
}

export function extentOf({ position, size, payloadHash, header }: Envelope): Extent {
  return { position, size, payloadHash, place: JSON.parse(header as string), length: size }
}

export function holdsFileBytes(type: string): boolean {
  return type === 'messages.appended' || type === 'source.stored'
}

export function sizeOfExtents(extents: readonly Extent[]): number {
  const last = extents.at(-1)
  return last ? last.place.offset + last.length : 0
}

export async function bytesOf(db: Database, { position, length }: Extent): Promise<Buffer> {
  return unpack(await eventAt(db, position)).subarray(0, length)
}

/** Whether a file still has the last slice that was stored of it. That takes one event, and no scan of the stream. */
export async function hasLastSlice(
  db: Database,
  file: SourceFile,
  { position, detail }: SourceWatermark,
): Promise<boolean> {
  const last = await eventAt(db, position)
  if (!holdsFileBytes(openEnvelope(last).type) || file.size < detail.size) return false
  const { place, size, payloadHash } = extentOf(last)
  return sha256(file.read(place.offset, size)) === payloadHash
}

/** Where a file first differs from what is stored, as a point to read on from. `undefined` if it starts with all of it. */
export async function findDivergence(
  db: Database,
  file: SourceFile,
  extents: readonly Extent[],
  mode: SourceMode,
): Promise<ReadPoint | undefined> {
  for (const [index, extent] of extents.entries()) {
    if (index % EXTENTS_BETWEEN_YIELDS === EXTENTS_BETWEEN_YIELDS - 1) await yieldToEventLoop()
    const { place, size, length, payloadHash } = extent
    if (sha256(file.read(place.offset, size)) === payloadHash) continue
    const stored = await bytesOf(db, extent)
    const found = file.read(place.offset, length)
    if (found.equals(stored)) continue

    const same = stored.findIndex((byte, at) => byte !== found[at])
    if (mode === 'bytes') return { offset: place.offset + same, line: place.line }
    if ('format' in place) {
      const wholeLines = stored.subarray(0, stored.subarray(0, same).lastIndexOf(NEWLINE) + 1)
      return decodeLines(place as SliceHeader, wholeLines).next
    }
    // Inside a line that is over the record limit: back to its first chunk.
    const { offset, line, state } = (extents.find((other) => other.place.line === place.line) ?? extent).place
    return { offset, line, state }
  }
  return undefined
}
