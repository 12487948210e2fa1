import { sql } from 'kysely'
import { eventId, type Family, type LogEvent, type Registration } from '../src/model/event.js'
import { ownStream } from '../src/model/ids.js'
import { type Database, type Row, type Rows, STORED_NAMES } from '../src/model/projection.js'
import type { CorePart, Fold, Folding } from './part.js'
import { matching } from './session-queries.js'
import { watermarks } from './watermarks.js'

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

/** How far a sink is in one session. The watermark's position is the `firstSeenAt` up to which all is confirmed. */
export interface SinkProgress {
  cutThrough: number
  overlapFrom?: number
  open: OpenCut[]
  delivered: number
}

export const sinkProgress = watermarks<SinkProgress>()
export const registrations = watermarks<Registration>()

export const sinkStream = (name: string): string => ownStream('sink', name)
export const sinkKey = (name: string): string => `sink:${name}`
export const registrationKey = (name: string): string => `outbox:${name}`

const nameOf = ({ stream }: LogEvent): string => stream.slice(sinkStream('').length)

export const sinksPart: CorePart = {
  name: 'sinks',
  version: 1,
  tables: [],
  ignoresReaders: true,
  otherEvents: {
    'sink.added'({ rows }, event) {
      const { position, body: detail } = event
      const key = registrationKey(nameOf(event))
      rows.put(registrations, { sessionId: '', key, kind: 'outbox', position, host: null, path: null, detail })
    },
    'sink.removed': ({ rows }, event) => rows.delete(registrations, '', registrationKey(nameOf(event))),
    'sink.cut': ({ rows }, event) =>
      advance(rows, event, ({ open, cutThrough: after }) => {
        const { slice, through, overlapFrom, messages } = event.body
        const cut = { position: event.position, eventId: eventId(event), slice, after }
        return { cutThrough: through, overlapFrom, open: messages.length > 0 ? [...open, cut] : open }
      }),
    'sink.confirmed': ({ rows }, event) =>
      advance(rows, event, ({ open, delivered }) => ({
        open: open.filter(({ eventId }) => eventId !== event.body.cut),
        delivered: delivered + 1,
      })),
    'sink.refused': ({ rows }, event) => advance(rows, event, withRefusal(event.body.cut, event.body.reason)),
    'sink.retried': ({ rows }, event) => advance(rows, event, withRefusal(event.body.cut, undefined)),
  } satisfies Fold<Family<'sink'>, Folding>,
}

type Advance = (before: SinkProgress) => Partial<SinkProgress>

async function advance(rows: Rows, event: LogEvent, change: Advance): Promise<void> {
  const { sessionId = '' } = event
  const key = sinkKey(nameOf(event))
  const before = (await rows.get(sinkProgress, sessionId, key))?.detail ?? { cutThrough: 0, open: [], delivered: 0 }
  const detail = { ...before, ...change(before) }
  const position = detail.open[0]?.after ?? detail.cutThrough
  rows.put(sinkProgress, { sessionId, key, kind: 'sink', position, host: null, path: null, detail })
}

function withRefusal(cutId: string, refused: string | undefined): Advance {
  return ({ open }) => ({ open: open.map((cut) => (cut.eventId === cutId ? { ...cut, refused } : cut)) })
}

export interface Backlog {
  sessionId: string
  newestSendableAt: number
  updatedAt: number
  /** It has ended or is archived, so no more is expected. */
  isOver: boolean
  progress?: SinkProgress
}

/** The sessions that a sink is behind in, the longest waiting first. The backlog is the log itself: nothing is queued. */
export async function backlogOf(db: Database, name: string, from: number): Promise<Backlog[]> {
  const rows = await db
    .selectFrom('sessions')
    .leftJoin('watermarks', (join) =>
      join.onRef('watermarks.sessionId', '=', 'sessions.sessionId').on('watermarks.key', '=', sinkKey(name)),
    )
    .select([
      'sessions.sessionId',
      `${STORED_NAMES.newestSendableAt} as newestSendableAt`,
      'updatedAt',
      'ended',
      'archived',
      'detail',
    ])
    .where(STORED_NAMES.newestSendableAt, '>', from)
    .where(STORED_NAMES.newestSendableAt, '>', sql<number>`coalesce(watermarks.position, 0)`)
    .where(matching({ includeSubagents: true }))
    .orderBy(STORED_NAMES.newestSendableAt)
    .execute()
  return rows.map(({ sessionId, newestSendableAt, updatedAt, ended, archived, detail }) => ({
    sessionId,
    newestSendableAt,
    updatedAt,
    isOver: Boolean(ended || archived),
    progress: detail ? JSON.parse(detail) : undefined,
  }))
}

export async function isSendable(db: Database, sessionId: string): Promise<boolean> {
  const session = db.selectFrom('sessions').select('sessionId').where('sessionId', '=', sessionId)
  return (await session.where(matching({ includeSubagents: true })).executeTakeFirst()) !== undefined
}

export function sinkNameOf({ key }: Row): string {
  return key.slice(key.indexOf(':') + 1)
}
