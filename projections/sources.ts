import type { ChunkHeader, FilePlace, LogEvent, OpenedHeader, SourceMode } from '../src/model/event.js'
import { digestOf } from '../src/model/ids.js'
import type { Rows } from '../src/model/projection.js'
import type { Entry, ReadPoint } from '../src/model/reading.js'
import { fullPath, type Location, locationOf, sourceKey } from '../src/model/source.js'
import { type Watermark, watermarks } from './watermarks.js'

/** What the journal holds of one file. */
export interface SourceState extends Location {
  source: number
  format: string
  mode: SourceMode
  generation: number
  /** How many bytes are stored. More than `next.offset` when the last line is unfinished. */
  size: number
  next: ReadPoint
  /** Whether `next` is inside a line that is over the record limit. */
  midLine?: boolean
  /** The file's `stat` when all of it was last verified. A file that still has it is not read. */
  stat?: string
  /** Whether any generation had a whole line, or a message that lacked only its line break. */
  heldLine?: boolean
  /** The time of the newest message that this generation added. */
  latest?: number
  /** It is a file that a forced restore replaced in another folder. */
  displaced?: boolean
  /** `offload` removed the file, and it has not been seen since. */
  offloaded?: true
}

export type SourceOpening = OpenedHeader & Pick<SourceState, 'displaced'>

/** A file or folder that was given to `sync`. The body of `source.registered`. */
export interface Root {
  format?: string
  sessionId?: string
  isFile?: boolean
}

export type SourceWatermark = Watermark<SourceState>
export type RootWatermark = Watermark<Root>

export const sources = watermarks<SourceState>()
export const roots = watermarks<Root>()

export function rootKey(host: string, path: string): string {
  return `root:${digestOf(`${host}\n${path}`)}`
}

export function wantSource(rows: Rows, event: LogEvent): void {
  const location = locationOf(event)
  if (location) rows.want(sources, event.sessionId ?? '', sourceKey(location))
}

export function foldRoot(rows: Rows, { meta, position, body }: LogEvent): void {
  const { host = '', root: path = '' } = meta ?? {}
  rows.put(roots, { sessionId: '', key: rootKey(host, path), kind: 'root', position, host, path, detail: body as Root })
}

/** Gives the source's state from before the event. */
export async function foldSource(rows: Rows, sessionId: string, event: LogEvent): Promise<SourceState | undefined> {
  const location = locationOf(event)
  if (!location) return undefined
  const { type, position, meta } = event
  const key = sourceKey(location)
  const oldKey = meta?.movedFrom ?? key
  const known = await rows.get(sources, sessionId, oldKey)
  const detail = advanceSource(known?.detail, event)
  if (key !== oldKey || !detail) rows.delete(sources, sessionId, oldKey)
  if (detail) {
    const { host } = location
    rows.put(sources, { sessionId, key, kind: 'source', position, host, path: fullPath(location), detail })
  }
  // Under a key of its own, since the session may come to have another source at that path.
  if (known && type === 'source.retired') {
    rows.put(sources, { ...known, key: `retired:${known.detail.source}`, kind: 'retired', position })
  }
  return known?.detail
}

/** The state of a source after one of its events, or `undefined` once it is no longer followed. */
export function advanceSource(
  known: SourceState | undefined,
  event: Pick<LogEvent, 'type' | 'header' | 'meta' | 'size' | 'decoded'>,
): SourceState | undefined {
  const seen = { ...(locationOf(event) as Location), stat: event.meta?.stat, offloaded: undefined }
  if (event.type === 'source.opened') {
    const { source, format, mode, generation, keeps, line, state, displaced } = event.header as SourceOpening
    const next = { offset: keeps, line, state }
    return { ...seen, source, format, mode, generation, size: keeps, next, heldLine: known?.heldLine, displaced }
  }
  if (!known || event.type === 'source.released' || event.type === 'source.retired') return undefined
  if (event.type === 'source.moved') return { ...known, ...seen }
  const { offset, line } = event.header as FilePlace
  const size = offset + event.size
  if (event.decoded) {
    const { next, entries } = event.decoded
    const heldLine = known.heldLine || next.offset > 0 || entries.some(({ message }) => message)
    return { ...known, ...seen, size, next, midLine: undefined, heldLine, latest: latestOf(entries, known.latest) }
  }
  const { endsLine } = event.header as ChunkHeader
  const next = { ...known.next, offset: size, line: endsLine ? line + 1 : line }
  return { ...known, ...seen, size, next, midLine: known.mode === 'lines' && !endsLine, heldLine: true }
}

function latestOf(entries: readonly Entry[], known: number | undefined): number | undefined {
  const newest = entries.reduce(
    (most, { message }) => (message?.timestamp && message.timestamp > most ? message.timestamp : most),
    '',
  )
  return newest ? Math.max(Date.parse(newest), known ?? Number.NEGATIVE_INFINITY) : known
}

/** Whether one copy of a file has later content than another. Its modification time would only say when it was copied. */
export function isLater(one: SourceState, other: SourceState): boolean {
  if (one.displaced || other.displaced) return !one.displaced
  const byTime = one.latest === undefined || other.latest === undefined ? 0 : one.latest - other.latest
  return (byTime || one.next.line - other.next.line || one.size - other.size) > 0
}
