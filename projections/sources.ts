import type { ChunkHeader, LogEvent, OpenedHeader, SourceMode } from '../src/model/event.js'
import { digestOf } from '../src/model/ids.js'
import type { Rows } from '../src/model/projection.js'
import type { Entry, ReadPoint } from '../src/model/reading.js'
import { fullPath, inodeOf, type Location, locationOf, sourceKey } from '../src/model/source.js'
import { forgetShadowed, labelsAfter, type SourceLabels } from './shadowed.js'
import { type Watermark, watermarks } from './watermarks.js'

/** How much of a file, or of its decoded text, is stored. */
export interface Tail {
  /** In bytes. More than `next.offset` when the last line is unfinished. */
  size: number
  next: ReadPoint
  /** Whether `next` is inside a line that is over the record limit. */
  midLine?: boolean
}

/** What the journal holds of one file. */
export interface SourceState extends Location, Tail {
  source: number
  format: string
  mode: SourceMode
  generation: number
  /** For a file in gzip or UTF-16, or a JSON array. Its own bytes are only kept, and its lines are read from this. */
  text?: Tail
  /** It is only kept, because another copy of it wins. */
  shadowed?: boolean
  /** What its lines say about the session, to take back if it comes to be shadowed. */
  labels?: SourceLabels
  /** As of the last `stat`, which a quick sync leaves out. */
  inode?: string
  /** The file's `stat` when all of it was last verified. A file that still has it is not read. */
  stat?: string
  /** Whether any generation had a whole line, or a message that lacked only its line break. */
  heldLine?: boolean
  /** The time of the newest message that this generation added. */
  latest?: number
  /** It is a file that a forced restore replaced in another folder. */
  displaced?: boolean
  /** It was retired because a recovery lost part of it, so any other copy goes before it. */
  broken?: boolean
  /** `offload` removed the file, and it has not been seen since. */
  offloaded?: true
}

export interface SourceOpening extends OpenedHeader, Pick<SourceState, 'displaced' | 'shadowed'> {
  /** For an encoded file, how much of its text still stands. `line` and `state` are the reader's place there. */
  keepsText?: number
}

/** In the header of an event whose bytes and place are those of a file's decoded text. */
export interface InText {
  inText?: true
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
  if (detail?.shadowed && known && !known.detail.shadowed) {
    const all = await rows.find(sources, (eb) => eb('sessionId', '=', sessionId))
    await forgetShadowed(rows, sessionId, known.detail, all.find((other) => other.detail?.labels)?.detail.labels)
  }
  // Under a key of its own, since the session may come to have another source at that path.
  if (known && type === 'source.retired') {
    const retired = { ...known.detail, broken: (event.header as Pick<SourceState, 'broken'>).broken }
    rows.put(sources, { ...known, key: `retired:${known.detail.source}`, kind: 'retired', position, detail: retired })
  }
  return known?.detail
}

/** The state of a source after one of its events, or `undefined` once it is no longer followed. */
export function advanceSource(
  known: SourceState | undefined,
  event: Pick<LogEvent, 'type' | 'header' | 'meta' | 'size' | 'decoded'>,
): SourceState | undefined {
  const stat = event.meta?.stat
  const seen = { ...(locationOf(event) as Location), stat, inode: inodeOf(stat) ?? known?.inode, offloaded: undefined }
  if (event.type === 'source.opened') return { ...seen, ...opened(known, event.header as SourceOpening) }
  if (!known || event.type === 'source.released' || event.type === 'source.retired') return undefined
  if (event.type === 'source.moved') return { ...known, ...seen }
  const { inText } = event.header as InText
  const tail = tailAfter(inText ? asRead(known) : known, event)
  const advanced = { ...known, ...seen, ...(inText ? { text: tail } : tail) }
  if (!event.decoded) return { ...advanced, heldLine: true }
  const { entries } = event.decoded
  return {
    ...advanced,
    heldLine: known.heldLine || tail.next.offset > 0 || entries.some(({ message }) => message),
    latest: latestOf(entries, known.latest),
    labels: labelsAfter(known.labels, entries),
  }
}

/** The source as its reader sees it: an encoded file as its text. */
export function asRead(source: SourceState): SourceState {
  return source.text ? { ...source, mode: 'lines', midLine: undefined, ...source.text } : source
}

function opened(known: SourceState | undefined, opening: SourceOpening): Omit<SourceState, keyof Location> {
  const { source, format, mode, generation, keeps, keepsText, line, state, displaced, shadowed } = opening
  const tailAt = (offset: number): Tail => ({ size: offset, next: { offset, line, state } })
  const text = keepsText === undefined ? undefined : tailAt(keepsText)
  const labels = shadowed ? undefined : known?.labels
  return {
    source,
    format,
    mode,
    generation,
    ...tailAt(keeps),
    text,
    heldLine: known?.heldLine,
    labels,
    displaced,
    shadowed,
  }
}

function tailAfter({ mode, next }: SourceState, event: Pick<LogEvent, 'header' | 'size' | 'decoded'>): Tail {
  const { offset, line, endsLine } = event.header as ChunkHeader
  const size = offset + event.size
  if (event.decoded) return { size, next: event.decoded.next, midLine: undefined }
  return {
    size,
    next: { ...next, offset: size, line: endsLine ? line + 1 : line },
    midLine: mode === 'lines' && !endsLine,
  }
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
  if (one.broken || other.broken) return !one.broken
  if (one.displaced || other.displaced) return !one.displaced
  const byTime = one.latest === undefined || other.latest === undefined ? 0 : one.latest - other.latest
  const [mine, theirs] = [asRead(one), asRead(other)]
  return (byTime || mine.next.line - theirs.next.line || mine.size - theirs.size) > 0
}
