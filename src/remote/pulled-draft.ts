import { origins, requestMerge } from '../../projections/origins.js'
import { chargedKey, reports } from '../../projections/reports.js'
import { runIdOf, runs } from '../../projections/runs.js'
import { getSession } from '../../projections/sessions.js'
import type { Commit } from '../log/commit.js'
import { scanEnvelopes } from '../log/event-queries.js'
import { bodyOf, type LoadedRow, NO_PAYLOAD, type OpenedEnvelope } from '../log/event-row.js'
import { parentsOf } from '../log/merge-order.js'
import { localPositionOf, pulledOrigin } from '../log/origins.js'
import { pinsBeyond, planStream, REPLACED } from '../log/replacements.js'
import type { Charge, Draft, EventRef, HeaderOf, Meta, Origin, RecordAddress, SliceHeader } from '../model/event.js'
import { digestOf, ownStream, sessionOfStream } from '../model/ids.js'
import { invalidInput } from '../model/journal-error.js'
import { defined, isObject } from '../model/json.js'
import type { ReplacementHeader } from '../model/mask.js'
import { forgetSession } from '../sessions/lifecycle/tombstones.js'
import { asLocalSource } from '../sources/pulled-sources.js'
import { checkBody, checkPins } from './check-event.js'
import { type Carriers, contentHere, parseOrRefuse } from './pulled-content.js'

/** A row on its way in. */
export interface Arrival {
  row: LoadedRow
  envelope: OpenedEnvelope
  origin: Origin
  /** Checked, and empty if the row is refused. */
  meta: Meta
  /** Verified. An erased row has none. */
  bytes?: Buffer
  /** The events that it names by their position in the sender's log. */
  named: Map<number, EventRef | undefined>
  refusal?: string
}

/** What a row becomes here. Nothing if it is passed over. It refuses with `invalid_input`. */
export async function draftOf(commit: Commit, arrival: Arrival, carriers: Carriers): Promise<Draft | undefined> {
  const { row, envelope, bytes } = arrival
  const { stream, sessionId, type, slice, recordedAt } = envelope
  const session = sessionId === undefined ? undefined : await getSession(commit.rows, sessionId)
  if (session && session.tenant !== (arrival.meta.tenant ?? null))
    throw invalidInput(`The session "${sessionId}" has another tenant here.`)
  const isPurged = !bytes || session?.status === 'purged'
  // It still takes the route away from the session before.
  if (isPurged && type === 'route.switched')
    return { stream, type: 'route.cleared', recordedAt, meta: await metaHere(commit, arrival), payload: NO_PAYLOAD }
  if (isPurged) return undefined
  if (type === 'journal.passed') return undefined
  if (type === REPLACED) return planOfPins(commit, arrival)
  // Only a copy of this journal can have written to a run that is open here.
  if (type.startsWith('run.') && (await commit.rows.get(runs, sessionId as string, runIdOf(stream)))?.open)
    return undefined

  const meta = await metaHere(commit, arrival)
  if (type === 'journal.charged' && !meta.charge) return undefined
  const { payload, event } = await contentHere(commit, { row: withPinnedKeys(row), bytes, sessionId, meta }, carriers)
  const { storedType, body, decoded, carried } = event
  checkBody(envelope, body)
  if (decoded?.entries.some(({ record }) => !isObject(record))) throw invalidInput('A record is no object.')
  const header = type === 'journal.places_pinned' ? await pinsHere(commit, arrival) : event.header
  if (type === 'session.purged') await forgetSession(commit, sessionId as string)
  const content = { type: event.type, storedType, header, body, decoded, payload, carried }
  return asLocalSource(
    commit.rows,
    { stream, sessionId, slice, recordedAt, meta, ...content } as Draft,
    arrival.origin.from,
  )
}

/**
 * The plan that came before a replacement makes its masks here. But an event that arrived masked has no text to derive
 * the pins from, so those that are new become a plan of their own.
 */
async function planOfPins(commit: Commit, { envelope, meta: { tenant }, origin }: Arrival): Promise<Draft | undefined> {
  const {
    position,
    hash,
    origin: first,
    keys,
    aliases,
    digests,
    ownRoute,
    pieces,
  } = envelope.header as ReplacementHeader
  const pins = defined({ keys, aliases, digests, ownRoute, pieces })
  // No replacement stands at 0, as none does for an event of this very commit.
  const here = (await localPositionOf(commit.db, first ?? { position, hash })) ?? 0
  if (!(await pinsBeyond(commit.db, here, pins))) return undefined
  const masks = [defined({ position, hash, origin: first, spans: [], pins })]
  const meta = defined({ tenant, origin })
  return { stream: planStream(tenant), type: 'journal.erasure_planned', meta, ...bodyOf({ masks }) }
}

/** The messages of a file's masked lines have their ids from the start, so that they merge with other copies. */
function withPinnedKeys(row: LoadedRow): LoadedRow {
  if (row.codec !== 'replaced' || row.type !== 'messages.appended') return row
  const header: SliceHeader = JSON.parse(row.header as string)
  const { keys } = checkPins(parseOrRefuse(() => JSON.parse((row.replacement as LoadedRow).header as string)))
  if (!keys || header.source === undefined) return row
  return { ...row, header: JSON.stringify({ ...header, keys: { ...keys, ...header.keys } }) }
}

/** Notes that an event was seen, and keeps only what outlives a purge: its row of the ledger. */
export async function passedOver(commit: Commit, arrival: Arrival): Promise<Draft> {
  const { envelope, origin, refusal } = arrival
  const charge = refusal ? undefined : await chargeHere(commit, arrival)
  const sessionId = envelope.sessionId ?? (envelope.header as HeaderOf<'journal.charged'> | undefined)?.sessionId
  const reports = refusal ? undefined : await reportsHere(commit, arrival)
  if (!charge || sessionId === undefined) {
    const meta = defined({ reports, origin })
    return { stream: ownStream('journal', 'passed'), type: 'journal.passed', meta, payload: NO_PAYLOAD }
  }
  return {
    stream: ownStream('journal', `charges/${digestOf(origin.hash)}`),
    type: 'journal.charged',
    header: { sessionId },
    recordedAt: envelope.recordedAt,
    meta: defined({ tenant: arrival.meta.tenant, charge, reports, origin }),
    payload: NO_PAYLOAD,
  }
}

async function metaHere(commit: Commit, arrival: Arrival): Promise<Meta> {
  const { row, envelope } = arrival
  const { tenant, place, ...rest } = arrival.meta
  const isInSession = sessionOfStream(envelope.stream) !== undefined
  const after = isInSession ? parentsOf(row, arrival.meta) : undefined
  const beside = after && (await headsOf(commit, envelope)).filter((hash) => !after.includes(hash))
  const outdated = envelope.type.startsWith('route.') && (await isOutdated(commit, arrival))
  return defined({
    tenant,
    ...rest,
    place: place && (await addressHere(commit, arrival, place)),
    charge: await chargeHere(commit, arrival),
    reports: await reportsHere(commit, arrival),
    after,
    masked: rest.masked || row.codec === 'replaced' || undefined,
    origin: defined({
      ...arrival.origin,
      beside: beside?.length ? beside : undefined,
      outdated: outdated || undefined,
    }),
  })
}

/** The events of a session's stream that no other follows yet. */
async function headsOf(commit: Commit, { stream, sessionId }: OpenedEnvelope): Promise<string[]> {
  const heads = (await getSession(commit.rows, sessionId as string))?.heads
  if (heads?.length) return heads
  const last = await commit.lastHashOf(stream)
  return last === null ? [] : [last]
}

/** A route's sequence counts all the switches that its writer knew, so the highest is one that none has overruled. */
async function isOutdated(commit: Commit, { envelope: { stream }, origin }: Arrival): Promise<boolean> {
  type Switch = Pick<Origin, 'sequence' | 'hash'>
  const isLater = ({ sequence, hash }: Switch): boolean =>
    sequence > origin.sequence || (sequence === origin.sequence && hash > origin.hash)
  if (commit.events.some((event) => event.stream === stream && isLater(event.meta?.origin as Origin))) return true
  for await (const row of scanEnvelopes(commit.db, { stream, order: 'desc' })) {
    const pulled = pulledOrigin(row)
    if (!pulled?.outdated) return isLater(pulled ?? row)
  }
  return false
}

async function positionHere(commit: Commit, { named }: Arrival, position: number): Promise<number | undefined> {
  const event = named.get(position)
  return event && ((await commit.rows.get(origins, '', event.hash))?.position ?? localPositionOf(commit.db, event))
}

async function addressHere(
  commit: Commit,
  arrival: Arrival,
  [there, ...within]: RecordAddress,
): Promise<RecordAddress | undefined> {
  const position = await positionHere(commit, arrival, there)
  return position === undefined ? undefined : [position, ...within]
}

async function pinsHere(commit: Commit, arrival: Arrival): Promise<HeaderOf<'journal.places_pinned'>> {
  const { stream, header } = arrival.envelope
  const places: Record<number, RecordAddress> = {}
  for (const [there, address] of Object.entries((header as HeaderOf<'journal.places_pinned'>).places)) {
    const position = await positionHere(commit, arrival, Number(there))
    const place = await addressHere(commit, arrival, address)
    if (position !== undefined && place) places[position] = place
  }
  // The events that they are for have been folded without them.
  const sessionId = sessionOfStream(stream.slice(ownStream('journal', 'places/').length))
  const session = sessionId === undefined ? undefined : await getSession(commit.rows, sessionId)
  if (session && session.status !== 'purged') requestMerge(commit.rows, session.sessionId, commit.nextPosition)
  return { places }
}

/** Nothing if the ledger has the call already. */
async function chargeHere(commit: Commit, { row, envelope, meta }: Arrival): Promise<Charge | undefined> {
  // Format 1 has no charges, but a slice's header has the usage that was passed beside its records.
  const { usage, model } = row.version === 1 && row.type === 'messages.appended' ? (envelope.header as SliceHeader) : {}
  const charge: Charge | undefined = meta.charge ?? (usage && defined({ model, usage }))
  return charge?.report !== undefined && (await isCharged(commit, charge.report)) ? undefined : charge
}

/** A report stays with the event that had it first, where `isCharged` looks. */
async function reportsHere(commit: Commit, { meta }: Arrival): Promise<string[] | undefined> {
  const unknown: string[] = []
  for (const name of meta.reports ?? []) commit.rows.want(reports, '', name)
  for (const name of meta.reports ?? []) if (!(await commit.rows.get(reports, '', name))) unknown.push(name)
  return unknown.length > 0 ? unknown : undefined
}

async function isCharged({ rows, db }: Commit, report: string): Promise<boolean> {
  if (await rows.get(reports, '', chargedKey(report))) return true
  const position = (await rows.get(reports, '', report))?.position
  const row =
    position && (await db.selectFrom('events').select('meta').where('position', '=', position).executeTakeFirst())
  const meta: Meta = row ? JSON.parse(row.meta as string) : {}
  return !meta.origin && meta.charge !== undefined
}
