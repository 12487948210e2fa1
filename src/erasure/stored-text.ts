import { ENVELOPE_COLUMNS, lastPosition } from '../log/event-queries.js'
import { type Envelope, type LoadedRow, mediaBytesOf, unpack } from '../log/event-row.js'
import { decodeMedia } from '../log/media-payload.js'
import { maskBytes, REPLACED } from '../log/replacements.js'
import { yieldWhenDue } from '../log/yield-when-due.js'
import { sessionOfStream } from '../model/ids.js'
import { throwIfAborted } from '../model/journal-error.js'
import type { Mask, Span } from '../model/mask.js'
import type { WorkOptions } from '../model/progress.js'
import type { Database } from '../model/projection.js'
import { shifted } from './find-text.js'
import { loadInTurn } from './load-in-turn.js'
import { OVERLAP_BYTES, type Passage } from './passage.js'
import { RunText } from './run-text.js'
import { isFileEvent, StoredFiles } from './stored-files.js'

const PAGE_EVENTS = 500
const OWN_EVENTS = [REPLACED, 'journal.erasure_planned']

export interface WalkOptions extends WorkOptions {
  sessionIds?: ReadonlySet<string>
  /** Only the streams that have an event after this position. */
  grownAfter?: number
  /** The longest text that must be seen whole where it is split. */
  overlapBytes?: number
}

/** All the text in the log as reads give it now, stream by stream, with little of it in memory at a time. */
export async function* walkStoredText({ db }: { db: Database }, options: WalkOptions = {}): AsyncGenerator<Passage> {
  const { sessionIds, grownAfter, signal, onProgress, overlapBytes = OVERLAP_BYTES } = options
  const total = await lastPosition(db)
  let done = 0
  let open: { stream: string; files?: StoredFiles; run?: RunText } | undefined
  async function* rest(): AsyncGenerator<Passage> {
    if (open?.run) yield* open.run.passages()
    if (open?.files) yield* open.files.passages(signal)
  }

  for await (const page of pagesByStream(db, grownAfter)) {
    const wanted = page.filter(
      (row) => !OWN_EVENTS.includes(row.type) && (!sessionIds || sessionIds.has(sessionOf(row) ?? '')),
    )
    const isReadAlone = (row: Envelope): boolean => hasContent(row) && !isFileEvent(row)
    const loaded = loadInTurn(db, wanted.filter(isReadAlone))
    for (const envelope of wanted) {
      throwIfAborted(signal)
      if (envelope.stream !== open?.stream) {
        yield* rest()
        open = { stream: envelope.stream }
      }
      const sessionId = sessionOf(envelope)
      yield envelopeOf(envelope)
      if (isReadAlone(envelope)) {
        const row = (await loaded.next()).value as LoadedRow
        for (const { passage, offset } of hasContent(row) ? contentOf(row) : []) {
          if (row.type === 'run.written' && passage.kind === 'body') {
            open.run ??= new RunText(sessionId, overlapBytes)
            yield { ...passage, isCopy: true }
            yield* open.run.add(row.position, passage.bytes, offset)
          } else yield* [passage, ...blobsIn(passage)]
        }
      } else if (envelope.codec !== 'erased' && isFileEvent(envelope)) {
        open.files ??= new StoredFiles(db, sessionId, overlapBytes)
        open.files.add(envelope)
      }
      await yieldWhenDue()
    }
    done += page.length
    onProgress?.({ done: Math.min(done, total), total, unit: 'events' })
  }
  yield* rest()
  onProgress?.({ done: total, total, unit: 'events' })
}

async function* pagesByStream(db: Database, grownAfter: number | undefined): AsyncGenerator<Envelope[]> {
  let query = db.selectFrom('events').select(ENVELOPE_COLUMNS).orderBy('stream').orderBy('position').limit(PAGE_EVENTS)
  if (grownAfter !== undefined)
    query = query.where('stream', 'in', db.selectFrom('events').select('stream').where('position', '>', grownAfter))
  for (let page = await query.execute(); page.length > 0; ) {
    yield page
    const { stream, position } = page.at(-1) as Envelope
    page = await query.where((eb) => eb(eb.refTuple('stream', 'position'), '>', eb.tuple(stream, position))).execute()
  }
}

const sessionOf = ({ owner, stream }: Envelope): string | undefined => sessionOfStream(owner ?? stream)

const hasContent = ({ codec, size }: Envelope): boolean => codec !== 'erased' && size > 0

function passageOf(row: Envelope, kind: Passage['kind'], bytes: Buffer, offset = 0): Passage {
  const { position, type } = row
  return {
    bytes,
    kind,
    sessionId: sessionOf(row),
    position,
    type,
    repeated: 0,
    locate: (spans) => [{ position, spans: shifted(spans, offset) }],
  }
}

function envelopeOf(row: Envelope): Passage {
  const { stream, type, slice, header, meta } = row
  return passageOf(row, 'envelope', Buffer.from([stream, type, slice, header, meta].join('\n')))
}

/** A payload that has media gives its index, each value that it carries, and its JSON. */
function contentOf(row: LoadedRow): { passage: Passage; offset: number }[] {
  const bytes = unpack(row)
  const kind = row.type === 'messages.appended' || row.type === 'document.stored' ? 'records' : 'body'
  if (mediaBytesOf(row) === undefined) return [{ passage: passageOf(row, kind, bytes), offset: 0 }]
  const { stored, json } = decodeMedia(bytes)
  const parts: [Passage['kind'], Buffer][] = [
    ['envelope', bytes.subarray(0, bytes.indexOf('\n'))],
    ...Array.from(stored.values(), (value): ['file', Buffer] => ['file', value]),
    [kind, json],
  ]
  return parts.map(([partKind, part]) => {
    const offset = part.byteOffset - bytes.byteOffset
    return { passage: passageOf(row, partKind, part, offset), offset }
  })
}

const BLOB = '{"$base64":"'

/** A database's binary cells are stored in base64, and a reader may take one for text. */
function* blobsIn(records: Passage): Generator<Passage> {
  if (records.kind !== 'records') return
  for (let at = records.bytes.indexOf(BLOB); at >= 0; at = records.bytes.indexOf(BLOB, at + 1)) {
    const start = at + BLOB.length
    const encoded = records.bytes.toString('latin1', start, records.bytes.indexOf('"', start))
    const bytes = Buffer.from(encoded, 'base64')
    if (bytes.toString('base64') !== encoded) continue
    const locate = (spans: readonly Span[]): Mask[] => {
      const masked = maskBytes(bytes, spans).toString('base64')
      // Each group of four characters is a fill of its own, so that none holds more than two bytes of content.
      const groups = spans.flatMap(([from, to]) => {
        const first = Math.floor(from / 3)
        return Array.from({ length: Math.ceil(to / 3) - first }, (_, nth) => 4 * (first + nth))
      })
      return records.locate(groups.map((group) => [start + group, start + group + 4, masked.slice(group, group + 4)]))
    }
    yield { ...records, kind: 'file', bytes, locate }
  }
}
