import { sql } from 'kysely'
import type { LogEvent } from '../src/model/event.js'
import { eventId } from '../src/model/event.js'
import { ownStream } from '../src/model/ids.js'
import type { JsonObject } from '../src/model/json.js'
import type { Role } from '../src/model/message.js'
import type { Database, Rows } from '../src/model/projection.js'
import { matching } from './session-queries.js'
import type { MessagePointer } from './transcript.js'
import { type Watermark, watermarks } from './watermarks.js'

/** The body of `sink.cut`. It pins its messages, so that every attempt sends the same documents under the same ids. */
export interface Cut {
  slice: string
  /** By `born`: it takes all up to here, and the next cut repeats from `overlapFrom`. */
  through: number
  overlapFrom?: number
  messages: MessagePointer[]
  /** The settings that decide how many parts it has. */
  shape: { roles: Role[]; toolCalls: boolean }
}

export interface OpenCut {
  /** Of its event. */
  position: number
  eventId: string
  slice: string
  /** What was settled before it. */
  after: number
  /** Why the sink will not take it. */
  refused?: string
}

/** A sink's place in one session. The watermark's position is the `born` up to which all is confirmed. */
export interface Place {
  cutThrough: number
  overlapFrom?: number
  open: OpenCut[]
  delivered: number
}

/** The body of `sink.added`. */
export interface Registration {
  options: JsonObject
  /** Messages born up to here are not sent. */
  from: number
}

export const places = watermarks<Place>()
export const registrations = watermarks<Registration>()

export const sinkStream = (name: string): string => ownStream('sink', name)
export const sinkKey = (name: string): string => `sink:${name}`
export const registrationKey = (name: string): string => `outbox:${name}`

export async function foldSink(rows: Rows, event: LogEvent): Promise<void> {
  const { type, position, sessionId } = event
  const name = event.stream.slice(sinkStream('').length)
  const nowhere = { host: null, path: null }
  if (sessionId === undefined) {
    const key = registrationKey(name)
    if (type === 'sink.removed') return rows.delete(registrations, '', key)
    return rows.put(registrations, {
      sessionId: '',
      key,
      kind: 'outbox',
      position,
      ...nowhere,
      detail: event.body as Registration,
    })
  }
  const key = sinkKey(name)
  const place = advance(
    (await rows.get(places, sessionId, key))?.detail ?? { cutThrough: 0, open: [], delivered: 0 },
    event,
  )
  rows.put(places, {
    sessionId,
    key,
    kind: 'sink',
    position: place.open[0]?.after ?? place.cutThrough,
    ...nowhere,
    detail: place,
  })
}

function advance(place: Place, event: LogEvent): Place {
  if (event.type === 'sink.cut') {
    const { slice, through, overlapFrom, messages } = event.body as Cut
    const cut = { position: event.position, eventId: eventId(event), slice, after: place.cutThrough }
    return { ...place, cutThrough: through, overlapFrom, open: messages.length > 0 ? [...place.open, cut] : place.open }
  }
  const { cut, reason } = event.body as { cut: string; reason?: string }
  if (event.type === 'sink.confirmed')
    return { ...place, open: place.open.filter((open) => open.eventId !== cut), delivered: place.delivered + 1 }
  // `sink.refused` has a reason, and `sink.retried` takes it away.
  return { ...place, open: place.open.map((open) => (open.eventId === cut ? { ...open, refused: reason } : open)) }
}

export interface Backlog {
  sessionId: string
  lastBorn: number
  updatedAt: number
  /** It has ended or is archived, so no more is expected. */
  isOver: boolean
  place?: Place
}

/** The sessions that a sink is behind in, the longest waiting first. The backlog is the log itself: nothing is queued. */
export async function backlogOf(db: Database, name: string, from: number): Promise<Backlog[]> {
  const rows = await db
    .selectFrom('sessions')
    .leftJoin('watermarks', (join) =>
      join.onRef('watermarks.sessionId', '=', 'sessions.sessionId').on('watermarks.key', '=', sinkKey(name)),
    )
    .select(['sessions.sessionId', 'lastBorn', 'updatedAt', 'ended', 'archived', 'detail'])
    .where('lastBorn', '>', from)
    .where('lastBorn', '>', sql`coalesce(watermarks.position, 0)`)
    .where((eb) => matching(eb, { includeSubagents: true }))
    .orderBy('lastBorn')
    .execute()
  return rows.map(({ sessionId, lastBorn, updatedAt, ended, archived, detail }) => ({
    sessionId,
    lastBorn,
    updatedAt,
    isOver: Boolean(ended || archived),
    place: detail ? JSON.parse(detail) : undefined,
  }))
}

export async function isSendable(db: Database, sessionId: string): Promise<boolean> {
  const session = db.selectFrom('sessions').select('sessionId').where('sessionId', '=', sessionId)
  return (await session.where((eb) => matching(eb, { includeSubagents: true })).executeTakeFirst()) !== undefined
}

export function sinkNameOf({ key }: Watermark): string {
  return key.slice(key.indexOf(':') + 1)
}
