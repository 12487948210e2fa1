import { FORMAT_VERSION } from '../../migrations/migrations.js'
import { origins } from '../../projections/origins.js'
import { listWatermarks, watermarks } from '../../projections/watermarks.js'
import { tooNew } from '../engines/engine.js'
import type { Commit } from '../log/commit.js'
import { type LoadedRow, openEnvelope, rowHash, unpack } from '../log/event-row.js'
import type { LogWriter } from '../log/log.js'
import type { EventRef, HeaderOf } from '../model/event.js'
import { keyFor } from '../model/ids.js'
import { codeOf, messageOf } from '../model/journal-error.js'
import { defined } from '../model/json.js'
import type { Database } from '../model/projection.js'
import { checkEnvelope, isLocalType } from './check-event.js'
import type { Carriers } from './pulled-content.js'
import { type Arrival, draftOf, passedOver } from './pulled-draft.js'
import type { Point } from './setting.js'

/** Another journal's log, or a backup of it. */
export interface Sender {
  /** Its watermark is kept under this. */
  name: string
  machine: string
  /** Kept with the watermark. */
  gaps?: Taken['gaps']
  /** Which event it has at a position. */
  originAt(position: number): Promise<EventRef | undefined>
}

export interface TakeInResult {
  taken: number
  /** A message for each event that was left out as malformed, or as another tenant's. */
  refused: string[]
}

export interface Taken extends Point {
  /** By a writer, the first of its events that the sender had left out, and that a replay went on without. */
  gaps?: Record<string, number>
}

type PullMark = Omit<Taken, 'position'> & { name: string }

const pullMarks = watermarks<PullMark>()

/** By a sender's name, the last of its rows that was taken in or passed. */
export async function takenUpTo(db: Database): Promise<Map<string, Taken>> {
  const marks = await listWatermarks<PullMark>(db, 'pulled')
  return new Map(marks.map(({ position, detail: { name, ...rest } }) => [name, { position, ...rest }]))
}

/**
 * Appends, in one commit, the events among consecutive rows of another log that this one lacks. What they follow must be
 * here already. A row that fails its hash fails the call. Afterwards, `finishMerges` puts the sessions in order.
 */
export async function takeIn(
  log: Pick<LogWriter, 'submit'>,
  rows: readonly LoadedRow[],
  from: Sender,
): Promise<TakeInResult> {
  const last = rows.at(-1)
  if (!last) return { taken: 0, refused: [] }
  const arrivals: Arrival[] = []
  for (const row of rows) if (!isLocalType(row.type)) arrivals.push(await arrivalOf(row, from))
  const detail = defined({ name: from.name, hash: last.hash, gaps: from.gaps })
  const mark = { position: last.position, host: null, path: null, detail }

  // A fold that refuses spoils its commit. The next attempt leaves that event out.
  for (;;) {
    const refusedBefore = arrivals.filter(({ refusal }) => refusal).length
    try {
      return await log.submit({
        bytes: rows.reduce((sum, { payload }) => sum + payload.length, 0),
        isAlone: true,
        async decide(commit): Promise<TakeInResult> {
          const result = await emitAll(commit, arrivals)
          commit.rows.put(pullMarks, { sessionId: '', key: `pulled:${keyFor(from.name)}`, kind: 'pulled', ...mark })
          return result
        },
      })
    } catch (error) {
      if (arrivals.filter(({ refusal }) => refusal).length === refusedBefore) throw error
    }
  }
}

async function arrivalOf(row: LoadedRow, from: Sender): Promise<Arrival> {
  if (row.version > FORMAT_VERSION) throw tooNew(`The journal of ${from.machine}`, row.version)
  const { journalId, position, hash, sequence, stream, type, digest, recordedAt, size } = row
  const own = { journalId, position, hash, sequence, machine: from.machine }
  const arrival: Arrival = {
    row,
    envelope: { position, stream, sequence, type, digest, recordedAt, size, erased: false },
    origin: { ...own, from: from.name, pulledAt: 0 },
    meta: {},
    named: new Map(),
  }
  try {
    arrival.envelope = openEnvelope(row)
    const { origin = own, ...meta } = checkEnvelope(row, arrival.envelope)
    const { journalId, position, hash, sequence, machine } = origin
    Object.assign(arrival.origin, { journalId, position, hash, sequence, machine })
    arrival.meta = meta
  } catch (error) {
    if (rowHash(row) !== row.hash) throw error
    arrival.refusal = messageOf(error)
    return arrival
  }
  for (const position of positionsNamedBy(arrival)) arrival.named.set(position, await from.originAt(position))
  return arrival
}

function positionsNamedBy({ envelope: { type, header }, meta: { place } }: Arrival): number[] {
  if (type !== 'journal.places_pinned') return place ? [place[0]] : []
  const { places } = header as HeaderOf<'journal.places_pinned'>
  return Object.entries(places).flatMap(([position, [record]]) => [Number(position), record])
}

async function emitAll(commit: Commit, arrivals: readonly Arrival[]): Promise<TakeInResult> {
  const result: TakeInResult = { taken: 0, refused: [] }
  const carriers: Carriers = new Map()
  for (const { origin } of arrivals) commit.rows.want(origins, '', origin.hash)
  const own = await ownAmong(commit.db, arrivals)
  for (const arrival of arrivals) {
    const { row, origin } = arrival
    if (own.has(origin.hash) || (await commit.rows.get(origins, '', origin.hash))) continue
    origin.pulledAt = commit.now
    if (!arrival.refusal && row.codec !== 'erased') arrival.bytes ??= unpack(row)
    const refuse = (error: unknown): undefined => {
      // An event that is passed over is never taken again, so any other failure must stop the pull.
      if (codeOf(error) !== 'invalid_input') throw error
      arrival.refusal = messageOf(error)
    }
    const draft = arrival.refusal ? undefined : await draftOf(commit, arrival, carriers).catch(refuse)
    await commit.emit(draft ?? (await passedOver(commit, arrival))).catch((error) => {
      refuse(error)
      throw error
    })
    if (arrival.refusal)
      result.refused.push(`Event ${origin.position} of ${origin.machine} was left out. ${arrival.refusal}`)
    else result.taken++
  }
  return result
}

/** The hashes of those that this journal wrote, or the one that it was recovered or copied from. */
async function ownAmong(db: Database, arrivals: readonly Arrival[]): Promise<Set<string>> {
  const positions = arrivals.map(({ origin }) => origin.position).filter(Number.isSafeInteger)
  const hashes = new Set<string>()
  for (let first = 0; first < positions.length; first += 1000) {
    const rows = db
      .selectFrom('events')
      .select('hash')
      .where('position', 'in', positions.slice(first, first + 1000))
    for (const { hash } of await rows.execute()) hashes.add(hash)
  }
  return hashes
}
