import type { Family, LogEvent } from '../src/model/event.js'
import type { Pointer } from '../src/model/message.js'
import { givenKey } from '../src/model/message-key.js'
import type { Rows } from '../src/model/projection.js'
import type { Entry } from '../src/model/reading.js'
import type {
  Ancestor,
  CorePart,
  Description,
  Fold,
  Precedence,
  SessionFolding,
  SessionRows,
  StatusEvent,
} from './part.js'
import type { SessionRow } from './sessions.js'
import {
  firstSeenAtOf,
  messageCountOf,
  type Revision,
  retiredKey,
  type TranscriptRow,
  transcript,
} from './transcript.js'
import { followLink, isOffBranch, keepAcross, startsTurn, turnStartKey } from './transcript-branches.js'
import { foldClear, foldRewind, foldSwitch } from './transcript-edits.js'
import { changeList, isRepeat } from './transcript-lists.js'
import { isHeldByLater, keepRevision, promoteRevisions, revisionOf, takeRevision } from './transcript-revisions.js'
import {
  arrangeMessages,
  compact,
  dropLines,
  namedMessage,
  rewind,
  rewindDropped,
  summaryOrdinal,
} from './transcript-states.js'
import { addNode, isNode, settleTree } from './transcript-tree.js'

/** A message on its way into the transcript. */
interface Arrival {
  key: string
  kind: TranscriptRow['kind']
  entry: Entry
  pointer: Pointer
  bytes: number
  item: number | null
  source: number | null
  precedence: Precedence | undefined
  inPrivate: boolean
  /** Where that is settled already, the `firstSeenAt` of the messages that may go to a sink. */
  sendable: ReadonlySet<number> | undefined
  /** The place of a summary or a late partial answer. Other messages find their own. */
  ordinal?: number
  isSummary?: boolean
}

export function wantMessages(rows: Rows, sessionId: string, entries: readonly Entry[]): void {
  for (const entry of entries) {
    if (!entry.key || !kindOf(entry)) continue
    rows.want(transcript, sessionId, entry.key)
    if (startsTurn(entry)) rows.want(transcript, sessionId, turnStartKey(entry.key))
    if (entry.link?.parent && entry.link.as !== 'step') rows.want(transcript, sessionId, givenKey(entry.link.parent))
  }
}

/** Appended records that are not messages get a row too, so that a repeat of one is found. */
function kindOf(entry: Entry): TranscriptRow['kind'] | undefined {
  if (entry.message) return entry.contextOnly ? 'context' : 'message'
  return entry.anchor || (entry.line === 0 && entry.id !== undefined) ? 'anchor' : undefined
}

type Followed = Exclude<Family<'messages' | 'session'>, Description | StatusEvent>

export const transcriptPart: CorePart = {
  name: 'transcript',
  version: 2,
  tables: [transcript],
  want: (rows, sessionId, { decoded }) => wantMessages(rows, sessionId, decoded?.entries ?? []),
  sessionEvents: {
    'messages.appended': foldSlice,
    'session.rewound': foldRewind,
    'session.cleared': foldClear,
    'session.switched': foldSwitch,
    async 'session.compacted'(folding, { header, meta }) {
      const kept = await namedMessage(folding, header.key, meta?.place)
      const by = await summaryOrdinal({ rows: folding.rows, session: { ...folding.session } }, kept)
      await compact(folding, { before: kept?.ordinal, by })
    },
    'source.opened': (folding, { header: { source, generation, line } }) =>
      generation > 1 && dropLines(folding, source, line).then(() => settleTree(folding, source)),
    'source.retired': (folding) =>
      folding.sourceBefore?.displaced && dropLines(folding, folding.sourceBefore.source, 1),
    'document.changed': (folding, { body }) => arrangeMessages(folding, body),
  } satisfies Fold<Followed | 'source.opened' | 'source.retired' | 'document.changed'>,
}

const NONE: ReadonlySet<number> = new Set()

async function foldSlice(folding: SessionFolding, event: LogEvent<'messages.appended'>): Promise<void> {
  const { precedence } = folding
  const { source = null, summary, before = summary } = event.header
  if (source !== null && precedence?.overtaken.length) await promoteRevisions(folding, source, precedence.overtaken)
  const kept = typeof before === 'string' ? await namedMessage(folding, before, event.meta?.place) : undefined
  const inPrivate = await isPrivate(folding)
  // Another machine's messages are for its own sinks.
  const sendable = event.meta?.origin ? NONE : folding.sendable
  let isUnsettled = false
  for (const [index, entry] of event.decoded.entries.entries()) {
    if (entry.rewindAfter !== undefined) await rewindAfter(folding, entry, source)
    if (entry.rewindsDropped) await rewindDropped(folding, { source, line: entry.line })
    if (entry.compaction && !isNode(entry) && !(await wasLeft(folding, entry)))
      await compact(folding, { source, line: entry.line, by: await compactionOrdinal(folding, entry, source) })
    if (entry.rewindFrom !== undefined || entry.keeps || entry.removes) await changeList(folding, entry, source)
    if (!entry.key || (entry.repeats && (await isRepeat(folding, entry.key, source)))) continue
    const pointer: Pointer = [event.position, index, entry.line]
    const kind = kindOf(entry)
    const ordinal = before ? await summaryOrdinal(folding, kept) : undefined
    const arrival = { key: entry.key, entry, pointer, bytes: event.size, source, precedence, inPrivate, sendable }
    for (const item of entry.compaction?.keys() ?? []) {
      await place(folding, { kind: 'context', item, ...arrival, key: `c${item}:${entry.key}` })
    }
    // After its summary, which a rewind to the record then keeps.
    if (!kind) continue
    const own = { kind, item: null, ordinal, isSummary: summary !== undefined, ...arrival }
    if (!entry.link || summary) await place(folding, own)
    else if (!isNode(entry)) await placeLinked(folding, own)
    else if (await addNode(folding, entry, source, () => place(folding, own))) isUnsettled = true
  }
  if (isUnsettled) await settleTree(folding, source)
}

/** Where a compaction's first row is about to be placed. One that a rewrite or a copy brings again keeps its place. */
async function compactionOrdinal({ rows, session }: SessionRows, entry: Entry, source: number | null): Promise<number> {
  const { key = '', compaction = [] } = entry
  const firstKey = compaction.length > 0 ? `c0:${key}` : startsTurn(entry) ? turnStartKey(key) : key
  const known = source === null ? undefined : await rows.get(transcript, session.sessionId, firstKey)
  return known && known.ordinal > (session.placed?.[source as number] ?? 0) ? known.ordinal : session.lastOrdinal + 1
}

async function placeLinked(folding: SessionRows, arrival: Arrival): Promise<void> {
  const { key, entry, source } = arrival
  const known = await folding.rows.get(transcript, folding.session.sessionId, key)
  const isFirst =
    !known || known.state === 'dropped' || (source !== null && known.source !== source) || isNewMessage(known, arrival)
  const placeAnchor = (key: string): Promise<void> => place(folding, { ...arrival, key, kind: 'anchor' })
  if (startsTurn(entry) && (entry.compaction || !known || !leadsKept(known))) await placeAnchor(turnStartKey(key))
  await place(folding, arrival)
  if (isFirst) await followLink(folding, entry, source)
  if (!entry.kept || (await wasLeft(folding, entry))) return
  // The summary may come in a later slice. Its place is held for it.
  if (entry.kept.after !== entry.id) await placeAnchor(givenKey(entry.kept.after))
  await keepAcross(folding, entry.kept, source)
}

/** A compaction on a branch that was left does nothing when a copy of the file brings it again. */
async function wasLeft({ rows, session }: SessionRows, { link, key }: Entry): Promise<boolean> {
  const known = link && key ? await rows.get(transcript, session.sessionId, key) : undefined
  return known !== undefined && isOffBranch(known)
}

/** Whether a compaction put the messages that it kept behind this one. */
function leadsKept({ state, hiddenBy, ordinal }: TranscriptRow): boolean {
  return state === 'active' && hiddenBy !== null && hiddenBy > ordinal
}

async function rewindAfter(folding: SessionRows, entry: Entry, source: number | null): Promise<void> {
  const { rows, session } = folding
  const kept = entry.rewindAfter
    ? await rows.get(transcript, session.sessionId, givenKey(entry.rewindAfter))
    : { ordinal: 0 }
  if (kept) await rewind(folding, { from: kept.ordinal + 1, source, line: entry.line })
}

async function place({ rows, session }: SessionRows, arrival: Arrival): Promise<void> {
  const known = await rows.get(transcript, session.sessionId, arrival.key)
  const retires = known && isNewMessage(known, arrival)
  if (known && retires) rows.put(transcript, { ...known, key: retiredKey(known) })
  const row = known && !retires ? known : newRow(session, arrival, known ? known.predecessors + 1 : 0)

  if (row === known && isHeldByLater(row, arrival.precedence)) setAside(row, arrival)
  else {
    if (row === known) {
      session.messageCount -= messageCountOf(row)
      revise(session, row, arrival)
    }
    row.ordinal = arrival.ordinal ?? row.ordinal
    if (arrival.isSummary) row.isSummary = true
    row.state = arrival.ordinal === undefined ? (arrival.entry.state ?? row.state) : 'active'
    session.messageCount += messageCountOf(row)
    if (row.state === 'compacted' && arrival.entry.summaryAhead) {
      row.hiddenBy = row.ordinal + arrival.entry.summaryAhead
      session.lastCompaction = Math.max(session.lastCompaction, row.hiddenBy)
    }
  }
  noteSendable(session, row, arrival, row !== known)
  if (arrival.source !== null && row.ordinal > (session.placed?.[arrival.source] ?? 0)) {
    session.placed ??= {}
    session.placed[arrival.source] = row.ordinal
  }
  rows.put(transcript, row)
}

/** Whether an arrival with a known message's identity is a new message, instead of a revision. */
function isNewMessage(known: TranscriptRow, { entry, source, ordinal }: Arrival): boolean {
  // A summary leaves the history as it is, so that rewinding it brings all of that back.
  if (ordinal !== undefined) return known.state !== 'active'
  // A caller who sends a rewound message again wants it back. A file that is read again only has it still.
  if (source === null)
    return (known.state === 'rewound' && !(entry.link && isOffBranch(known))) || entry.reusesId === true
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
    otherRevisions: null,
    hiddenAtLine: null,
    hiddenBy: null,
    predecessors,
    firstSeenAt: null,
    isSummary: null,
    departure: null,
  }
}

function revise(session: SessionRow, row: TranscriptRow, arrival: Arrival): void {
  const { entry, source } = arrival
  const stands = row.state !== 'dropped'
  const held = stands && row.source === source
  if (!wouldHide(row, arrival)) {
    const continued = held ? row : entry.fragment ? takeRevision(row, source) : undefined
    if (stands && source !== null && !(held && entry.fragment)) keepRevision(row, revisionOf(row))
    Object.assign(row, contentOf(arrival, continued))
    if (source !== null) row.lastLine = entry.line
  }
  // Agents write old lines again after a compaction to keep them in the context.
  if (!stands || (row.state === 'compacted' && held && source !== null)) row.state = 'active'
  if (source === null || held) return
  // The file's order wins: a message keeps its place only if that is after all that the file had before it.
  const hasItsPlace = (!entry.kept && leadsKept(row)) || !Number.isInteger(row.ordinal)
  if (!hasItsPlace && row.ordinal <= (session.placed?.[source] ?? 0)) row.ordinal = ++session.lastOrdinal
  row.source = source
  row.line = row.otherRevisions?.find((other) => other.source === source)?.line ?? entry.line
  row.lastLine = entry.line
}

/** A later copy of the file has the message, so this revision is only kept. */
function setAside(row: TranscriptRow, arrival: Arrival): void {
  if (wouldHide(row, arrival)) return
  const { entry, source } = arrival
  const line = row.otherRevisions?.find((other) => other.source === source)?.line ?? entry.line
  const continued = entry.fragment ? takeRevision(row, source) : undefined
  keepRevision(row, { ...contentOf(arrival, continued), source, line, lastLine: entry.line })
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

/** A subagent works on what its parent was told. */
async function isPrivate({ session, ancestor }: SessionFolding): Promise<boolean> {
  const seen = new Set<string>()
  for (let at: Ancestor | undefined = session; at && !seen.has(at.sessionId); ) {
    if (at.private) return true
    seen.add(at.sessionId)
    at = at.relation === 'subagent' ? await ancestor(at.parentId as string) : undefined
  }
  return false
}

/** Decides whether a message may ever go to a sink. One that was written or revised in private never does. */
function noteSendable(session: SessionRow, row: TranscriptRow, arrival: Arrival, isNew: boolean): void {
  const { entry, pointer, inPrivate, sendable } = arrival
  const isInserted = arrival.ordinal !== undefined
  // Summaries and a fork's copies repeat other messages, private ones among them.
  const repeatsOthers = entry.copied || (entry.message?.role === 'user' && !entry.humanTurn) || isInserted
  if (inPrivate) {
    row.firstSeenAt = null
    delete row.departure?.firstSeenAt
  } else if (sendable) {
    if (row.kind === 'message' && sendable.has(firstSeenAtOf(pointer))) row.firstSeenAt = firstSeenAtOf(pointer)
  } else if (isNew && row.kind === 'message' && row.state !== 'rewound' && !repeatsOthers) {
    row.firstSeenAt = firstSeenAtOf(pointer)
    session.newestSendableAt = row.firstSeenAt
  }
}
