import type { LogEvent } from '../src/model/event.js'
import { ownStream } from '../src/model/ids.js'
import type { Database, Rows } from '../src/model/projection.js'
import { decodeRow, type Row, type Table } from '../src/model/table.js'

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
  /** The text of the chunks after this position is in no message yet. */
  textAfter: number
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

export function runIdOf(stream: string): string {
  return stream.slice(ownStream('run', '').length)
}

export async function foldRun(
  rows: Rows,
  { stream, sessionId = '', type, body, position, recordedAt }: LogEvent,
): Promise<void> {
  const key = runIdOf(stream)
  if (type === 'run.started') {
    const progress = { phase: null, error: null, chunks: 0, position, open: position, textAfter: position }
    return rows.put(runs, { sessionId, key, status: 'running', ...progress, startedAt: recordedAt, endedAt: null })
  }
  const run = await rows.get(runs, sessionId, key)
  if (!run) return
  if (type === 'run.written') run.chunks++
  else if (type === 'run.superseded') run.textAfter = position
  else if (type === 'run.phase_set') run.phase = (body as { phase: string }).phase
  else if (type === 'run.cancelled') run.status = 'cancelled'
  else {
    if (run.status === 'running') run.status = type.slice('run.'.length) as RunStatus
    run.error = (body as { error?: string } | undefined)?.error ?? null
    run.open = null
    run.endedAt = recordedAt
  }
  rows.put(runs, run)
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
