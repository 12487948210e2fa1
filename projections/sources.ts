import type { ChunkHeader, FilePlace, LogEvent, OpenedHeader, SourceMode } from '../src/model/event.js'
import { digestOf } from '../src/model/ids.js'
import type { Rows } from '../src/model/projection.js'
import type { ReadPoint } from '../src/model/reading.js'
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
}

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

export async function foldSource(rows: Rows, sessionId: string, event: LogEvent): Promise<void> {
  const location = locationOf(event)
  if (!location) return
  const key = sourceKey(location)
  const oldKey = event.meta?.movedFrom ?? key
  const known = await rows.get(sources, sessionId, oldKey)
  if (event.type === 'source.moved' || event.type === 'source.released') rows.delete(sources, sessionId, oldKey)
  const detail = event.type === 'source.released' ? undefined : advanceSource(known?.detail, event)
  if (!detail) return
  const { position } = event
  rows.put(sources, { sessionId, key, kind: 'source', position, host: location.host, path: fullPath(location), detail })
}

/** The state of a source after one of its events. */
export function advanceSource(
  known: SourceState | undefined,
  event: Pick<LogEvent, 'type' | 'header' | 'meta' | 'size' | 'decoded'>,
): SourceState | undefined {
  const seen = { ...(locationOf(event) as Location), stat: event.meta?.stat }
  if (event.type === 'source.opened') {
    const { source, format, mode, generation, keeps, line, state } = event.header as OpenedHeader
    return { ...seen, source, format, mode, generation, size: keeps, next: { offset: keeps, line, state } }
  }
  if (!known || event.type === 'source.moved') return known && { ...known, ...seen }
  const { offset, line } = event.header as FilePlace
  const size = offset + event.size
  if (event.decoded) return { ...known, ...seen, size, next: event.decoded.next, midLine: undefined }
  const { endsLine } = event.header as ChunkHeader
  const next = { ...known.next, offset: size, line: endsLine ? line + 1 : line }
  return { ...known, ...seen, size, next, midLine: known.mode === 'lines' && !endsLine }
}
