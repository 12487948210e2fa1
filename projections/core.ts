import type { LogEvent } from '../src/model/event.js'
import { sessionOfStream } from '../src/model/ids.js'
import { type Projection, type Rows, raisedAmong, raisesIn } from '../src/model/projection.js'
import type { Formats } from '../src/model/reading.js'
import { copiesPart } from './copies.js'
import { documentsPart } from './documents.js'
import { erasuresPart } from './erasures.js'
import { labelsPart } from './labels.js'
import { mediaPart } from './media.js'
import { originsPart } from './origins.js'
import type { Ancestor, CorePart, Folding, SessionFolding } from './part.js'
import { receiptsPart } from './receipts.js'
import { reportsPart } from './reports.js'
import { routesPart } from './routes.js'
import { runsPart } from './runs.js'
import { memoryPart, segmentsPart } from './segments.js'
import { getSession, newSession, type SessionRow, sessions } from './sessions.js'
import { sessionsPart } from './sessions-fold.js'
import { sinksPart } from './sinks.js'
import { sourcesPart } from './sources-fold.js'
import { transcript } from './transcript.js'
import { transcriptPart } from './transcript-fold.js'
import { usagePart } from './usage.js'
import { watermarks } from './watermarks.js'

/** In the order in which they fold each event. */
const PARTS: readonly CorePart[] = [
  sourcesPart,
  copiesPart,
  memoryPart,
  sessionsPart,
  labelsPart,
  transcriptPart,
  segmentsPart,
  usagePart,
  reportsPart,
  runsPart,
  routesPart,
  receiptsPart,
  mediaPart,
  documentsPart,
  sinksPart,
  erasuresPart,
  originsPart,
]

export const PART_NAMES: readonly string[] = PARTS.map(({ name }) => name)

/**
 * The projections that every commit folds, under one watermark. They are never behind, and a rebuild leaves them in
 * use until it swaps, so commands decide on them: the log needs no second copy of each message's identity.
 */
export const core: Projection = coreOf(PARTS, (rows, sessionId) => getSession(rows, sessionId))

/** Finds another session as it was at a position. */
export type AncestorAt = (rows: Rows, sessionId: string, position: number) => Promise<Ancestor | undefined>

/** The parts that depend on the readers, for folding one session again without the others. */
export function refoldedParts(ancestorAt: AncestorAt, sendable?: ReadonlySet<number>): Projection {
  const dependent = PARTS.filter(({ ignoresReaders }) => !ignoresReaders)
  return coreOf(dependent, ancestorAt, sendable)
}

function coreOf(parts: readonly CorePart[], ancestorAt: AncestorAt, sendable?: ReadonlySet<number>): Projection {
  const tables = [...parts.flatMap((part) => part.tables), watermarks()]
  return {
    name: 'core',
    ...combinedVersion(parts),
    followsReaders: true,
    tables,

    want(rows, event): void {
      const sessionId = sessionOfStream(event.stream)
      if (sessionId === undefined) return
      rows.want(sessions, sessionId, '')
      for (const part of parts) part.want?.(rows, sessionId, event)
    },

    async fold(rows, event, formats): Promise<void> {
      const { type, stream, position } = event
      const sessionId = sessionOfStream(stream)
      if (type === 'journal.merged') return foldMerge(rows, event, formats, ancestorAt)
      if (sessionId === undefined) return foldParts(parts, 'otherEvents', { rows, formats }, event)
      if (type === 'erased') {
        for (const part of parts) part.erasedEvent?.({ rows, formats }, event)
        return
      }
      // A fork gives way to its next attempt. What another machine has written under its id does not.
      const startsAfresh =
        type === 'session.purged' ||
        (type === 'session.fork_started' && ((await getSession(rows, sessionId))?.status ?? 'forking') === 'forking')
      if (startsAfresh) for (const table of tables) await rows.clear(table, sessionId)
      // The watermark stands until the session's bytes are gone from the disk, so that a boot can finish the work.
      if (type === 'session.purged')
        rows.put(watermarks(), {
          sessionId,
          key: 'purge',
          kind: 'purge',
          position,
          host: null,
          path: null,
          detail: null,
        })
      const session = (await getSession(rows, sessionId)) ?? newSession(sessionId, event)
      const folding: SessionFolding = {
        rows,
        formats,
        session,
        sendable,
        ancestor: (id) => ancestorAt(rows, id, position),
      }
      await foldParts(parts, 'sessionEvents', folding, event)
      // A session that only ever stood in for one file, whose first line has now named another.
      const wasStandIn = type === 'source.released' && session.sourceCount === 1 && session.lastOrdinal === 0
      if (wasStandIn) rows.delete(sessions, sessionId, '')
      else rows.put(sessions, session)
    },
  }
}

/** Folds a session again, in the order that all machines agree on. What follows from this log's own order stays. */
async function foldMerge(rows: Rows, event: LogEvent, formats: Formats, ancestorAt: AncestorAt): Promise<void> {
  const { sessionId = '', position, history } = event
  const before = await getSession(rows, sessionId)
  const messages = await rows.find(transcript, (eb) => eb('sessionId', '=', sessionId))
  const sendable = new Set(messages.flatMap((row) => row.firstSeenAt ?? row.departure?.firstSeenAt ?? []))
  const ofSinks = await rows.find(watermarks(), (eb) => eb.and({ sessionId, kind: 'sink' }))
  const parts = refoldedParts((_, id) => ancestorAt(rows, id, position), sendable)

  for (const table of parts.tables) await rows.clear(table, sessionId)
  for await (const page of (history as NonNullable<typeof history>)()) {
    for (const earlier of page) parts.want(rows, earlier)
    for (const earlier of page) await parts.fold(rows, earlier, formats)
  }
  for (const mark of ofSinks) rows.put(watermarks(), mark)
  rows.delete(watermarks(), sessionId, 'merge')
  const merged = await getSession(rows, sessionId)
  if (!merged || !before) return
  const { route, origin, sequence, heads, newestSendableAt } = before
  rows.put<SessionRow>(sessions, { ...merged, route, origin, sequence, heads, newestSendableAt })
}

function combinedVersion(parts: readonly CorePart[]): Pick<Projection, 'version' | 'raisedParts'> {
  const raisedParts = raisedAmong(parts)
  return { version: 1 + raisesIn(raisedParts), raisedParts }
}

async function foldParts(
  parts: readonly CorePart[],
  stream: 'sessionEvents' | 'otherEvents',
  folding: Folding,
  event: LogEvent,
): Promise<void> {
  for (const part of parts) {
    if (event.type !== 'erased') part.everyEvent?.(folding, event)
    // The compiler cannot see that a handler which is looked up by the event's type takes that event.
    const handler = part[stream]?.[event.type] as ((folding: Folding, event: LogEvent) => unknown) | undefined
    const pending = handler?.(folding, event)
    if (pending instanceof Promise) await pending
  }
}
