import type { LogEvent } from '../src/model/event.js'
import { ownStream } from '../src/model/ids.js'
import type { Database, Rows } from '../src/model/projection.js'
import type { ApiCall } from '../src/model/reading.js'
import { decodeRow, type Row, type Table } from '../src/model/table.js'
import { getSession, type SessionRow, sessions } from './sessions.js'
import { foldUsage } from './usage.js'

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
  /** The same, until its owner has let go of it. A cancelled run stays open while its owner winds down. */
  open: number | null
  /** The text of the chunks after this position is in no message yet. Null once what it answers is rewound. */
  textAfter: number | null
  /** The ordinal of its session's last message when it started. */
  inputUpTo: number
  startedAt: number
  endedAt: number | null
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

/** The body of a run's event, other than a chunk. */
export interface RunChange {
  phase?: string
  error?: string
  /** On `run.cancelled`: its input was rewound, so none of its output belongs in the transcript. */
  rewound?: true
  /** On `run.finished`: usage that no message carries. */
  call?: ApiCall
}

export function runStream(runId: string): string {
  return ownStream('run', runId)
}

export function runIdOf(stream: string): string {
  return stream.slice(ownStream('run', '').length)
}

export async function foldRun(rows: Rows, event: LogEvent): Promise<void> {
  const { stream, sessionId = '', type, position, recordedAt } = event
  const key = runIdOf(stream)
  const session = await getSession(rows, sessionId)
  if (!session) return
  if (type === 'run.started') {
    session.openRuns.push(key)
    rows.put(sessions, session)
    const progress = { phase: null, error: null, chunks: 0, position, open: position, textAfter: position }
    const start = { inputUpTo: session.lastOrdinal, startedAt: recordedAt, endedAt: null }
    return rows.put(runs, { sessionId, key, status: 'running', ...progress, ...start })
  }
  const run = await rows.get(runs, sessionId, key)
  if (!run) return
  const change = (event.body ?? {}) as RunChange
  if (type === 'run.written') run.chunks++
  else if (type === 'run.superseded') run.textAfter = position
  else if (type === 'run.phase_set') run.phase = change.phase ?? null
  else if (type === 'run.cancelled') {
    run.status = 'cancelled'
    if (change.rewound) run.textAfter = null
  } else await foldEnd(rows, session, run, event, change)
  rows.put(runs, run)
}

async function foldEnd(
  rows: Rows,
  session: SessionRow,
  run: RunRow,
  event: LogEvent,
  { error, call }: RunChange,
): Promise<void> {
  if (run.status === 'running') run.status = event.type.slice('run.'.length) as RunStatus
  run.error = error ?? null
  run.open = null
  run.endedAt = event.recordedAt
  session.openRuns = session.openRuns.filter((id) => id !== run.key)
  if (call) {
    // It counts as a record would that reports a call and nothing else.
    const entries = [{ record: {}, format: 'native', line: 0, call: { ...call, key: event.stream } }]
    await foldUsage(rows, session, { ...event, decoded: { entries, damage: [], next: { offset: 0, line: 0 } } })
  }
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
  if (id !== undefined) query = query.where('key', '=', id)
  if (sessionId !== undefined) query = query.where('sessionId', '=', sessionId)
  if (status !== undefined) query = query.where('status', '=', status)
  if (onlyOpen) query = query.where('open', 'is not', null)
  if (before !== undefined) query = query.where('position', '<', before)
  return (await (limit === undefined ? query : query.limit(limit)).execute()).map((row) => decodeRow(runs, row))
}

export async function lastRunEnd(db: Database): Promise<number | undefined> {
  const last = db.selectFrom('runs').select('endedAt').where('endedAt', 'is not', null).orderBy('endedAt', 'desc')
  return (await last.limit(1).executeTakeFirst())?.endedAt
}
