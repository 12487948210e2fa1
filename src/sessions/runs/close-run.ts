import { type RunRow, runs } from '../../../projections/runs.js'
import { bodyOf } from '../../log/payload.js'
import { ownStream } from '../../model/ids.js'
import { JournalError } from '../../model/journal-error.js'
import { defined } from '../../model/json.js'
import { DEFAULT_LIMITS, MIB } from '../../model/limits.js'
import { Batch, type RecordOptions } from '../batch.js'
import { holders } from '../holders.js'
import type { SessionWrite } from '../session-command.js'

/** Longer text becomes several messages, so that none is over the record limit however it is escaped. */
const MESSAGE_LENGTH = 4 * MIB

/** The body of `run.written`. */
export interface Chunk {
  chunk: unknown
  text?: string
}

export const runStream = (runId: string): string => ownStream('run', runId)
export const holdKey = (runId: string): string => `run:${runId}`

export async function openRun({ commit, sessionId }: SessionWrite, runId: string): Promise<RunRow> {
  const run = await commit.rows.get(runs, sessionId, runId)
  if (run && run.open !== null) return run
  throw new JournalError('run_ended', `The run "${runId}" is ${run?.status ?? 'gone'}. Start a new one.`)
}

/** Turns the text that no message has superseded into a message. Only a run that finished has a whole one. */
export async function keepText(
  write: SessionWrite,
  run: RunRow,
  whole: boolean,
  { usage, model }: RecordOptions = {},
): Promise<void> {
  let content = ''
  let count = 0
  const flush = async (options: RecordOptions = { model }): Promise<void> => {
    const id = `${run.key}:text${count++ ? `-${count}` : ''}`
    await new Batch(
      { id, role: 'assistant', content, partial: whole ? undefined : true },
      options,
      DEFAULT_LIMITS,
    ).append(write)
    content = ''
  }
  for await (const { type, body } of write.commit.eventsAfter(runStream(run.key), run.textAfter)) {
    if (type !== 'run.written') continue
    const { chunk, text = typeof chunk === 'string' ? chunk : '' } = body as Chunk
    for (let start = 0; start < text.length; start += MESSAGE_LENGTH) {
      content += text.slice(start, start + MESSAGE_LENGTH)
      if (content.length >= MESSAGE_LENGTH) await flush()
    }
  }
  if (content !== '') await flush({ usage, model })
}

export async function closeRun(
  write: SessionWrite,
  runId: string,
  how: 'finished' | 'failed' | 'interrupted',
  error?: string,
): Promise<void> {
  await write.emit({ stream: runStream(runId), type: `run.${how}`, ...bodyOf(defined({ error })) })
  write.commit.rows.delete(holders, write.sessionId, holdKey(runId))
}
