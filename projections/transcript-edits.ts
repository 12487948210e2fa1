import type { LogEvent } from '../src/model/event.js'
import { defined } from '../src/model/json.js'
import type { Rows } from '../src/model/projection.js'
import { HistoryTree, isNote } from './history-tree.js'
import type { SessionRows } from './part.js'
import { type Departure, messageCountOf, type TranscriptRow, transcript } from './transcript.js'
import { hasRecordAt, namedMessage, returnIdentities, SHOWN_AGAIN, undoCompactions } from './transcript-states.js'

// A caller's rewind, clear and switch. Each row that leaves the history notes how it stood there, and so can return.

export async function foldRewind(folding: SessionRows, event: LogEvent<'session.rewound'>): Promise<void> {
  const message = await namedMessage(folding, event.header.key, event.meta?.place)
  if (!message) return
  await leaveFrom(folding, message.ordinal)
  await returnIdentities(folding)
}

export function foldClear(folding: SessionRows): Promise<void> {
  return leaveFrom(folding, 0, { isClear: true })
}

export async function foldSwitch(folding: SessionRows, { header, meta }: LogEvent<'session.switched'>): Promise<void> {
  const { rows, session } = folding
  const tree = await treeOf(rows, session.sessionId)
  const atPlace = tree.rows.find((row) => row.kind !== 'anchor' && meta?.place && hasRecordAt(row, meta.place))
  const message = atPlace ?? tree.rows.find(({ key }) => key === header.key)
  if (message?.state !== 'rewound') return

  const history = tree.historyThrough(message)
  const staying = history.filter(({ state }) => state !== 'rewound')
  const returning = new Set(history.filter(({ state }) => state === 'rewound'))
  const lastStaying = staying.at(-1)?.ordinal ?? 0
  for (const row of tree.rows) {
    // What last followed a returning row, and does not return with it, is a branch of its own from now on.
    const isCutOff = !returning.has(row) && returning.has(tree.parentOf(row) as TranscriptRow)
    if (row.state === 'rewound') noteBranch(rows, tree, row, isCutOff)
  }
  const firstLeaving = tree.rows.find(({ state, ordinal }) => state !== 'rewound' && ordinal > lastStaying)
  if (firstLeaving) await leaveFrom(folding, firstLeaving.ordinal)
  await bringBack(folding, [...returning])
  await returnIdentities(folding)
}

export async function treeOf(rows: Rows, sessionId: string): Promise<HistoryTree> {
  return new HistoryTree(await rows.find(transcript, (eb) => eb('sessionId', '=', sessionId)))
}

/** Where a branch that an agent left begins is told from the rows around it, so it is noted before those change. */
function noteBranch(rows: Rows, tree: HistoryTree, row: TranscriptRow, isCutOff = false): void {
  if (row.departure && (row.departure.startsBranch || !isCutOff)) return
  const startsBranch = isCutOff || tree.startsBranch(row) || undefined
  row.departure = defined({ follows: tree.parentOf(row)?.ordinal ?? 0, ...row.departure, startsBranch })
  rows.put(transcript, row)
}

/** Rewinds the rows from an ordinal on. Where a summary is among them, what it stood for is active again. */
async function leaveFrom(folding: SessionRows, from: number, { isClear = false } = {}): Promise<void> {
  const { rows, session } = folding
  const { sessionId } = session
  const found = await rows.find(transcript, (eb) => eb('sessionId', '=', sessionId).and('ordinal', '>=', from))
  const later = found.filter((row) => !isNote(row)).sort((a, b) => a.ordinal - b.ordinal)
  if (later.some(({ state, departure }) => state === 'rewound' && !departure)) {
    const tree = await treeOf(rows, sessionId)
    for (const row of tree.rows) if (row.state === 'rewound') noteBranch(rows, tree, row)
  }

  const leaving = later.filter(({ state }) => state !== 'rewound')
  const [first] = leaving
  if (!first) return
  const summaries = await summariesFrom(folding, from)
  let follows = await lastStandingBefore(folding, from)
  for (const row of leaving) {
    const departure = defined<Departure>({
      follows,
      startsBranch: row === first || undefined,
      state: row.state === 'active' ? undefined : row.state,
      hiddenAtLine: row.hiddenAtLine ?? undefined,
      hidEarlier: summaries.has(row.ordinal) || undefined,
      firstSeenAt: row.firstSeenAt ?? undefined,
    })
    session.messageCount -= messageCountOf(row)
    // What is taken back goes to no sink. A clear takes nothing back: it only starts afresh.
    const firstSeenAt = isClear ? row.firstSeenAt : null
    rows.put(transcript, { ...row, state: 'rewound', hiddenAtLine: null, firstSeenAt, departure })
    follows = row.ordinal
  }
  // A store that keeps the state with the message does not say which summary stands for it.
  await undoCompactions(folding, from, { withoutSummary: first.state === 'compacted' && first.hiddenBy === null })
}

/** The ordinals, from one on, of the summaries that stand for something. */
async function summariesFrom({ rows, session }: SessionRows, from: number): Promise<Set<number | null>> {
  if (session.lastCompaction < from) return new Set()
  const hidden = await rows.find(transcript, (eb) =>
    eb.and({ sessionId: session.sessionId, state: 'compacted' }).and('hiddenBy', '>=', from),
  )
  return new Set(hidden.map(({ hiddenBy }) => hiddenBy))
}

/** It is nearly always the row just before, so this looks back in growing steps. */
async function lastStandingBefore({ rows, session }: SessionRows, ordinal: number): Promise<number> {
  for (let before = ordinal, step = 4; before > 0; before -= step, step *= 8) {
    const near = await rows.find(transcript, (eb) =>
      eb('sessionId', '=', session.sessionId)
        .and('ordinal', '>=', before - step)
        .and('ordinal', '<', before)
        .and('state', '<>', 'rewound'),
    )
    const last = near.reduce((highest, row) => (isNote(row) ? highest : Math.max(highest, row.ordinal)), 0)
    if (last > 0) return last
  }
  return 0
}

/** Puts rows back at the end of the history. A summary among them stands again for all that is before it. */
async function bringBack({ rows, session }: SessionRows, returning: readonly TranscriptRow[]): Promise<void> {
  const standing = await rows.find(transcript, (eb) =>
    eb('sessionId', '=', session.sessionId).and('state', '<>', 'rewound'),
  )
  const ordinals = new Set(returning.map(({ ordinal }) => ordinal))
  let shown = standing.filter((row) => row.state === 'active' && !isNote(row))
  /** The rows that left together keep the states that they had towards each other. */
  let shownInBranch: TranscriptRow[] = []
  const hideShown = (hiddenBy: number | null): void => {
    for (const row of shown.splice(0)) rows.put(transcript, Object.assign(row, { state: 'compacted', hiddenBy }))
  }

  for (const row of returning) {
    const { startsBranch, state = 'active', hiddenAtLine = null, hidEarlier, firstSeenAt } = row.departure as Departure
    if (startsBranch) [shown, shownInBranch] = [shown.concat(shownInBranch), []]
    Object.assign(row, { state, hiddenAtLine, firstSeenAt: firstSeenAt ?? row.firstSeenAt, departure: null })
    if (hidEarlier) hideShown(row.ordinal)
    if (state === 'compacted' && row.hiddenBy === null) hideShown(null)
    else if (state === 'compacted' && !ordinals.has(row.hiddenBy as number)) Object.assign(row, SHOWN_AGAIN)
    if (row.state === 'active') shownInBranch.push(row)
    session.messageCount += messageCountOf(row)
    rows.put(transcript, row)
  }
  const hidden = [...standing, ...returning].filter(({ state }) => state === 'compacted')
  session.lastCompaction = hidden.reduce((last, { hiddenBy }) => Math.max(last, hiddenBy ?? 0), 0)
}
