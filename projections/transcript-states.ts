import type { Expression, SqlBool } from 'kysely'
import type { DocumentChange } from '../src/model/document.js'
import type { RecordAddress } from '../src/model/event.js'
import type { MessageState } from '../src/model/message.js'
import { givenKey } from '../src/model/message-key.js'
import { type Conditions, type Rows, STORED_NAMES } from '../src/model/projection.js'
import type { SessionRows } from './part.js'
import { identityOf, messageCountOf, recordsOf, type TranscriptRow, transcript } from './transcript.js'
import { fallBack } from './transcript-revisions.js'
import { callKey, usage } from './usage.js'

/** The line of a source that asks for a change. It reaches only that source's messages. */
interface SourceLine {
  source?: number | null
  line?: number
}

type Where = (eb: Conditions<TranscriptRow>) => Expression<SqlBool>[]

export const SHOWN_AGAIN = { state: 'active', hiddenAtLine: null, hiddenBy: null, departure: null } as const

/**
 * The message that a rewind or a compaction names. A new reader may give it another key, so its record's place counts
 * first. If that record is no longer a message, the next one that is stands for it.
 */
export async function namedMessage(
  { rows, session: { sessionId } }: SessionRows,
  key: string | undefined,
  place: RecordAddress | undefined,
): Promise<TranscriptRow | undefined> {
  const byKey = key === undefined ? undefined : await rows.get(transcript, sessionId, key)
  if (!place || (byKey && hasRecordAt(byKey, place))) return byKey
  const [position, entry] = place
  const later = await rows.find(transcript, (eb) =>
    eb('sessionId', '=', sessionId).and(eb('position', '>=', position).or(STORED_NAMES.otherRevisions, 'is not', null)),
  )
  const shown = later.filter(({ kind, state }) => kind !== 'anchor' && state !== 'rewound')
  const [next] = shown
    .filter((row) => (row.position - position || row.entry - entry) >= 0)
    .sort((a, b) => a.position - b.position || a.entry - b.entry || a.ordinal - b.ordinal)
  return shown.find((row) => hasRecordAt(row, place)) ?? byKey ?? next
}

export function hasRecordAt(row: TranscriptRow, place: RecordAddress): boolean {
  return recordsOf(row).some(
    ([position, entry, item]) => position === place[0] && entry === place[1] && item === place[2],
  )
}

/** Takes the next place for a summary: just before the first message that is kept, or else at the end. */
export async function summaryOrdinal({ rows, session }: SessionRows, kept: TranscriptRow | undefined): Promise<number> {
  if (!kept) return ++session.lastOrdinal
  const step = 1 / (++session.inserted + 1)
  if (Number.isInteger(kept.ordinal)) return kept.ordinal - step
  // The kept message is a summary too, and others may stand close before it.
  const floor = Math.floor(kept.ordinal)
  const near = await rows.find(transcript, (eb) =>
    eb.and([eb('sessionId', '=', session.sessionId), eb('ordinal', '>', floor), eb('ordinal', '<', kept.ordinal)]),
  )
  const previous = near.reduce((highest, { ordinal }) => Math.max(highest, ordinal), floor)
  return previous + (kept.ordinal - previous) * step
}

/** Takes the active messages out of the context: all of them, or those before an ordinal. */
export async function compact(
  folding: SessionRows,
  { source, line, by, before = Number.MAX_SAFE_INTEGER }: SourceLine & { by: number; before?: number },
): Promise<void> {
  const where: Where = (eb) => [eb('state', '=', 'active'), eb('ordinal', '<', before), ...heldBy(eb, source)]
  await update(folding, where, { state: 'compacted', hiddenBy: by, hiddenAtLine: line || null })
  folding.session.lastCompaction = Math.max(folding.session.lastCompaction, by)
}

/** An agent's record takes back the messages from an ordinal on. They go to no sink. */
export async function rewind(
  folding: SessionRows,
  { from, source, line }: SourceLine & { from: number },
): Promise<void> {
  const removed: Where = (eb) => [eb('ordinal', '>=', from), eb('state', '<>', 'rewound'), ...heldBy(eb, source)]
  const change = { state: 'rewound', hiddenAtLine: line || null, firstSeenAt: null, departure: null } as const
  folding.session.messageCount -= await countingUpdate(folding, removed, change)
  await undoCompactions(folding, from)
}

/** Makes active again what the summaries from an ordinal on stood for. */
export async function undoCompactions(
  folding: SessionRows,
  from: number,
  { withoutSummary = false } = {},
): Promise<void> {
  if (folding.session.lastCompaction >= from)
    await update(folding, (eb) => [eb('state', '=', 'compacted'), eb('hiddenBy', '>=', from)], SHOWN_AGAIN)
  if (withoutSummary)
    await update(folding, (eb) => [eb('state', '=', 'compacted'), eb('hiddenBy', 'is', null)], SHOWN_AGAIN)
}

/** Losing their lines has already undone all else that these messages did. */
export async function rewindDropped(folding: SessionRows, { source, line }: SourceLine): Promise<void> {
  const dropped: Where = (eb) => [eb('state', '=', 'dropped'), ...heldBy(eb, source)]
  const change = { state: 'rewound', hiddenAtLine: line || null, firstSeenAt: null } as const
  folding.session.messageCount -= await countingUpdate(folding, dropped, change)
}

/** A source was rewritten from a line on: what those lines did is undone, and messages that no file has are dropped. */
export async function dropLines(folding: SessionRows, source: number, line: number): Promise<void> {
  const hidden =
    (state: MessageState): Where =>
    (eb) => [eb('state', '=', state), eb('hiddenAtLine', '>=', line), ...heldBy(eb, source)]
  await update(folding, hidden('compacted'), SHOWN_AGAIN)
  folding.session.messageCount += await countingUpdate(folding, hidden('rewound'), SHOWN_AGAIN)
  await fallBack(folding, source, line)
  const gone: Where = (eb) => [eb('line', '>=', line), eb('state', '<>', 'rewound'), ...heldBy(eb, source)]
  await update(folding, gone, { state: 'dropped' })
  folding.session.placed = { ...folding.session.placed, [source]: 0 }
}

function heldBy(eb: Conditions<TranscriptRow>, source: SourceLine['source']): Expression<SqlBool>[] {
  return typeof source === 'number' ? [eb('source', '=', source)] : []
}

function update({ rows, session }: SessionRows, where: Where, change: Partial<TranscriptRow>): Promise<number> {
  return rows.update(transcript, session.sessionId, (eb) => eb.and(where(eb)), change)
}

/** Counts only the rows that a person sees. */
async function countingUpdate(folding: SessionRows, where: Where, change: Partial<TranscriptRow>): Promise<number> {
  await update(folding, (eb) => [...where(eb), eb('kind', '<>', 'message')], change)
  return update(folding, (eb) => [...where(eb), eb('kind', '=', 'message')], change)
}

/** Takes the states and the order that a document gives its messages. */
export async function arrangeMessages(
  { rows, session }: SessionRows,
  { states = [], order = [] }: DocumentChange,
): Promise<void> {
  for (const id of [...states.map(([id]) => id), ...order]) rows.want(transcript, session.sessionId, givenKey(id))
  for (const [id, state] of states) {
    const row = await rows.get(transcript, session.sessionId, givenKey(id))
    if (!row) continue
    session.messageCount += messageCountOf({ ...row, state }) - messageCountOf(row)
    rows.put(transcript, { ...row, state, firstSeenAt: state === 'rewound' ? null : row.firstSeenAt })
  }
  for (const id of order) {
    const row = await rows.get(transcript, session.sessionId, givenKey(id))
    if (row) rows.put(transcript, { ...row, ordinal: ++session.lastOrdinal })
  }
}

/** Of the messages that share an id, the last one in the history gets it. */
export async function returnIdentities({ rows, session: { sessionId } }: SessionRows): Promise<void> {
  const retired = await rows.find(transcript, (eb) =>
    eb.and([eb('sessionId', '=', sessionId), eb('key', 'like', 'r%'), eb('state', '<>', 'rewound')]),
  )
  for (const earlier of retired.sort((a, b) => b.ordinal - a.ordinal)) {
    const holder = await rows.get(transcript, sessionId, identityOf(earlier.key))
    if (holder && (holder.state === 'rewound' || holder.ordinal < earlier.ordinal)) await swap(rows, earlier, holder)
  }
}

/** A message's usage is filed under its identity, and moves with it. */
async function swap(rows: Rows, earlier: TranscriptRow, holder: TranscriptRow): Promise<void> {
  const { sessionId } = holder
  const usageKey = ({ predecessors }: TranscriptRow): string => callKey({ key: holder.key }, predecessors)
  const moves = [
    { row: earlier, to: holder, paid: await rows.get(usage, sessionId, usageKey(earlier)) },
    { row: holder, to: earlier, paid: await rows.get(usage, sessionId, usageKey(holder)) },
  ]
  for (const { row, to, paid } of moves) {
    rows.put(transcript, { ...row, key: to.key, predecessors: to.predecessors })
    if (paid) rows.put(usage, { ...paid, key: usageKey(to) })
    else rows.delete(usage, sessionId, usageKey(to))
  }
}
