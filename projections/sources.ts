import type { EventData, Family, LogEvent, OpenedHeader, Root, SourceMode } from '../src/model/event.js'
import { digestOf } from '../src/model/ids.js'
import type { Entry, FileMemory, Reading, ReadPoint } from '../src/model/reading.js'
import { inodeOf, type Location, locationOf } from '../src/model/source.js'
import { type Watermark, watermarks } from './watermarks.js'

/** How much of a file, or of its decoded text, is stored. */
export interface Tail {
  /** In bytes. More than `next.offset` when the last line is unfinished. */
  size: number
  next: ReadPoint
  /** Whether `next` is inside a line that is over the record limit. */
  midLine?: boolean
}

/** Lines in a row whose records are numbered in a row. */
export interface NumberedRun {
  line: number
  number: number
  count: number
}

/** What the journal holds of one file. */
export interface SourceState extends Location, Tail, Pick<OpenedHeader, 'displaced' | 'shadowed' | 'sourceThere'> {
  source: number
  format: string
  mode: SourceMode
  generation: number
  /** For a file in gzip or UTF-16, or a JSON array. Its own bytes are only kept, and its lines are read from this. */
  text?: Tail
  /** What its lines say about the session, to take back if it comes to be shadowed. */
  labels?: SourceLabels
  /** These three are kept only for a reader that revises. */
  memory?: FileMemory
  runs?: NumberedRun[]
  hasPrompt?: boolean
  /** As of the last `stat`, which a quick sync leaves out. */
  inode?: string
  /** The file's `stat` when all of it was last verified. A file that still has it is not read. */
  stat?: string
  /** Whether any generation had a whole line, or a message that lacked only its line break. */
  heldLine?: boolean
  /** The time of the newest message that this generation added. */
  latest?: number
  /** It was retired because a recovery lost part of it, so any other copy goes before it. */
  broken?: boolean
  /** `offload` removed the file, and it has not been seen since. */
  offloaded?: true
  /** All its bytes are in another source's events, and so are their messages. */
  borrowed?: true
}

/** Enough of a title or a path to know it again. */
export const LABEL_LENGTH = 500

/** What the lines of one file say about their session. */
export type SourceLabels = Pick<Reading, 'title' | 'cwd' | 'parent'>

function labelsAfter(known: SourceLabels | undefined, entries: readonly Entry[]): SourceLabels {
  const labels = { ...known }
  for (const { title, cwd, parent } of entries) {
    if (title && (title.source === 'manual' || labels.title?.source !== 'manual')) {
      labels.title = { text: title.text.slice(0, LABEL_LENGTH), source: title.source }
    }
    if (cwd) labels.cwd ??= cwd.slice(0, LABEL_LENGTH)
    if (parent && parent.id.length <= LABEL_LENGTH) labels.parent ??= parent
  }
  return labels
}

/** The types of event that say what became of one of a session's files. */
export type FileEvent = Exclude<
  Family<'messages' | 'source'>,
  'source.registered' | 'source.offloaded' | 'source.returned'
>

export type SourceWatermark = Watermark<SourceState>

export const sources = watermarks<SourceState>()
export const roots = watermarks<Root>()

export function rootKey(host: string, path: string): string {
  return `root:${digestOf(`${host}\n${path}`)}`
}

/** The state of a source after one of its events, or `undefined` once it is no longer followed. */
export function advanceSource(
  known: SourceState | undefined,
  event: EventData<FileEvent> & Pick<LogEvent, 'meta' | 'size'>,
): SourceState | undefined {
  const stat = event.meta?.stat
  const seen = { ...(locationOf(event) as Location), stat, inode: inodeOf(stat) ?? known?.inode, offloaded: undefined }
  if (event.type === 'source.opened') return { ...seen, ...opened(known, event.header) }
  if (!known || event.type === 'source.released' || event.type === 'source.retired') return undefined
  if (event.type === 'source.moved') return { ...known, ...seen }
  const { inText } = event.header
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

function opened(known: SourceState | undefined, opening: OpenedHeader): Omit<SourceState, keyof Location> {
  const { source, format, mode, generation, keeps, keepsText, line, state, displaced, shadowed, sourceThere } = opening
  const tailAt = (offset: number): Tail => ({ size: offset, next: { offset, line, state } })
  const text = keepsText === undefined ? undefined : tailAt(keepsText)
  const { borrows, cwd } = opening
  const labels = shadowed ? undefined : borrows && cwd ? { cwd } : known?.labels
  const runs = known?.runs?.flatMap((run) =>
    run.line < line ? { ...run, count: Math.min(run.count, line - run.line) } : [],
  )
  return {
    source,
    format,
    mode,
    generation,
    ...tailAt(keeps),
    text,
    heldLine: borrows ? true : known?.heldLine,
    borrowed: borrows ? true : keeps > 0 ? known?.borrowed : undefined,
    labels,
    ...(line > 1 && runs && { memory: known?.memory, runs, hasPrompt: known?.hasPrompt }),
    displaced,
    shadowed,
    sourceThere,
  }
}

function tailAfter(
  { mode, next }: SourceState,
  event: EventData<'messages.appended' | 'source.stored'> & { size: number },
): Tail {
  const size = (event.header.offset ?? 0) + event.size
  if (event.type === 'messages.appended') return { size, next: event.decoded.next, midLine: undefined }
  const { line, endsLine } = event.header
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

export type OffloadType = 'source.offloaded' | 'source.returned'
