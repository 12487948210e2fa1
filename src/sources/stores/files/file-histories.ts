import type { SourceState, SourceWatermark } from '../../../../projections/sources.js'
import { listWatermarks } from '../../../../projections/watermarks.js'
import type { EventRow } from '../../../engines/engine.js'
import { eventAt, scanEnvelopes } from '../../../log/event-queries.js'
import { damagedLog, type Envelope, openEnvelope, unpack } from '../../../log/event-row.js'
import { originOf } from '../../../log/origins.js'
import { ensure } from '../../../model/ensure.js'
import type { ChunkHeader, FileOffset, OpenedHeader, SliceHeader } from '../../../model/event.js'
import { sessionOfStream, sessionStream } from '../../../model/ids.js'
import { throwIfAborted } from '../../../model/journal-error.js'
import type { Database } from '../../../model/projection.js'
import { fullPath, isPulled, isShared, locationOf } from '../../../model/source.js'
import type { Claim } from '../store.js'
import type { Masked } from './masked-extent.js'

/** A stretch of a file that one event holds. */
export interface Extent extends Pick<EventRow, 'position' | 'size' | 'payloadHash'> {
  place: ChunkHeader | (FileOffset & SliceHeader)
  /** How many of the event's bytes still stand. */
  length: number
  masked?: Masked
}

export function extentOf({ position, stream, size, payloadHash, header, meta, codec }: Envelope): Extent {
  const atSync = meta?.includes('"masked":true') === true
  const masked = atSync || codec === 'replaced' ? { sessionId: sessionOfStream(stream) as string, atSync } : undefined
  return { position, size, payloadHash, place: JSON.parse(header as string), length: size, masked }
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

  /** Whether a file that seems shared was a purged session's. That session's transcript may have been the only sign of it. */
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
    if (history.position < position) await extendHistory(this.#db, sessionId, history)
    return history
  }
}

async function extendHistory(db: Database, sessionId: string, history: History): Promise<void> {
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
