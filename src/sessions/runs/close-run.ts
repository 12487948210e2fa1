import { listRuns, type RunRow, runStream, runs } from '../../../projections/runs.js'
import { getSession, type SessionRow } from '../../../projections/sessions.js'
import { readMessage } from '../../formats/native.js'
import type { Commit } from '../../log/commit.js'
import type { LogReader, LogStorage } from '../../log/event-queries.js'
import { bodyOf } from '../../log/event-row.js'
import { type Charge, type RunEnd, textOfChunk } from '../../model/event.js'
import { JournalError } from '../../model/journal-error.js'
import { defined, type JsonObject } from '../../model/json.js'
import { DEFAULT_LIMITS, MIB } from '../../model/limits.js'
import { type Content, type Message, toMessage } from '../../model/message.js'
import { Batch, type RecordOptions } from '../batch.js'
import type { RunWrite } from '../charges.js'
import { holders, LEASE_KEY, type LiveHolds, liveHold, readHolds } from '../holders.js'
import { type SessionWrite, sessionWrite } from '../session-write.js'
import { chunksIn } from './chunk-group.js'
import { laterTurn, pastInCommit, pastInLog, type SessionPast } from './later-turn.js'

export const holdKey = (runId: string): string => `run:${runId}`
/** A second hold, which runs out within seconds. Without it the owner counts as silent, though not yet as dead. */
export const pulseKey = (runId: string): string => `pulse:${runId}`

export async function openRun({ commit, sessionId }: SessionWrite, runId: string): Promise<RunRow> {
  const run = await commit.rows.get(runs, sessionId, runId)
  if (run && run.endedAt === null) return run
  throw new JournalError('run_ended', `The run "${runId}" is ${run?.status ?? 'gone'}. Start a new one.`)
}

export function checkTakesRecords({ key, textAfter }: RunRow): void {
  if (textAfter !== null) return
  throw new JournalError(
    'run_ended',
    `The input of the run "${key}" was rewound. End it with fail(), and start a new one.`,
  )
}

/** The same write, with the messages marked as a run's own. */
export function asRun(write: SessionWrite, runId: string): RunWrite {
  return { ...write, runId, emit: (draft) => write.emit({ ...draft, meta: { runId, ...draft.meta } }) }
}

/** Turns the pending text into a message, and says whether there was any. A partial one never follows a later turn. */
export async function keepText(
  write: SessionWrite,
  run: RunRow,
  whole: boolean,
  { usage, model, charge }: RecordOptions = {},
): Promise<boolean> {
  const rules = { limits: DEFAULT_LIMITS, formats: write.commit.formats }
  const past = pastInCommit(write.commit, run.sessionId)
  const next = whole ? undefined : await laterTurn(run, past)
  const own = asRun(write, run.key)
  let kept = false
  for await (const { record, isLast } of pendingText(run, past, whole)) {
    const batch = new Batch(record, { model, charge, usage: isLast ? usage : undefined }, rules)
    await (next ? batch.insert(own, next) : batch.append(own))
    kept = true
  }
  return kept
}

export async function closeRun(
  write: SessionWrite,
  runId: string,
  how: 'finished' | 'failed' | 'interrupted',
  { charge, ...change }: RunEnd & { charge?: Charge } = {},
): Promise<void> {
  await write.emit({
    stream: runStream(runId),
    type: `run.${how}`,
    meta: charge && { charge },
    ...bodyOf(defined(change)),
  })
  for (const key of [holdKey(runId), pulseKey(runId)]) write.commit.rows.delete(holders, write.sessionId, key)
}

/** Whether the session has a lease that is neither the run's nor the writer's. Its transcript must then stay as it is. */
async function isLeasedToOther(commit: Commit, { sessionId, key }: RunRow, leaseId?: string): Promise<boolean> {
  const lease = await liveHold(commit, sessionId, LEASE_KEY)
  if (!lease || lease.holderId === leaseId) return false
  return lease.holderId !== (await commit.rows.get(holders, sessionId, holdKey(key)))?.holderId
}

/** Ends a run that has no whole answer. Its text becomes a partial one: now, or once another's lease allows. */
export async function cutRunShort(
  write: SessionWrite,
  run: RunRow,
  how: 'failed' | 'interrupted',
  { leaseId, ...change }: RunEnd & { charge?: Charge; leaseId?: string } = {},
): Promise<void> {
  const textWaits = (await isLeasedToOther(write.commit, run, leaseId)) || undefined
  if (!textWaits) await keepText(write, run, false)
  await closeRun(write, run.key, how, { textWaits, ...change })
}

/** For a run that has ended already, it only keeps the text that was waiting. */
export async function interruptRun(commit: Commit, run: RunRow, leaseId?: string): Promise<void> {
  const write = await sessionWrite(commit, run.sessionId)
  if (run.endedAt === null) return cutRunShort(write, run, 'interrupted', { leaseId })
  if (await isLeasedToOther(commit, run, leaseId)) return
  await keepText(write, run, false)
  await write.emit({ stream: runStream(run.key), type: 'run.text_kept', ...bodyOf({}) })
}

/** Whether `finish` or `fail` ended the run. Its events still say so after a purge. */
export async function wasEndedByOwner(commit: Commit, runId: string): Promise<boolean> {
  for await (const { type, storedType = type } of commit.eventsAfter(runStream(runId), 0))
    if (storedType === 'run.finished' || storedType === 'run.failed') return true
  return false
}

/** For the commit that releases a lease. */
export async function keepWaitingText(commit: Commit, sessionId: string): Promise<void> {
  for (const id of (await getSession(commit.rows, sessionId))?.openRuns ?? []) {
    const run = await commit.rows.get(runs, sessionId, id)
    if (run && run.endedAt !== null) await interruptRun(commit, run)
  }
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
    await emit({ stream: runStream(id), type: 'run.cancelled', ...bodyOf({ rewound: true } as const) })
  }
}

/** Longer text becomes several messages, so that none is over the record limit however it is escaped. */
const MESSAGE_LENGTH = 4 * MIB

/** The text that no message has superseded, as records. Only a run that finished has a whole answer. */
async function* pendingText(
  { key, textAfter }: RunRow,
  { eventsAfter }: SessionPast,
  whole = false,
): AsyncGenerator<{ record: JsonObject; isLast: boolean }> {
  if (textAfter === null) return
  let content = ''
  let count = 0
  const take = (): JsonObject => {
    const id = `${key}:text${count++ ? `-${count}` : ''}`
    const record = defined({ id, role: 'assistant', content, partial: whole ? undefined : true })
    content = ''
    return record
  }
  for await (const event of eventsAfter(runStream(key), textAfter)) {
    if (event.type !== 'run.written') continue
    const text = chunksIn(event).map(textOfChunk).join('')
    for (let start = 0; start < text.length; start += MESSAGE_LENGTH) {
      if (content.length >= MESSAGE_LENGTH) yield { record: take(), isLast: false }
      content += text.slice(start, start + MESSAGE_LENGTH)
    }
  }
  if (content !== '') yield { record: take(), isLast: true }
}

/** The `holderId` of a run's hold is the id of the lease that the run began under, or else this. */
export const NO_LEASE = 'none'

type OwnsRun = (runId: string) => boolean

/** Its owner is dead or has let go, or has lost the lease that it began under. */
async function isAbandoned(live: LiveHolds, { sessionId, key, endedAt }: RunRow, owns?: OwnsRun): Promise<boolean> {
  const holder = await live(sessionId, holdKey(key))
  if (!holder) return endedAt !== null || !owns?.(key)
  return holder.holderId !== NO_LEASE && holder.holderId !== (await live(sessionId, LEASE_KEY))?.holderId
}

export async function interruptAbandoned(
  commit: Commit,
  { sessionId, openRuns }: SessionRow,
  { ownsRun, leaseId }: { ownsRun?: OwnsRun; leaseId?: string },
): Promise<void> {
  const live: LiveHolds = (sessionId, key) => liveHold(commit, sessionId, key)
  for (const id of openRuns) {
    commit.rows.want(holders, sessionId, holdKey(id))
    commit.rows.want(runs, sessionId, id)
  }
  for (const id of openRuns) {
    const run = await commit.rows.get(runs, sessionId, id)
    if (run && (await isAbandoned(live, run, ownsRun))) await interruptRun(commit, run, leaseId)
  }
}

/** The partial answers that the session's next write will put in its context. */
export async function abandonedAnswers(
  log: LogReader & LogStorage,
  sessionId: string,
  owns?: OwnsRun,
): Promise<Message[]> {
  const open = await listRuns(log.db, { sessionId, open: true })
  if (open.length === 0) return []
  const past = pastInLog(log, sessionId)
  const live = await readHolds(log, sessionId)
  // A run that its owner has just ended has no hold either.
  const stillOpen = new Map((await listRuns(log.db, { sessionId, open: true })).map((run) => [run.key, run]))
  const answers: Message[] = []
  for (const run of open.reverse().flatMap(({ key }) => stillOpen.get(key) ?? [])) {
    if (!(await isAbandoned(live, run, owns)) || (await laterTurn(run, past))) continue
    for await (const { record } of pendingText(run, past))
      answers.push(toMessage(record.id as string, readMessage(record) as Content, 'active', record))
  }
  return answers
}
