import type { InText, SourceOpening, SourceWatermark } from '../../projections/sources.js'
import { damagedLog } from '../log/damaged-log.js'
import { scanEnvelopes } from '../log/event-queries.js'
import { openEnvelope } from '../log/event-row.js'
import { ensure } from '../model/ensure.js'
import type { FilePlace } from '../model/event.js'
import { sessionStream } from '../model/ids.js'
import type { Database } from '../model/projection.js'
import { type Extent, extentOf, holdsFileBytes, sizeOfExtents } from './extents.js'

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
  /** Of the last event that was read. */
  position: number
  sequence: number
  hasGap: boolean
}

/** Knows which events make up each file. A session's stream is read once for all its files. */
export class FileHistories {
  readonly #db: Database
  readonly #recent = new Map<string, History>()

  constructor(db: Database) {
    this.#db = db
  }

  /** The whole file as its watermark has it, or at the end of an earlier generation. Fails rather than give less. */
  extentsOf(watermark: SourceWatermark, generation: number = Number.POSITIVE_INFINITY): Promise<Extent[]> {
    return this.#extents(watermark, 'bytes', generation)
  }

  /** The decoded text of an encoded file. */
  textExtentsOf(watermark: SourceWatermark): Promise<Extent[]> {
    return this.#extents(watermark, 'text', Number.POSITIVE_INFINITY)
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
    const header = (openEnvelope(row).header ?? {}) as Partial<SourceOpening & FilePlace & InText>
    const { source, generation, keeps, keepsText, inText, offset = keeps ?? 0 } = header
    history.hasGap ||= row.sequence !== history.sequence + 1
    history.position = row.position
    history.sequence = row.sequence
    if (source === undefined || generation === undefined) continue
    const extent = holdsFileBytes(row.type) ? extentOf(row) : undefined
    const step = { position: row.position, generation, offset, extent }
    ensure(inText ? history.text : history.bytes, source, () => []).push(step)
    if (keepsText !== undefined) ensure(history.text, source, () => []).push({ ...step, offset: keepsText })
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
