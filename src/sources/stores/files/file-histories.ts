import { setImmediate as yieldToEventLoop } from 'node:timers/promises'
import type { SourceState, SourceWatermark } from '../../../../projections/sources.js'
import { listWatermarks } from '../../../../projections/watermarks.js'
import type { EventRow } from '../../../engines/engine.js'
import { decodeLines } from '../../../formats/slice-reader.js'
import { NEWLINE } from '../../../formats/split-records.js'
import { eventAt, type LogReader, scanEnvelopes } from '../../../log/event-queries.js'
import { damagedLog, type Envelope, openEnvelope, sha256, unpack } from '../../../log/event-row.js'
import { originOf } from '../../../log/origins.js'
import { ensure } from '../../../model/ensure.js'
import type { ChunkHeader, FileOffset, OpenedHeader, SliceHeader, SourceMode } from '../../../model/event.js'
import { sessionOfStream, sessionStream } from '../../../model/ids.js'
import { throwIfAborted } from '../../../model/journal-error.js'
import type { Database } from '../../../model/projection.js'
import type { ReadPoint } from '../../../model/reading.js'
import { fullPath, isPulled, isShared, locationOf } from '../../../model/source.js'
import type { Claim } from '../store.js'
import type { DecodedText } from './decoded-text.js'
import { firstChange, type Masked } from './masked-extent.js'
import { SourceFile } from './source-file.js'

/** A stretch of a file that one event holds. */
export interface Extent extends Pick<EventRow, 'position' | 'size' | 'payloadHash'> {
  place: ChunkHeader | (FileOffset & SliceHeader)
  /** How many of the event's bytes still stand. */
  length: number
  masked?: Masked
}

function extentOf({ position, stream, size, payloadHash, header, meta, codec }: Envelope): Extent {
  const atSync = meta?.includes('"masked":true') === true
  const masked = atSync || codec === 'replaced' ? { sessionId: sessionOfStream(stream) as string, atSync } : undefined
  return { position, size, payloadHash, place: JSON.parse(header as string), length: size, masked }
}

function holdsFileBytes(type: string): boolean {
  return type === 'messages.appended' || type === 'source.stored'
}

export function sizeOfExtents(extents: readonly Extent[]): number {
  const last = extents.at(-1)
  return last ? last.place.offset + last.length : 0
}

export async function bytesOf(db: Database, { position, length }: Extent): Promise<Buffer> {
  return unpack(await eventAt(db, position)).subarray(0, length)
}

/** A file's bytes from the stored payloads, each checked against its hash. */
export async function* contentOf(
  db: Database,
  extents: readonly Extent[],
  signal: AbortSignal,
): AsyncGenerator<Buffer> {
  for (const extent of extents) {
    throwIfAborted(signal)
    yield await bytesOf(db, extent)
  }
}

/** Files come in sorted order, where only its subagents interrupt a session. */
const SESSIONS_KEPT = 8

/** What one event did to a file: it cut it at an offset, and may have added bytes there. */
interface Step {
  position: number
  generation: number
  offset: number
  extent?: Extent
}

interface History {
  /** By source: the steps of its own bytes, and of its decoded text. */
  bytes: Map<number, Step[]>
  text: Map<number, Step[]>
  /** By the hash that a file's event has at its origin: how many steps its source had then. */
  lendable: Map<string, { steps: Step[]; count: number }>
  /** Of the last event that was read. */
  position: number
  sequence: number
  hasGap: boolean
}

/** Knows which events make up each file. A session's stream is read once for all its files. */
export class FileHistories {
  readonly #db: Database
  readonly #recent = new Map<string, History>()
  #purged: Promise<Set<string>> | undefined
  #hasPulled: Promise<boolean> | undefined

  constructor(db: Database) {
    this.#db = db
  }

  /** Whether a file that seems no one's was a purged session's. Only that one's transcript may have said so. */
  async isLeftByPurged({ sessionId }: Claim, path: string): Promise<boolean> {
    if (!isShared(sessionId)) return false
    this.#purged ??= pathsOfPurged(this.#db)
    return (await this.#purged).has(path)
  }

  /** Other machines' sources of a session. */
  async pulledSources(sessionId: string): Promise<SourceWatermark[]> {
    this.#hasPulled ??= listWatermarks(this.#db, 'pulled').then(({ length }) => length > 0)
    if (!(await this.#hasPulled)) return []
    const all = await listWatermarks<SourceState>(this.#db, 'source', { sessionIds: [sessionId] })
    return all.filter(({ host }) => isPulled(host))
  }

  /** The whole file as its watermark has it, or at the end of an earlier generation. Fails rather than give less. */
  extentsOf(watermark: SourceWatermark, generation: number = Number.POSITIVE_INFINITY): Promise<Extent[]> {
    return this.#extents(watermark, 'bytes', generation)
  }

  /** The decoded text of an encoded file. */
  textExtentsOf(watermark: SourceWatermark, generation: number = Number.POSITIVE_INFINITY): Promise<Extent[]> {
    return this.#extents(watermark, 'text', generation)
  }

  async #extents(watermark: SourceWatermark, of: 'bytes' | 'text', generation: number): Promise<Extent[]> {
    const { position, path, detail } = watermark
    const history = await this.#historyUpTo(watermark)
    const extents: Extent[] = []
    for (const step of history[of].get(detail.source) ?? []) {
      if (step.position > position || step.generation > generation) break
      cutAt(extents, step.offset)
      if (step.extent) extents.push({ ...step.extent })
    }
    if (of === 'text' && !detail.text && generation >= detail.generation) return []
    const size = of === 'text' ? detail.text?.size : detail.size
    // Nothing records the size of an earlier generation, so any missing event may be its end.
    const reachesEnd = generation < detail.generation ? !history.hasGap : sizeOfExtents(extents) === size
    if (reachesEnd && isUnbroken(extents)) return extents
    throw damagedLog(`An event of ${path} is missing.`)
  }

  async #historyUpTo({ sessionId, position }: SourceWatermark): Promise<History> {
    const history = this.#recent.get(sessionId) ?? {
      bytes: new Map(),
      text: new Map(),
      lendable: new Map(),
      position: 0,
      sequence: 0,
      hasGap: false,
    }
    this.#recent.delete(sessionId)
    this.#recent.set(sessionId, history)
    for (const oldest of [...this.#recent.keys()].slice(0, -SESSIONS_KEPT)) this.#recent.delete(oldest)
    if (history.position < position) await readOn(this.#db, sessionId, history)
    return history
  }
}

async function readOn(db: Database, sessionId: string, history: History): Promise<void> {
  for await (const row of scanEnvelopes(db, { stream: sessionStream(sessionId), after: history.position })) {
    const header: Partial<OpenedHeader & FileOffset> = openEnvelope(row).header ?? {}
    const { source, generation, keeps, keepsText, inText, inherits, borrows, offset = keeps ?? 0 } = header
    history.hasGap ||= row.sequence !== history.sequence + 1
    history.position = row.position
    history.sequence = row.sequence
    if (source !== undefined && inherits !== undefined) {
      const isCommon = (step: Step): boolean => step.generation <= (generation ?? Number.POSITIVE_INFINITY)
      for (const steps of [history.bytes, history.text]) steps.set(source, steps.get(inherits)?.filter(isCommon) ?? [])
    }
    if (source === undefined) continue
    const steps = ensure(history.bytes, source, () => [])
    if (generation !== undefined) {
      const extent = holdsFileBytes(row.type) ? extentOf(row) : undefined
      const step = { position: row.position, generation, offset, extent }
      if (borrows !== undefined) {
        const lent = history.lendable.get(borrows)
        steps.push({ ...step, offset: 0 })
        for (const { offset, extent } of lent?.steps.slice(0, lent.count) ?? []) steps.push({ ...step, offset, extent })
      }
      if (inText) ensure(history.text, source, () => []).push(step)
      else steps.push(step)
      if (keepsText !== undefined) ensure(history.text, source, () => []).push({ ...step, offset: keepsText })
    }
    history.lendable.set(originOf(row).hash, { steps, count: steps.length })
  }
}

function cutAt(extents: Extent[], offset: number): void {
  while ((extents.at(-1)?.place.offset ?? -1) >= offset) extents.pop()
  const last = extents.at(-1)
  if (last) last.length = Math.min(last.length, offset - last.place.offset)
}

function isUnbroken(extents: readonly Extent[]): boolean {
  return extents.every(({ place }, index) => {
    const before = extents[index - 1]
    return place.offset === (before ? before.place.offset + before.length : 0)
  })
}

const EXTENTS_BETWEEN_YIELDS = 32

export const START: ReadPoint = { offset: 0, line: 1 }

export interface OpenedFile {
  path: string
  bytes: SourceFile
  /** Its lines, if it is a transcript that does not hold them as they are. */
  text?: DecodedText
}

/** How much of what is stored a file still has. */
export interface Divergence {
  /** Of its own bytes. */
  bytes: number
  /** Where to read on from: in its text, if it is encoded. */
  point: ReadPoint
  /** A gzip or an array has other bytes after it only grew, and no line is lost then. */
  losesLines: boolean
}

/** Gives `undefined` if the file starts with all that is stored. */
export async function findChange(
  reader: LogReader,
  histories: FileHistories,
  { bytes, text }: OpenedFile,
  source: SourceWatermark,
): Promise<Divergence | undefined> {
  const { mode, text: stored } = source.detail
  const inBytes = await findDivergence(reader, bytes, await histories.extentsOf(source), mode)
  if (!stored) return inBytes && { bytes: inBytes.offset, point: inBytes, losesLines: mode === 'lines' }
  const inText = text
    ? await findDivergence(reader, await text.whole(), await histories.textExtentsOf(source), 'lines')
    : START
  if (!inBytes && !inText) return undefined
  // Within a line over the record limit there is no point to read on from.
  const point = inText ?? (stored.midLine ? START : stored.next)
  return { bytes: inBytes?.offset ?? source.detail.size, point, losesLines: inText !== undefined }
}

/** Whether a file still has the last slice that was stored of it. That takes one event, and no scan of the stream. */
export async function hasLastSlice(
  db: Database,
  file: SourceFile,
  { position, detail }: SourceWatermark,
): Promise<boolean> {
  const last = await eventAt(db, position)
  if (!holdsFileBytes(openEnvelope(last).type) || file.size < detail.size) return false
  const extent = extentOf(last)
  const found = file.read(extent.place.offset, extent.size)
  if (sha256(found) === extent.payloadHash) return true
  return extent.masked !== undefined && (await firstChange(db, extent, unpack(last), found)) < 0
}

/** Where a file first differs from what is stored, as a point to read on from. `undefined` if it starts with all of it. */
export async function findDivergence(
  reader: LogReader,
  file: SourceFile,
  extents: readonly Extent[],
  mode: SourceMode,
): Promise<ReadPoint | undefined> {
  for (const [index, extent] of extents.entries()) {
    if (index % EXTENTS_BETWEEN_YIELDS === EXTENTS_BETWEEN_YIELDS - 1) await yieldToEventLoop()
    const { place, size, length, payloadHash } = extent
    if (sha256(file.read(place.offset, size)) === payloadHash) continue
    const stored = await bytesOf(reader.db, extent)
    const same = await firstChange(reader.db, extent, stored, file.read(place.offset, length))
    if (same < 0) continue
    if (mode === 'bytes') return { offset: place.offset + same, line: place.line }
    if ('format' in place) {
      const wholeLines = stored.subarray(0, stored.subarray(0, same).lastIndexOf(NEWLINE) + 1)
      return decodeLines(place, wholeLines, reader.formats).next
    }
    // Inside a line that is over the record limit: back to its first chunk.
    const { offset, line, state } = (extents.find((other) => other.place.line === place.line) ?? extent).place
    return { offset, line, state }
  }
  return undefined
}

export async function holdsExactly(path: string, content: AsyncIterable<Buffer>): Promise<boolean> {
  return (await bytesAfter(path, content)) === 0
}

/** How many bytes a file has after this content, or `undefined` if it does not start with it. */
export function bytesAfter(path: string, content: AsyncIterable<Buffer>): Promise<number | undefined> {
  return SourceFile.use(path, async (file) => {
    let offset = 0
    for await (const bytes of content) {
      if (!file.read(offset, bytes.length).equals(bytes)) return undefined
      offset += bytes.length
    }
    return file.size - offset
  })
}

/** Whether a file starts with all that a source holds. Inodes are reused, so an equal one proves no move without this. */
export async function continues(
  reader: LogReader,
  histories: FileHistories,
  file: SourceFile,
  source: SourceWatermark,
): Promise<boolean> {
  return source.detail.size > 0 && !(await findDivergence(reader, file, await histories.extentsOf(source), 'bytes'))
}

async function pathsOfPurged(db: Database): Promise<Set<string>> {
  const rows = await db
    .selectFrom('events')
    .select(['header', 'meta'])
    .where('stream', 'in', db.selectFrom('sessions').select('sessionId').where('status', '=', 'purged'))
    .where('type', '=', 'source.opened')
    .execute()
  const locations = rows.flatMap(
    ({ header, meta }) => (header && meta && locationOf({ header: JSON.parse(header), meta: JSON.parse(meta) })) || [],
  )
  return new Set(locations.map(fullPath))
}
