import type { LogEvent, OpenedHeader, SliceHeader } from '../src/model/event.js'
import { givenKey } from '../src/model/message-key.js'
import type { Rows } from '../src/model/projection.js'
import type { Entry } from '../src/model/reading.js'
import { isPrivate, noteBirth } from './births.js'
import { isHeldByLater, type Precedence } from './copies.js'
import type { SessionRow } from './sessions.js'
import { counts, type Pointer, type Revision, retiredKey, type TranscriptRow, transcript } from './transcript.js'
import { keepSpare, promoteSpares, revisionOf, takeSpare } from './transcript-revisions.js'
import { compact, dropLines, foldStateChange, rewind, summaryOrdinal } from './transcript-states.js'

/** A message on its way into the transcript. */
interface Arrival {
  key: string
  kind: TranscriptRow['kind']
  entry: Entry
  pointer: Pointer
  bytes: number
  item: number | null
  source: number | null
  precedence: Precedence
  inPrivate: boolean
  /** The place of a summary. Other messages find their own. */
  ordinal?: number
}

export function wantMessages(rows: Rows, sessionId: string, entries: readonly Entry[]): void {
  for (const entry of entries) if (entry.key && kindOf(entry)) rows.want(transcript, sessionId, entry.key)
}

/** Appended records that are not messages get a row too, so that a repeat of one is found. */
function kindOf(entry: Entry): TranscriptRow['kind'] | undefined {
  if (entry.message) return entry.contextOnly ? 'context' : 'message'
  return entry.anchor || (entry.line === 0 && entry.id !== undefined) ? 'anchor' : undefined
}

export async function foldTranscript(
  rows: Rows,
  session: SessionRow,
  event: LogEvent,
  precedence: Precedence,
): Promise<void> {
  if (event.type === 'source.opened') {
    const { source, generation, line } = event.header as OpenedHeader
    if (generation > 1) await dropLines(rows, session, source, line)
  }
  if (!event.decoded) return foldStateChange(rows, session, event)
  const { source = null, summary } = event.header as SliceHeader
  if (source !== null && precedence.overtaken.length > 0)
    await promoteSpares(rows, session, source, precedence.overtaken)
  const kept = typeof summary === 'string' ? await rows.get(transcript, session.sessionId, summary) : undefined
  const inPrivate = await isPrivate(rows, session)
  for (const [index, entry] of event.decoded.entries.entries()) {
    if (entry.rewindAfter !== undefined) await rewindAfter(rows, session, entry, source)
    if (entry.compaction) await compact(rows, session, { source, line: entry.line, by: session.lastOrdinal + 1 })
    if (!entry.key) continue
    const pointer: Pointer = [event.position, index, entry.line]
    const kind = kindOf(entry)
    const ordinal = summary ? await summaryOrdinal(rows, session, kept) : undefined
    const arrival = { key: entry.key, entry, pointer, bytes: event.size, source, precedence, inPrivate }
    for (const item of entry.compaction?.keys() ?? []) {
      await place(rows, session, { kind: 'context', item, ...arrival, key: `c${item}:${entry.key}` })
    }
    // After its summary, which a rewind to the record then keeps.
    if (kind) await place(rows, session, { kind, item: null, ordinal, ...arrival })
  }
}

async function rewindAfter(rows: Rows, session: SessionRow, entry: Entry, source: number | null): Promise<void> {
  const kept = entry.rewindAfter
    ? await rows.get(transcript, session.sessionId, givenKey(entry.rewindAfter))
    : { ordinal: 0 }
  if (kept) await rewind(rows, session, { from: kept.ordinal + 1, source, line: entry.line })
}

async function place(rows: Rows, session: SessionRow, arrival: Arrival): Promise<void> {
  const known = await rows.get(transcript, session.sessionId, arrival.key)
  const retires = known && givesWay(known, arrival)
  if (known && retires) rows.put(transcript, { ...known, key: retiredKey(known) })
  const row = known && !retires ? known : newRow(session, arrival, known ? known.predecessors + 1 : 0)

  if (row === known && isHeldByLater(row, arrival.precedence)) setAside(row, arrival)
  else {
    if (row === known) {
      session.messageCount -= counts(row)
      revise(session, row, arrival)
    }
    row.ordinal = arrival.ordinal ?? row.ordinal
    row.state = arrival.ordinal === undefined ? (arrival.entry.state ?? row.state) : 'active'
    session.messageCount += counts(row)
    if (row.state === 'compacted' && arrival.entry.summaryAhead) {
      row.hiddenBy = row.ordinal + arrival.entry.summaryAhead
      session.lastCompaction = Math.max(session.lastCompaction, row.hiddenBy)
    }
  }
  noteBirth(session, row, arrival, row !== known)
  if (arrival.source !== null && row.ordinal > (session.placed?.[arrival.source] ?? 0)) {
    session.placed ??= {}
    session.placed[arrival.source] = row.ordinal
  }
  rows.put(transcript, row)
}

/** Whether an arrival with a known message's identity is a new message, instead of a revision. */
function givesWay(known: TranscriptRow, { entry, source, ordinal }: Arrival): boolean {
  // A summary leaves the history as it is, so that rewinding it brings all of that back.
  if (ordinal !== undefined) return known.state !== 'active'
  // A caller who sends a rewound message again wants it back. A file that is read again only has it still.
  if (source === null) return known.state === 'rewound' || entry.reusesId === true
  return entry.reusesId === true && known.source === source && known.state !== 'dropped'
}

function newRow(
  session: SessionRow,
  { key, kind, entry, pointer, bytes, item, source, ordinal }: Arrival,
  predecessors: number,
): TranscriptRow {
  return {
    sessionId: session.sessionId,
    key,
    ordinal: ordinal ?? ++session.lastOrdinal,
    kind,
    state: 'active',
    position: pointer[0],
    entry: pointer[1],
    item,
    fragments: entry.fragment ? [pointer] : null,
    bytes,
    source,
    line: source === null ? null : entry.line,
    lastLine: source === null ? null : entry.line,
    spares: null,
    hiddenAtLine: null,
    hiddenBy: null,
    predecessors,
    born: null,
  }
}

function revise(session: SessionRow, row: TranscriptRow, arrival: Arrival): void {
  const { entry, source } = arrival
  const stands = row.state !== 'dropped'
  const held = stands && row.source === source
  if (!wouldHide(row, arrival)) {
    const continued = held ? row : entry.fragment ? takeSpare(row, source) : undefined
    if (stands && source !== null && !(held && entry.fragment)) keepSpare(row, revisionOf(row))
    Object.assign(row, contentOf(arrival, continued))
    if (source !== null) row.lastLine = entry.line
  }
  // Agents write old lines again after a compaction to keep them in the context.
  if (!stands || (row.state === 'compacted' && held && source !== null)) row.state = 'active'
  if (source === null || held) return
  // The file's order wins: a message keeps its place only if that is after all that the file had before it.
  if (row.ordinal <= (session.placed?.[source] ?? 0)) row.ordinal = ++session.lastOrdinal
  row.source = source
  row.line = row.spares?.find((spare) => spare.source === source)?.line ?? entry.line
  row.lastLine = entry.line
}

/** A later copy of the file has the message, so this revision is only kept. */
function setAside(row: TranscriptRow, arrival: Arrival): void {
  if (wouldHide(row, arrival)) return
  const { entry, source } = arrival
  const line = row.spares?.find((spare) => spare.source === source)?.line ?? entry.line
  const continued = entry.fragment ? takeSpare(row, source) : undefined
  keepSpare(row, { ...contentOf(arrival, continued), source, line, lastLine: entry.line })
}

/** A record with the id of a message, but no message itself, must not hide it. */
function wouldHide(row: TranscriptRow, { kind }: Arrival): boolean {
  return kind === 'anchor' && row.kind !== 'anchor'
}

/** Where an arrival's content is. A fragment adds to the revision that it continues. */
function contentOf(
  { kind, entry, pointer, bytes, item, source }: Arrival,
  continued: Revision | undefined,
): Omit<Revision, 'source' | 'line' | 'lastLine'> {
  const content = { kind, position: pointer[0], entry: pointer[1], item, fragments: null, bytes }
  if (!entry.fragment) return content
  const earlier = (continued?.fragments ?? []).filter(([, , line]) => source === null || line < entry.line)
  const earlierBytes = continued && continued.position !== pointer[0] ? continued.bytes : 0
  return { ...content, fragments: [...earlier, pointer], bytes: bytes + earlierBytes }
}
