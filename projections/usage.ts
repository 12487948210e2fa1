import type { Family, LogEvent } from '../src/model/event.js'
import { digestOf, keyFor } from '../src/model/ids.js'
import { addUsage, isSameUsage, NO_USAGE, type Usage, usageBeyond } from '../src/model/message.js'
import { givenKey } from '../src/model/message-key.js'
import type { Row, Rows, Table } from '../src/model/projection.js'
import type { ApiCall, Entry, Reading } from '../src/model/reading.js'
import type { CorePart, Fold, Folding } from './part.js'
import { type RunEnding, runIdOf, runs } from './runs.js'
import { getSession, type SessionRow, sessions, USAGE_COLUMNS } from './sessions.js'
import { type TranscriptRow, transcript } from './transcript.js'

export const MODEL_LENGTH = 200

/** One row for each API call of each session. */
export interface UsageRow extends Row, Usage {
  /** The digests of the call's shared key and of its record key, if it has one. A copy has either the same. */
  sharedKey: string | null
  model: string
  at: number
  /** A part of `cacheWriteTokens`. */
  hourCacheWriteTokens: number
  /** It stands for several calls. */
  summed: boolean
}

declare module '../src/model/projection.js' {
  interface Tables {
    usage: Stored<UsageRow>
  }
}

export const usage: Table<UsageRow> = {
  name: 'usage',
  columns: {
    sharedKey: 'text',
    model: 'text',
    at: 'integer',
    ...USAGE_COLUMNS,
    hourCacheWriteTokens: 'integer',
    summed: 'boolean',
  },
}

const NO_TOKENS = { ...NO_USAGE, hourCacheWriteTokens: 0 }

export function wantCalls(rows: Rows, sessionId: string, entries: readonly Entry[]): void {
  for (const entry of oneCallEach(entries)) if (entry.call) rows.want(usage, sessionId, callKey(entry, 0))
}

function oneCallEach(entries: readonly Reading[]): Reading[] {
  return entries.flatMap((entry) =>
    entry.otherCalls ? [entry, ...entry.otherCalls.map((call) => ({ call, timestamp: entry.timestamp }))] : entry,
  )
}

/** A message that is sent again after a rewind was paid for again. */
export function callKey({ call, key }: Reading, predecessors: number): string {
  return call?.key === undefined ? `${predecessors}${key}` : `k${keyFor(call.key)}`
}

export const usagePart: CorePart = {
  name: 'usage',
  version: 3,
  tables: [usage],
  want: (rows, sessionId, { decoded }) => wantCalls(rows, sessionId, decoded?.entries ?? []),
  sessionEvents: {
    'messages.appended': ({ rows, session, current }, event) =>
      countCalls(rows, session, current ?? event.decoded.entries, event),
  } satisfies Fold<Family<'messages'>>,
  otherEvents: { 'run.finished': foldRunEnd, 'run.failed': foldRunEnd, 'run.interrupted': foldRunEnd },
}

/** Usage that no message carries counts as a record would that reports a call and nothing else. */
async function foldRunEnd({ rows }: Folding, event: LogEvent<RunEnding>): Promise<void> {
  const { sessionId = '', stream, body } = event
  const session = body.call && (await rows.get(runs, sessionId, runIdOf(stream))) && (await getSession(rows, sessionId))
  if (!session || !body.call) return
  await countCalls(rows, session, [{ call: { ...body.call, key: stream } }], event)
  rows.put(sessions, session)
}

async function countCalls(rows: Rows, session: SessionRow, entries: Reading[], event: LogEvent): Promise<void> {
  const { sessionId } = session
  for (const entry of oneCallEach(entries)) {
    const { call, timestamp } = entry
    if (!call) continue
    const message = call.key === undefined && entry.key ? await rows.get(transcript, sessionId, entry.key) : undefined
    // The transcript has passed over this node, since it has it under another id.
    if (entry.link?.as === 'node' && call.key === undefined && !message) continue
    const key = callKey(entry, message?.predecessors ?? 0)
    const earlier = await rows.get(usage, sessionId, key)
    if (call.provisional && earlier) continue
    const isKnown = earlier !== undefined && isSameUsage(earlier, call.usage)
    // A message that a program saves again leaves its call at the time and model that it had.
    const kept = isKnown && isAppended(event) ? earlier : undefined
    if (call.confirms !== undefined && message && !isKnown) await withdrawProvisional(rows, session, call, message)
    const at = kept?.at ?? (timestamp ? Date.parse(timestamp) : event.recordedAt)
    const tokens = call.sumsSince ? await unseenPart(rows, sessionId, call, at) : call.usage
    Object.assign(session, addUsage(addUsage(session, tokens), earlier ?? NO_USAGE, -1))
    const row: UsageRow = {
      sessionId,
      key,
      sharedKey: sharedKeyOf(call),
      model: kept && kept.model !== 'unknown' ? kept.model : (call.model?.slice(0, MODEL_LENGTH) ?? 'unknown'),
      at,
      hourCacheWriteTokens: Math.min(call.hourCacheWriteTokens ?? 0, tokens.cacheWriteTokens),
      summed: call.summed ?? false,
      ...tokens,
    }
    if (call.numbered) row.sharedKey = isKnown ? earlier.sharedKey : await takeNumber(rows, row)
    rows.put(usage, row)
  }
}

function isAppended({ type, header }: LogEvent): boolean {
  return type === 'messages.appended' && header.source === undefined && header.ids === undefined
}

/** What a sum of calls adds to those of them that are counted already. */
async function unseenPart(rows: Rows, sessionId: string, sum: ApiCall, at: number): Promise<Usage> {
  const since = Date.parse(sum.sumsSince as string)
  const seen = await rows.find(usage, (eb) => eb('sessionId', '=', sessionId).and('at', '>', since).and('at', '<', at))
  return seen.reduce(usageBeyond, sum.usage)
}

/** Begins the shared key of a provisional call. */
const PROVISIONAL = '?'

function sharedKeyOf({ sharedKey, recordKey, provisional }: ApiCall): string | null {
  if (!sharedKey) return null
  return recordKey ? digestOf(sharedKey) + digestOf(recordKey) : (provisional ? PROVISIONAL : '') + digestOf(sharedKey)
}

/** A row without tokens says that a number is taken. It is found by its key, where a search would read every call. */
async function takeNumber(rows: Rows, row: UsageRow): Promise<string> {
  for (let nth = 0; ; nth++) {
    const sharedKey = digestOf(`${row.sharedKey} ${nth}`)
    const key = `n${sharedKey}`
    if (await rows.get(usage, row.sessionId, key)) continue
    rows.put(usage, { ...row, ...NO_TOKENS, key, sharedKey })
    return sharedKey
  }
}

/** Its row stays, with no tokens, so that it does not count again when its line is read again. */
async function withdrawProvisional(
  rows: Rows,
  session: SessionRow,
  call: ApiCall,
  answer: TranscriptRow,
): Promise<void> {
  const { sessionId } = session
  const fits = (row?: UsageRow): boolean => row?.sharedKey?.[0] === PROVISIONAL && isSameUsage(row, call.usage)
  const likeliest = await rows.get(usage, sessionId, callKey({ key: givenKey(call.confirms ?? '') }, 0))
  const candidates = fits(likeliest) ? [likeliest as UsageRow] : await callsNear(rows, answer)
  const [report] = candidates.filter(fits).sort((a, b) => b.at - a.at || (a.key < b.key ? -1 : 1))
  if (!report) return
  Object.assign(session, addUsage(session, report, -1))
  rows.put(usage, {
    ...report,
    ...NO_TOKENS,
    sharedKey: null,
    model: call.model?.slice(0, MODEL_LENGTH) ?? report.model,
  })
}

/** How many records may lie between a report and its answer. */
const REPORT_REACH = 100

/** The calls of the records around an answer that are no messages. */
async function callsNear(rows: Rows, { sessionId, ordinal }: TranscriptRow): Promise<UsageRow[]> {
  const near = await rows.find(transcript, (eb) =>
    eb.and({ sessionId, kind: 'anchor' }).and(eb.between('ordinal', ordinal - REPORT_REACH, ordinal + REPORT_REACH)),
  )
  const keys = near.map(({ key, predecessors }) => callKey({ key }, predecessors))
  for (const key of keys) rows.want(usage, sessionId, key)
  const calls: UsageRow[] = []
  for (const key of keys) {
    const call = await rows.get(usage, sessionId, key)
    if (call) calls.push(call)
  }
  return calls
}
