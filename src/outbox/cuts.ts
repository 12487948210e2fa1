import { metadataOf } from '../../projections/labels.js'
import { findSession } from '../../projections/session-queries.js'
import type { Backlog, OpenCut, SinkProgress } from '../../projections/sinks.js'
import { sendableAfter, type TranscriptRow } from '../../projections/transcript.js'
import { mapStrings } from '../formats/map-strings.js'
import { eventAt, type LogReader } from '../log/event-queries.js'
import { decodeEvent } from '../log/event-row.js'
import type { Cut } from '../model/event.js'
import { sliceId } from '../model/ids.js'
import { defined } from '../model/json.js'
import { MIB } from '../model/limits.js'
import { resolvePointers } from '../sessions/read-messages.js'
import { formatSlice, type Slice } from './format-slice.js'
import type { Settings } from './settings.js'
import type { Delivery } from './sink.js'

/** A longer turn becomes several slices. */
const MOST_MESSAGES = 200
const MOST_BYTES = 4 * MIB

export interface CutOptions {
  settings: Settings
  /** Messages that were first seen up to here are not sent. */
  from: number
  /** Whether to cut turns that may still grow. */
  flush: boolean
}

/** The next slice of a session, if it is complete. Live delivery, a boot and a backfill all cut here. */
export async function nextCut(
  log: LogReader,
  { sessionId, newestSendableAt }: Backlog,
  progress: Pick<SinkProgress, 'cutThrough' | 'overlapFrom'> | undefined,
  { settings, from, flush }: CutOptions,
): Promise<Cut | undefined> {
  const after = Math.max(progress?.cutThrough ?? 0, from)
  if (after >= newestSendableAt) return undefined
  const waiting = await sendableAfter(log.db, sessionId, after, newestSendableAt, MOST_MESSAGES + 1)
  const taken = withinBounds(waiting)
  // There are fewer of these where a new reader no longer takes a record for a message.
  const candidates = await candidatesOf(log, taken)
  const nextTurn = candidates.filter(({ humanTurn }) => humanTurn)[settings.turns]
  const fresh = nextTurn ? candidates.slice(0, candidates.indexOf(nextTurn)) : candidates
  const isLast = !nextTurn && taken.length === waiting.length
  if (isLast && !flush) return undefined

  const overlapFrom = settings.overlap > 0 ? progress?.overlapFrom : undefined
  const earlier =
    overlapFrom === undefined || fresh.length === 0
      ? []
      : await sendableAfter(log.db, sessionId, Math.max(overlapFrom - 1, from), after, MOST_MESSAGES)
  const all = [...(await candidatesOf(log, withinBounds(earlier))), ...fresh]
  const turns = all.filter(({ humanTurn }) => humanTurn)
  // Messages that took the ids of rewound ones must not replace those at the service.
  const reuses = [all[0], all.at(-1)].map((end) => end?.pointer.predecessors ?? 0)
  return defined({
    slice: `${sliceId(sessionId, all, '')}${reuses.some(Boolean) ? `-v${reuses.join('.')}` : ''}`,
    shape: { roles: settings.roles, toolCalls: settings.toolCalls },
    through: isLast ? newestSendableAt : ((nextTurn ? fresh : taken).at(-1)?.firstSeenAt as number),
    overlapFrom:
      settings.overlap > 0 ? ((turns.at(-settings.overlap) ?? turns[0])?.firstSeenAt ?? overlapFrom) : undefined,
    messages: all.map(({ pointer }) => pointer),
  })
}

function withinBounds(rows: TranscriptRow[]): TranscriptRow[] {
  const slices = new Set<number>()
  let bytes = 0
  return rows.slice(0, MOST_MESSAGES).filter((row) => {
    const fits = bytes < MOST_BYTES
    if (!slices.has(row.position)) bytes += row.bytes
    slices.add(row.position)
    return fits
  })
}

async function candidatesOf(
  log: LogReader,
  rows: TranscriptRow[],
): Promise<{ id: string; firstSeenAt: number; humanTurn: boolean; pointer: Cut['messages'][number] }[]> {
  return (rows.length > 0 ? await resolvePointers(log, rows) : []).map(({ pointer: row, entries, message }) => {
    const { key, predecessors, ordinal, kind, state, position, entry, item, fragments, bytes, hiddenBy, firstSeenAt } =
      row as TranscriptRow
    const pointer = { key, predecessors, ordinal, kind, state, position, entry, item, fragments, bytes, hiddenBy }
    return { id: message.id, firstSeenAt: firstSeenAt as number, humanTurn: entries[0]?.humanTurn === true, pointer }
  })
}

const SENT_PARTS = ['text', 'tool_call', 'tool_result']

/** The one way from the log to a sink, or to a dry run. Secrets are masked here, before a cut or a split can halve one. */
export async function renderCut(
  log: LogReader,
  cut: Cut,
  made: Pick<Slice, 'sessionId' | 'eventId' | 'cutAt'>,
  settings: Settings,
): Promise<Delivery[]> {
  const session = await findSession(log.db, made.sessionId)
  const userId = (await metadataOf(log.db, session ? [session] : [])).get(made.sessionId)?.user_id
  const messages = (await resolvePointers(log, cut.messages)).map(({ message: { role, parts, timestamp } }) => ({
    role,
    timestamp,
    parts: parts.filter(({ type }) => SENT_PARTS.includes(type)),
  }))
  const { redact } = await import('../formats/redact.js')
  const given = { messages, userId: /^(string|number)$/.test(typeof userId) ? String(userId) : undefined }
  // A service on PostgreSQL fails on U+0000 each time. It goes first, since it can hide a secret from the masking.
  const content = await redact(mapStrings(given, (text) => text.replaceAll('\0', '').toWellFormed()))
  return formatSlice({ id: cut.slice, ...made, ...content }, { ...settings, ...cut.shape })
}

export async function renderOpen(
  log: LogReader,
  sessionId: string,
  open: OpenCut,
  settings: Settings,
): Promise<Delivery[]> {
  const { type, body, recordedAt } = decodeEvent(await eventAt(log.db, open.position), log.formats)
  return type === 'sink.cut'
    ? renderCut(log, body, { sessionId, eventId: open.eventId, cutAt: new Date(recordedAt).toISOString() }, settings)
    : []
}
