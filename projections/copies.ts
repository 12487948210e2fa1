import type { LogEvent } from '../src/model/event.js'
import type { Rows } from '../src/model/projection.js'
import type { Entry } from '../src/model/reading.js'
import type { SessionRow } from './sessions.js'
import { asRead, isLater, type SourceState, sources } from './sources.js'
import { type TranscriptRow, transcript } from './transcript.js'
import { callKey, usage } from './usage.js'

/** How the source of a slice compares with its session's other sources, which may be copies of the same file. */
export interface Precedence {
  /** The sources whose content is at least as late. Their revisions of a message stay. */
  behind: readonly number[]
  /** The sources that it has passed with this slice. */
  overtaken: readonly number[]
}

const ALONE: Precedence = { behind: [], overtaken: [] }

/** For a slice that its source's watermark already holds. `before` is that watermark's state without it. */
export async function precedenceOf(
  rows: Rows,
  { sessionId, placed }: SessionRow,
  { decoded }: LogEvent,
  before: SourceState | undefined,
): Promise<Precedence> {
  if (!decoded || !before || Object.keys(placed ?? {}).every((other) => Number(other) === before.source)) return ALONE
  const watermarks = await rows.find(sources, (eb) => eb('sessionId', '=', sessionId))
  const states = watermarks.map(({ detail }) => detail).filter((state) => state && asRead(state).mode === 'lines')
  const own = states.find(({ source }) => source === before.source) ?? before
  const others = states.filter(({ source }) => source !== own.source)
  return {
    behind: others.filter((other) => !isLater(own, other)).map(({ source }) => source),
    overtaken: others.filter((other) => isLater(own, other) && !isLater(before, other)).map(({ source }) => source),
  }
}

export function isHeldByLater({ source, state }: TranscriptRow, { behind }: Precedence): boolean {
  return source !== null && state !== 'dropped' && behind.includes(source)
}

/** The event without what a later copy has said since: it must not turn the session's title or usage back. */
export async function withoutOutdated(
  rows: Rows,
  sessionId: string,
  event: LogEvent,
  precedence: Precedence,
): Promise<LogEvent> {
  if (!event.decoded || precedence.behind.length === 0) return event
  const entries: Entry[] = []
  for (const entry of event.decoded.entries) {
    const row = entry.key && entry.message ? await rows.get(transcript, sessionId, entry.key) : undefined
    const isOutdated = row && isHeldByLater(row, precedence) && !(await reportsMore(rows, row, entry))
    if (!isOutdated) entries.push({ ...entry, title: undefined })
  }
  return entries.length === event.decoded.entries.length ? event : { ...event, decoded: { ...event.decoded, entries } }
}

/** A call's output only grows. So a higher count is the later one, even from a copy that is not yet read to its end. */
async function reportsMore(rows: Rows, { sessionId, predecessors }: TranscriptRow, entry: Entry): Promise<boolean> {
  if (!entry.call) return false
  const known = await rows.get(usage, sessionId, callKey(entry, predecessors))
  return !known || entry.call.usage.outputTokens > known.outputTokens
}
