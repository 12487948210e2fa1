import { type RunChange, type RunRow, runStream, runs } from '../../../projections/runs.js'
import type { SessionRow } from '../../../projections/sessions.js'
import type { Commit } from '../../log/commit.js'
import { bodyOf } from '../../log/payload.js'
import { JournalError } from '../../model/journal-error.js'
import { defined } from '../../model/json.js'
import { DEFAULT_LIMITS } from '../../model/limits.js'
import { Batch, type RecordOptions } from '../batch.js'
import { holders } from '../holders.js'
import { type SessionWrite, sessionWrite } from '../session-write.js'
import { pendingText } from './pending-text.js'

export const holdKey = (runId: string): string => `run:${runId}`

export async function openRun({ commit, sessionId }: SessionWrite, runId: string): Promise<RunRow> {
  const run = await commit.rows.get(runs, sessionId, runId)
  if (run && run.open !== null) return run
  throw new JournalError('run_ended', `The run "${runId}" is ${run?.status ?? 'gone'}. Start a new one.`)
}

export function checkTakesRecords({ key, textAfter }: RunRow): void {
  if (textAfter !== null) return
  throw new JournalError(
    'run_ended',
    `The input of the run "${key}" was rewound. End it with fail(), and start a new one.`,
  )
}

/** Turns the pending text into a message, and says whether there was any. */
export async function keepText(
  write: SessionWrite,
  run: RunRow,
  whole: boolean,
  { usage, model }: RecordOptions = {},
): Promise<boolean> {
  let kept = false
  for await (const { record, isLast } of pendingText(
    run,
    (stream, after) => write.commit.eventsAfter(stream, after),
    whole,
  )) {
    await new Batch(record, { model, usage: isLast ? usage : undefined }, DEFAULT_LIMITS).append(write)
    kept = true
  }
  return kept
}

export async function closeRun(
  write: SessionWrite,
  runId: string,
  how: 'finished' | 'failed' | 'interrupted',
  change: RunChange = {},
): Promise<void> {
  await write.emit({ stream: runStream(runId), type: `run.${how}`, ...bodyOf(defined(change)) })
  write.commit.rows.delete(holders, write.sessionId, holdKey(runId))
}

export async function interruptRun(commit: Commit, run: RunRow): Promise<void> {
  const write = await sessionWrite(commit, run.sessionId)
  await keepText(write, run, false)
  await closeRun(write, run.key, 'interrupted')
}

/** Cancels the open runs that answer a message from an ordinal on. Nothing that they write reaches the transcript. */
export async function cancelRunsFrom(
  commit: Commit,
  { sessionId, openRuns }: SessionRow,
  ordinal: number,
): Promise<void> {
  // Without the caller's receipt, which must tell of the session's stream.
  const { emit } = await sessionWrite(commit, sessionId)
  for (const id of openRuns) {
    const run = await commit.rows.get(runs, sessionId, id)
    if (!run || run.textAfter === null || run.inputUpTo < ordinal) continue
    await emit({ stream: runStream(id), type: 'run.cancelled', ...bodyOf({ rewound: true } satisfies RunChange) })
  }
}
