import { core } from '../../projections/core.js'
import { predecessorKeys, recordsOf, type TranscriptRow, transcript } from '../../projections/transcript.js'
import { findWatermark, type Watermark } from '../../projections/watermarks.js'
import type { Engine } from '../engines/engine.js'
import { SNAPSHOT_FORMAT } from '../formats/snapshot.js'
import { ensure } from '../model/ensure.js'
import type { LogEvent, RecordAddress } from '../model/event.js'
import { ownStream, sessionOfStream } from '../model/ids.js'
import { asObject, asText } from '../model/json.js'
import type { Database, Projection, Rows } from '../model/projection.js'
import { Commit, type CommitSettings } from './commit.js'
import { eventAt, headersOf, type LogReader, scanEnvelopes } from './event-queries.js'
import { NO_PAYLOAD, type OpenedEnvelope, openEnvelope, unpack } from './event-row.js'
import { checkNotNewer, findMark, markKey } from './projection-mark.js'

/** How far the sessions are folded again that older readers have read. Its position is the last event that those read. */
export type Refold = Watermark<{
  /** The names of the readers that were raised. */
  formats: string[]
  /** Sessions are taken in the order of their streams, and those up to this one are done. */
  after: string
  /** The session that is half done, and its last event that is. */
  current?: { stream: string; position: number }
  /** The sessions whose rows hold erased text, or have been deleted for that. They go first. */
  erased?: string[]
  /** The position of the last erasure that added to them, so that a step which began before it is not taken. */
  erasedAt?: number
}>

/** Also one that no writer has noted yet. */
export async function pendingRefold({ db, formats }: LogReader, projection: Projection): Promise<Refold | undefined> {
  const mark = await findMark(db, 'projection', projection)
  if (!mark) return undefined
  const key = markKey('refold', projection)
  const noted = await findWatermark<Refold['detail']>(db, '', key)
  if (!projection.followsReaders) return noted
  const raised = formats.all.flatMap(({ name, version = 1 }) =>
    version > (mark.detail.readers?.[name] ?? 1) ? name : [],
  )
  if (raised.length === 0) return noted
  const names = new Set([...(noted?.detail.formats ?? []), ...raised])
  return {
    ...mark,
    key,
    kind: 'refold',
    detail: { ...noted?.detail, formats: [...names], after: '', current: undefined },
  }
}

export async function streamAfter(db: Database, stream: string): Promise<string | undefined> {
  const later = db.selectFrom('events').select('stream').where('stream', '>', stream)
  return (await later.orderBy('stream').limit(1).executeTakeFirst())?.stream
}

/** How many events one search of the headers takes in, apart from the rest of its last stream. */
const EVENTS_PER_SEARCH = 5000

/** The next stream that may await a refold. One query passes many that do not, such as an application's own. */
export async function candidateAfter(db: Database, formats: string[], stream: string): Promise<string | undefined> {
  const later = db.selectFrom('events').select('stream').where('stream', '>', stream).orderBy('stream').limit(1)
  const last = (await later.offset(EVENTS_PER_SEARCH).executeTakeFirst())?.stream
  const words = [...formats, SNAPSHOT_FORMAT]
  const slices = (last === undefined ? later : later.where('stream', '<=', last))
    .where('type', '=', 'messages.appended')
    .where((eb) => eb.or(words.map((word) => eb('header', 'like', `%"${word}"%`))))
  return (await slices.executeTakeFirst())?.stream ?? last
}

/** Whether a stream is that of a session which a refold has yet to do. It gives no record to a reader. */
export async function awaitsRefold(db: Database, refold: Refold | undefined, stream: string): Promise<boolean> {
  if (!refold || sessionOfStream(stream) === undefined) return false
  const { formats, after, erased } = refold.detail
  if (erased?.includes(stream)) return true
  // Both databases order text by its bytes.
  if (Buffer.compare(Buffer.from(stream), Buffer.from(after)) <= 0) return false
  for await (const row of scanEnvelopes(db, { stream, type: 'messages.appended', before: refold.position + 1 })) {
    if (row.codec === 'erased') return false
    const format = asText(asObject(openEnvelope(row).header).format) ?? ''
    if (formats.includes(format)) return true
    // A snapshot names the format of the record that it wraps.
    const whole = format === SNAPSHOT_FORMAT ? await eventAt(db, row.position) : undefined
    const wrapped = whole && whole.codec !== 'erased' ? unpack(whole) : undefined
    if (formats.some((name) => wrapped?.includes(JSON.stringify(name)))) return true
  }
  return false
}

const pinsStream = (stream: string): string => ownStream('journal', `places/${stream}`)

async function pinnedPlaces(db: Database, stream: string): Promise<Record<number, RecordAddress>> {
  const headers = await headersOf(db, pinsStream(stream), 'journal.places_pinned')
  return Object.assign({}, ...headers.map(({ places }) => places))
}

/** The key by which an event names a message, if it does not say where that message's record is. */
function keyWithoutPlace({ type, header, meta }: Pick<OpenedEnvelope, 'type' | 'header' | 'meta'>): string | undefined {
  if (meta?.place) return undefined
  if (type === 'messages.appended') return asText(asObject(header).summary)
  return type === 'session.rewound' || type === 'session.compacted' ? asText(asObject(header).key) : undefined
}

/** Gives the events that version 0.1 wrote the places that were pinned for them. */
export async function addPinnedPlaces(db: Database, events: readonly LogEvent[]): Promise<void> {
  const pinned = new Map<string, Promise<Record<number, RecordAddress>>>()
  for (const event of events.filter(keyWithoutPlace)) {
    const place = (await ensure(pinned, event.stream, () => pinnedPlaces(db, event.stream)))[event.position]
    if (place) event.meta = { ...event.meta, place }
  }
}

/**
 * Version 0.1 named a message by its key alone, and only the rows that the old reader left say which record that was.
 * So before those rows go, this writes the places into the log.
 */
export async function pinPlaces(engine: Engine, settings: CommitSettings, stream: string): Promise<void> {
  const unplaced = new Map<number, string>()
  for await (const row of scanEnvelopes(engine.reader, { stream })) {
    const key = keyWithoutPlace(openEnvelope(row))
    if (key !== undefined) unplaced.set(row.position, key)
  }
  if (unplaced.size === 0) return
  await engine.write(async (transaction) => {
    // The event changes no row, so it can be appended to tables of an older version too.
    const mark = await findMark(transaction.db, 'projection', core)
    checkNotNewer(mark, core, settings.versions)
    const commit = new Commit(transaction, { ...settings, versions: mark?.detail ?? settings.versions })
    await commit.load()
    const pinned = await pinnedPlaces(transaction.db, stream)
    const places: Record<number, RecordAddress> = {}
    for (const [position, key] of unplaced) {
      const place = pinned[position] ? undefined : await placeBefore(commit.rows, stream, key, position)
      if (place) places[position] = place
    }
    if (Object.keys(places).length === 0) return
    await commit.emit({
      stream: pinsStream(stream),
      type: 'journal.places_pinned',
      header: { places },
      payload: NO_PAYLOAD,
    })
    commit.save()
  })
}

/** The last record that had a key before a position. The message may have been revised since, or its key reused. */
async function placeBefore(
  rows: Rows,
  stream: string,
  key: string,
  before: number,
): Promise<RecordAddress | undefined> {
  const withKeys = (keys: string[]): Promise<TranscriptRow[]> =>
    rows.find(transcript, (eb) => eb('sessionId', '=', sessionOfStream(stream) ?? '').and('key', 'in', keys))
  const [holder] = await withKeys([key])
  const records = holder ? (await withKeys([key, ...predecessorKeys(holder)])).flatMap(recordsOf) : []
  return records.filter(([position]) => position < before).sort((a, b) => b[0] - a[0] || b[1] - a[1])[0]
}
