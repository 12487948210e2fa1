import { bornAfter } from '../../projections/births.js'
import type { Backlog, Cut, Place } from '../../projections/outbox.js'
import type { TranscriptRow } from '../../projections/transcript.js'
import { sliceId } from '../model/ids.js'
import { defined } from '../model/json.js'
import { MIB } from '../model/limits.js'
import type { Database } from '../model/projection.js'
import { resolvePointers } from '../sessions/read-messages.js'
import type { Settings } from './settings.js'

/** A longer turn becomes several slices. */
const MOST_MESSAGES = 200
const MOST_BYTES = 4 * MIB

export interface Cutting {
  settings: Settings
  /** Messages born up to here are not sent. */
  from: number
  /** Whether to cut turns that may still grow. */
  flush: boolean
}

/** The slice after a place in a session, if it is complete. Live delivery, a boot and a backfill all cut here. */
export async function nextCut(
  db: Database,
  { sessionId, lastBorn }: Backlog,
  place: Pick<Place, 'cutThrough' | 'overlapFrom'> | undefined,
  { settings, from, flush }: Cutting,
): Promise<Cut | undefined> {
  const after = Math.max(place?.cutThrough ?? 0, from)
  if (after >= lastBorn) return undefined
  const waiting = await bornAfter(db, sessionId, after, lastBorn, MOST_MESSAGES + 1)
  const candidates = await describe(db, withinBounds(waiting))
  const nextTurn = candidates.filter(({ humanTurn }) => humanTurn)[settings.turns]
  const fresh = nextTurn ? candidates.slice(0, candidates.indexOf(nextTurn)) : candidates
  const isLast = fresh.length === waiting.length
  if (isLast && !flush) return undefined

  const overlapFrom = settings.overlap > 0 ? place?.overlapFrom : undefined
  const earlier =
    overlapFrom === undefined || fresh.length === 0
      ? []
      : await bornAfter(db, sessionId, Math.max(overlapFrom - 1, from), after, MOST_MESSAGES)
  const all = [...(await describe(db, withinBounds(earlier))), ...fresh]
  const turns = all.filter(({ humanTurn }) => humanTurn)
  // Messages that took the ids of rewound ones must not replace those at the service.
  const reuses = [all[0], all.at(-1)].map((end) => end?.pointer.predecessors ?? 0)
  return defined({
    slice: `${sliceId(sessionId, all, '')}${reuses.some(Boolean) ? `-v${reuses.join('.')}` : ''}`,
    shape: { roles: settings.roles, toolCalls: settings.toolCalls },
    through: isLast ? lastBorn : (fresh.at(-1)?.born as number),
    overlapFrom: settings.overlap > 0 ? ((turns.at(-settings.overlap) ?? turns[0])?.born ?? overlapFrom) : undefined,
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

async function describe(
  db: Database,
  rows: TranscriptRow[],
): Promise<{ id: string; born: number; humanTurn: boolean; pointer: Cut['messages'][number] }[]> {
  return (rows.length > 0 ? await resolvePointers(db, rows) : []).map(({ pointer: row, entries, message }) => {
    const { key, predecessors, ordinal, kind, state, position, entry, item, fragments, bytes, hiddenBy, born } =
      row as TranscriptRow
    const pointer = { key, predecessors, ordinal, kind, state, position, entry, item, fragments, bytes, hiddenBy }
    return { id: message.id, born: born as number, humanTurn: entries[0]?.humanTurn === true, pointer }
  })
}
