import type { Family, LogEvent } from '../src/model/event.js'
import { ownStream } from '../src/model/ids.js'
import { type Database, decodeRow, type Row, type Rows, type Table } from '../src/model/projection.js'
import type { CorePart, Fold, Folding } from './part.js'
import { getSession, sessions } from './sessions.js'

export const RUN_STATUSES = ['running', 'finished', 'failed', 'cancelled', 'interrupted'] as const
export type RunStatus = (typeof RUN_STATUSES)[number]

/** One row for each run, under its id. */
export interface RunRow extends Row {
  status: RunStatus
  phase: string | null
  error: string | null
  chunks: number
  /** The position of its first event. */
  position: number
  /**
   * The same, until its owner has let go of it. A cancelled run stays open while its owner winds down, and an ended one
   * while its text waits for another's lease.
   */
  open: number | null
  /** The text of the chunks after this position is in no message yet. Null once what it answers is rewound. */
  textAfter: number | null
  /** The ordinal of its session's last message when it started. */
  inputUpTo: number
  startedAt: number
  endedAt: number | null
}

declare module '../src/model/projection.js' {
  interface Tables {
    runs: Stored<RunRow>
  }
}

export const runs: Table<RunRow> = {
  name: 'runs',
  columns: {
    status: 'text',
    phase: 'json',
    error: 'json',
    chunks: 'integer',
    position: 'integer',
    open: 'integer',
    textAfter: 'integer',
    inputUpTo: 'integer',
    startedAt: 'integer',
    endedAt: 'integer',
  },
  indexes: [
    { columns: ['key'] },
    { columns: ['position'] },
    { columns: ['open'], sparse: true },
    { columns: ['endedAt'], sparse: true },
  ],
}

export function runStream(runId: string): string {
  return ownStream('run', runId)
}

export function runIdOf(stream: string): string {
  return stream.slice(ownStream('run', '').length)
}

export type RunEnding = 'run.finished' | 'run.failed' | 'run.interrupted'

export const runsPart: CorePart = {
  name: 'runs',
  version: 1,
  tables: [runs],
  otherEvents: {
    'run.started': foldStart,
    'run.written': ({ rows }, event) =>
      change(rows, event, ({ chunks }) => ({ chunks: chunks + (event.header.count ?? 1) })),
    'run.superseded': ({ rows }, event) => change(rows, event, () => ({ textAfter: event.position })),
    'run.text_kept': ({ rows }, event) => close(rows, event),
    'run.phase_set': ({ rows }, event) => change(rows, event, () => ({ phase: event.body.phase })),
    'run.cancelled': ({ rows }, event) =>
      change(rows, event, ({ textAfter }) => ({
        status: 'cancelled',
        textAfter: event.body.rewound ? null : textAfter,
      })),
    'run.finished': ({ rows }, event) => end(rows, event, 'finished'),
    'run.failed': ({ rows }, event) => end(rows, event, 'failed'),
    'run.interrupted': ({ rows }, event) => end(rows, event, 'interrupted'),
  } satisfies Fold<Family<'run'>, Folding>,
}

async function foldStart({ rows }: Folding, event: LogEvent): Promise<void> {
  const { stream, sessionId = '', position, recordedAt } = event
  const key = runIdOf(stream)
  const session = await getSession(rows, sessionId)
  if (!session) return
  // Another machine's run is only shown here: nothing waits for it, interrupts it or finishes it.
  const open = event.meta?.origin ? null : position
  if (open) session.openRuns.push(key)
  rows.put(sessions, session)
  const progress = { phase: null, error: null, chunks: 0, position, open, textAfter: position }
  const start = { inputUpTo: session.lastOrdinal, startedAt: recordedAt, endedAt: null }
  rows.put(runs, { sessionId, key, status: 'running', ...progress, ...start })
}

async function change(rows: Rows, event: LogEvent, changed: (run: RunRow) => Partial<RunRow>): Promise<void> {
  const run = await rows.get(runs, event.sessionId ?? '', runIdOf(event.stream))
  if (run) rows.put(runs, Object.assign(run, changed(run)))
}

async function end(rows: Rows, event: LogEvent<RunEnding>, how: RunStatus): Promise<void> {
  const { error = null, unanswered, textWaits } = event.body
  await change(rows, event, ({ status, textAfter }) => ({
    status: status === 'running' || (unanswered && textAfter !== null) ? how : status,
    error,
    endedAt: event.recordedAt,
  }))
  if (!textWaits) await close(rows, event)
}

async function close(rows: Rows, event: LogEvent): Promise<void> {
  const session = await getSession(rows, event.sessionId ?? '')
  if (!session) return
  await change(rows, event, () => ({ open: null }))
  session.openRuns = session.openRuns.filter((id) => id !== runIdOf(event.stream))
  rows.put(sessions, session)
}

export interface RunQuery {
  id?: string
  sessionId?: string
  status?: RunStatus
  open?: true
  /** A position. */
  before?: number
}

/** Newest first. */
export async function listRuns(
  db: Database,
  { id, sessionId, status, open, before }: RunQuery,
  limit?: number,
): Promise<RunRow[]> {
  const onlyOpen = open || status === 'running'
  let query = db
    .selectFrom('runs')
    .selectAll()
    .orderBy(onlyOpen ? 'open' : 'position', 'desc')
    .where((eb) => eb.and({ key: id, sessionId, status }))
  if (onlyOpen) query = query.where('open', 'is not', null)
  if (before !== undefined) query = query.where('position', '<', before)
  return (await (limit === undefined ? query : query.limit(limit)).execute()).map((row) => decodeRow(runs, row))
}

export async function lastRunEnd(db: Database): Promise<number | undefined> {
  const last = db.selectFrom('runs').select('endedAt').where('endedAt', 'is not', null).orderBy('endedAt', 'desc')
  return (await last.limit(1).executeTakeFirst())?.endedAt ?? undefined
}
