import { givenKey, keysForId } from '../src/model/message-key.js'
import type { Entry } from '../src/model/reading.js'
import type { SessionRows } from './part.js'
import { messageCountOf, type TranscriptRow, transcript } from './transcript.js'
import { rewind, SHOWN_AGAIN, summaryOrdinal } from './transcript-states.js'

// Some agents keep a list of messages, and log each change to it. They do not say why a message left the list.

/** Acts on a record that takes messages off its source's list. */
export async function changeList(folding: SessionRows, entry: Entry, source: number | null): Promise<void> {
  const { rewindFrom, keeps, removes, line } = entry
  if (rewindFrom !== undefined) return rewind(folding, { from: await ordinalOf(folding, rewindFrom), source, line })
  const named = (keeps ?? removes ?? []).map(givenKey)
  if (keeps) await bringBack(folding, named, source)
  const listed = await listedBy(folding, source)
  if (keeps)
    await putInOrder(
      folding,
      named.flatMap((key) => listed.get(key) ?? []),
    )
  const keys = new Set(named)
  takeOff(folding, [...listed.values()], ({ key }) => keys.has(key) !== (keeps !== undefined), line || null)
}

async function ordinalOf({ rows, session }: SessionRows, id: string): Promise<number> {
  for (const key of keysForId(id)) {
    const row = await rows.get(transcript, session.sessionId, key)
    if (row) return row.ordinal
  }
  return 0
}

/** Only what a line of this source took off. A caller's own rewind stands. */
async function bringBack(
  { rows, session }: SessionRows,
  keys: readonly string[],
  source: number | null,
): Promise<void> {
  for (const key of keys) rows.want(transcript, session.sessionId, key)
  for (const key of keys) {
    const row = await rows.get(transcript, session.sessionId, key)
    if (row?.source !== source || row.hiddenAtLine === null) continue
    const shown = { ...row, ...SHOWN_AGAIN }
    session.messageCount += messageCountOf(shown) - messageCountOf(row)
    rows.put(transcript, shown)
  }
}

async function listedBy({ rows, session }: SessionRows, source: number | null): Promise<Map<string, TranscriptRow>> {
  const active = await rows.find(transcript, (eb) =>
    eb.and({ sessionId: session.sessionId, state: 'active' }).and('kind', '<>', 'anchor').and('key', 'like', 'g%'),
  )
  return new Map(active.filter((row) => source === null || row.source === source).map((row) => [row.key, { ...row }]))
}

/** A summary is written last, and then listed ahead of the messages that stay. */
async function putInOrder(folding: SessionRows, staying: readonly TranscriptRow[]): Promise<void> {
  let next: TranscriptRow | undefined
  for (const row of staying.toReversed()) {
    if (next && row.ordinal > next.ordinal) {
      row.ordinal = await summaryOrdinal(folding, next)
      folding.rows.put(transcript, row)
    }
    next = row
  }
}

/** The next message that stays stands for those before it. Those after the last were taken back. */
function takeOff(
  { rows, session }: SessionRows,
  listed: TranscriptRow[],
  leaves: (row: TranscriptRow) => boolean,
  hiddenAtLine: number | null,
): void {
  let next: number | undefined
  for (const row of listed.sort((a, b) => b.ordinal - a.ordinal)) {
    if (!leaves(row)) next = row.ordinal
    else if (next === undefined) {
      session.messageCount -= messageCountOf(row)
      rows.put(transcript, { ...row, state: 'rewound', hiddenAtLine, firstSeenAt: null })
    } else {
      session.lastCompaction = Math.max(session.lastCompaction, next)
      rows.put(transcript, { ...row, state: 'compacted', hiddenAtLine, hiddenBy: next })
    }
  }
}

/** Whether a source has given the message before, and has it still. */
export async function isRepeat({ rows, session }: SessionRows, key: string, source: number | null): Promise<boolean> {
  const known = await rows.get(transcript, session.sessionId, key)
  if (!known || known.state === 'dropped') return false
  return [known, ...(known.otherRevisions ?? [])].some((revision) => revision.source === source)
}
