import type { Expression, SqlBool } from 'kysely'
import type { LogEvent } from '../src/model/event.js'
import type { Conditions, Rows } from '../src/model/projection.js'
import type { SessionRow } from './sessions.js'
import { type TranscriptRow, transcript } from './transcript.js'
import { returnIdentities } from './transcript-identities.js'
import { fallBack } from './transcript-revisions.js'

/** The line of a source that asks for a change. It reaches only that source's messages. */
interface Origin {
  source?: number | null
  line?: number
}

type Where = (eb: Conditions) => Expression<SqlBool>[]

const SHOWN_AGAIN = { state: 'active', hiddenAtLine: null, hiddenBy: null } as const

/** The header of `session.rewound` and `session.compacted`: the key of the first message removed, or kept. */
export interface StateChange {
  key?: string
}

export async function foldStateChange(rows: Rows, session: SessionRow, { type, header }: LogEvent): Promise<void> {
  const { key } = (header ?? {}) as StateChange
  const message = key === undefined ? undefined : await rows.get(transcript, session.sessionId, key)
  if (type === 'session.cleared') await rewind(rows, session, { from: 0, isClear: true })
  if (type === 'session.compacted') {
    await compact(rows, session, { before: message?.ordinal, by: await summaryOrdinal(rows, { ...session }, message) })
  }
  if (type !== 'session.rewound' || !message) return
  // A store that keeps the state with the message does not say which summary stands for it.
  const lacksSummary = message.state === 'compacted' && message.hiddenBy === null
  await rewind(rows, session, { from: message.ordinal })
  if (lacksSummary)
    await update(rows, session, (eb) => [eb('state', '=', 'compacted'), eb('hiddenBy', 'is', null)], SHOWN_AGAIN)
  await returnIdentities(rows, session.sessionId)
}

/** Takes the next place for a summary: just before the first message that is kept, or else at the end. */
export async function summaryOrdinal(
  rows: Rows,
  session: SessionRow,
  kept: TranscriptRow | undefined,
): Promise<number> {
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
  rows: Rows,
  session: SessionRow,
  { source, line, by, before = Number.MAX_SAFE_INTEGER }: Origin & { by: number; before?: number },
): Promise<void> {
  const where: Where = (eb) => [eb('state', '=', 'active'), eb('ordinal', '<', before), ...heldBy(eb, source)]
  await update(rows, session, where, { state: 'compacted', hiddenBy: by, hiddenAtLine: line || null })
  session.lastCompaction = Math.max(session.lastCompaction, by)
}

/** Rewinds the messages from an ordinal on. Where a summary is among them, what it stood for is active again. */
export async function rewind(
  rows: Rows,
  session: SessionRow,
  { from, source, line, isClear }: Origin & { from: number; isClear?: boolean },
): Promise<void> {
  const removed: Where = (eb) => [eb('ordinal', '>=', from), eb('state', '<>', 'rewound'), ...heldBy(eb, source)]
  // What is taken back goes to no sink. A clear takes nothing back: it only starts afresh.
  const change = { state: 'rewound', hiddenAtLine: line || null, ...(isClear ? {} : { born: null }) } as const
  session.messageCount -= await countingUpdate(rows, session, removed, change)
  if (session.lastCompaction >= from) {
    await update(rows, session, (eb) => [eb('state', '=', 'compacted'), eb('hiddenBy', '>=', from)], SHOWN_AGAIN)
  }
}

/** A source was rewritten from a line on: what those lines did is undone, and messages that no file has are dropped. */
export async function dropLines(rows: Rows, session: SessionRow, source: number, line: number): Promise<void> {
  const hidden =
    (state: string): Where =>
    (eb) => [eb('state', '=', state), eb('hiddenAtLine', '>=', line), ...heldBy(eb, source)]
  await update(rows, session, hidden('compacted'), SHOWN_AGAIN)
  session.messageCount += await countingUpdate(rows, session, hidden('rewound'), SHOWN_AGAIN)
  await fallBack(rows, session, source, line)
  const gone: Where = (eb) => [eb('line', '>=', line), eb('state', '<>', 'rewound'), ...heldBy(eb, source)]
  await update(rows, session, gone, { state: 'dropped' })
  session.placed = { ...session.placed, [source]: 0 }
}

function heldBy(eb: Conditions, source: Origin['source']): Expression<SqlBool>[] {
  return typeof source === 'number' ? [eb('source', '=', source)] : []
}

function update(rows: Rows, session: SessionRow, where: Where, change: Partial<TranscriptRow>): Promise<number> {
  return rows.update(transcript, session.sessionId, (eb) => eb.and(where(eb)), change)
}

/** Counts only the rows that a person sees. */
async function countingUpdate(
  rows: Rows,
  session: SessionRow,
  where: Where,
  change: Partial<TranscriptRow>,
): Promise<number> {
  await update(rows, session, (eb) => [...where(eb), eb('kind', '<>', 'message')], change)
  return update(rows, session, (eb) => [...where(eb), eb('kind', '=', 'message')], change)
}
