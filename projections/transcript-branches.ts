import { givenKey } from '../src/model/message-key.js'
import type { Entry, Kept } from '../src/model/reading.js'
import type { SessionRows } from './part.js'
import { messageCountOf, type TranscriptRow, transcript } from './transcript.js'
import { SHOWN_AGAIN } from './transcript-states.js'

// Some agents write no record of a rewind: the next prompt only names an earlier record as its parent. Tool calls
// branch too, so what is taken back starts at a *turn start*: an anchor before each user message and each compaction.

export function turnStartKey(key: string): string {
  return `t${key}`
}

export function startsTurn({ link, message, compaction }: Entry): boolean {
  return link !== undefined && link.as !== 'node' && (message?.role === 'user' || compaction !== undefined)
}

function isTurnStart({ key }: TranscriptRow): boolean {
  return key.startsWith('t')
}

/** Whether a later prompt left its branch. To send it again is then only a repeat, unlike after a caller's rewind. */
export function isOffBranch({ state, hiddenAtLine }: TranscriptRow): boolean {
  return state === 'rewound' && hiddenAtLine !== null
}

/** Acts on the parent of a record that its source has for the first time. */
export async function followLink(folding: SessionRows, entry: Entry, source: number | null): Promise<void> {
  const { rows, session } = folding
  const get = (key: string): Promise<TranscriptRow | undefined> => rows.get(transcript, session.sessionId, key)
  const { link, key = '' } = entry
  const row = await get(key)
  if (!link || link.as === 'step' || link.as === 'node' || row?.state !== 'active' || row.source !== source) return
  const parent = link.parent === null ? undefined : await get(givenKey(link.parent))
  if (link.parent !== null && (!parent || parent.state === 'dropped')) return

  const first = (startsTurn(entry) && (await get(turnStartKey(key)))) || row
  const inherited = parent?.state === 'active' ? parent.hiddenBy : null
  const base = inherited ?? parent?.ordinal ?? 0
  const skips = base < first.ordinal - 1
  const parentStartsTurn = async (): Promise<boolean> =>
    parent !== undefined && (await get(turnStartKey(parent.key))) !== undefined
  if (link.as !== 'prompt') {
    // Commands share one early note in the user's name as their parent. With any other parent, one has left the branch.
    const leaves = skips && (link.as === 'preamble' || (startsTurn(entry) && parent && !(await parentStartsTurn())))
    const hiddenBy = leaves ? base : inherited
    for (const own of [first, row]) rows.put(transcript, { ...own, hiddenBy })
  } else if (skips || (parent && isOffBranch(parent))) {
    const answersNothing = inherited === null && (await parentStartsTurn())
    const prompt = { source, hiddenAtLine: entry.line || -Math.ceil(row.ordinal), before: first.ordinal, base }
    await branchAt(folding, base, prompt, answersNothing)
  }
}

interface BranchingPrompt {
  source: number | null
  hiddenAtLine: number
  before: number
  base: number
}

/** Makes the path to an ordinal the active one. After a user message all is left; after any other, the later turns. */
async function branchAt(
  folding: SessionRows,
  base: number,
  prompt: BranchingPrompt,
  leavesAll: boolean,
): Promise<void> {
  const later = await between(folding, base, prompt.before, prompt.source)
  const at = later[0]?.ordinal === base ? later.shift() : undefined
  if (at && isOffBranch(at)) {
    const root = at.hiddenBy ?? 0
    if (root >= base) return
    const end = later.find(isTurnStart)?.ordinal ?? prompt.before
    const branch = (await between(folding, root, end, prompt.source)).filter(
      (row) => isOffBranch(row) && row.hiddenAtLine === at.hiddenAtLine,
    )
    await branchAt(folding, root, prompt, false)
    for (const row of branch) change(folding, row, SHOWN_AGAIN)
    return
  }

  // The prompt's own preamble lies between them too.
  const others = later.filter(
    ({ state, hiddenBy }) => state === 'compacted' || (state === 'active' && hiddenBy !== prompt.base),
  )
  const start = leavesAll ? 0 : others.findIndex(isTurnStart)
  const left = start < 0 ? [] : others.slice(start)
  const { hiddenAtLine } = prompt
  for (const row of left) change(folding, row, { state: 'rewound', hiddenAtLine, hiddenBy: base, firstSeenAt: null })
  if (left.length === 0 || folding.session.lastCompaction <= base) return
  for (const row of await between(folding, 0, prompt.before, prompt.source))
    if (row.state === 'compacted' && (row.hiddenBy ?? 0) > base) change(folding, row, SHOWN_AGAIN)
}

/** Brings back what a compaction kept, behind the record that it follows in the context. */
export async function keepAcross(folding: SessionRows, kept: Kept, source: number | null): Promise<void> {
  const { rows, session } = folding
  const anchor = await rows.get(transcript, session.sessionId, givenKey(kept.after))
  if (!anchor || (source !== null && anchor.source !== source)) return
  let last: number | null = null
  for (const row of await keptRows(folding, kept, source)) {
    if (row.state !== 'compacted' || row.key === anchor.key) continue
    last = row.ordinal > anchor.ordinal ? row.ordinal : ++session.lastOrdinal
    change(folding, row, { ordinal: last, ...SHOWN_AGAIN })
  }
  if (last === null) return
  change(folding, anchor, { ...SHOWN_AGAIN, hiddenBy: last })
  if (source !== null) session.placed = { ...session.placed, [source]: Math.max(session.placed?.[source] ?? 0, last) }
}

/** With their turn starts. None if one is missing, since the agent then keeps none. */
async function keptRows(folding: SessionRows, { ids, isRange }: Kept, source: number | null): Promise<TranscriptRow[]> {
  const { rows, session } = folding
  const keys = [...new Set(ids)].map(givenKey).flatMap((key) => [turnStartKey(key), key])
  for (const key of keys) rows.want(transcript, session.sessionId, key)
  const named: TranscriptRow[] = []
  for (const key of keys) {
    const row = await rows.get(transcript, session.sessionId, key)
    if (row) named.push(row)
    else if (key.startsWith('g')) return []
  }
  const [first, last] = [named[0], named.at(-1)]
  return isRange && first && last ? between(folding, first.ordinal, last.ordinal + 1, source) : named
}

/** A source's rows from one ordinal up to another, in order. An appended record reaches those of every source. */
async function between(
  { rows, session }: SessionRows,
  from: number,
  before: number,
  source: number | null,
): Promise<TranscriptRow[]> {
  const found = await rows.find(transcript, (eb) =>
    eb.and([eb('sessionId', '=', session.sessionId), eb('ordinal', '>=', from), eb('ordinal', '<', before)]),
  )
  return found.filter((row) => source === null || row.source === source).sort((a, b) => a.ordinal - b.ordinal)
}

function change({ rows, session }: SessionRows, row: TranscriptRow, values: Partial<TranscriptRow>): void {
  const changed = { ...row, ...values }
  session.messageCount += messageCountOf(changed) - messageCountOf(row)
  rows.put(transcript, changed)
}
