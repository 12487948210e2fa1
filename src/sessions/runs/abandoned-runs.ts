import { listRuns, runs } from '../../../projections/runs.js'
import type { SessionRow } from '../../../projections/sessions.js'
import { readMessage } from '../../formats/native.js'
import type { Commit } from '../../log/commit.js'
import { scanEvents } from '../../log/event-queries.js'
import { decodeEvent } from '../../log/event-row.js'
import type { Log } from '../../log/log.js'
import type { LogEvent } from '../../model/event.js'
import { type Content, type Message, toMessage } from '../../model/message.js'
import { holders, type LiveHolds, liveHold, readHolds } from '../holders.js'
import { LEASE_KEY } from '../lease-fence.js'
import { holdKey, interruptRun } from './close-run.js'
import { pendingText } from './pending-text.js'

/** A run's id is used once, so its hold needs no name of its own. It bears that of the run's lease, or this. */
export const NO_LEASE = 'none'

type OwnsRun = (runId: string) => boolean

/** Its owner is dead or silent, or has lost the lease that it began under. */
async function isAbandoned(live: LiveHolds, sessionId: string, runId: string, owns?: OwnsRun): Promise<boolean> {
  const holder = await live(sessionId, holdKey(runId))
  if (!holder) return !owns?.(runId)
  return holder.holderId !== NO_LEASE && holder.holderId !== (await live(sessionId, LEASE_KEY))?.holderId
}

export async function interruptAbandoned(
  commit: Commit,
  { sessionId, openRuns }: SessionRow,
  owns?: OwnsRun,
): Promise<void> {
  const live: LiveHolds = (sessionId, key) => liveHold(commit, sessionId, key)
  for (const id of openRuns) commit.rows.want(holders, sessionId, holdKey(id))
  for (const id of openRuns) {
    const run = (await isAbandoned(live, sessionId, id, owns)) && (await commit.rows.get(runs, sessionId, id))
    if (run) await interruptRun(commit, run)
  }
}

/** The partial answers that the session's next write will put in its transcript. */
export async function abandonedAnswers(log: Log, sessionId: string, owns?: OwnsRun): Promise<Message[]> {
  const open = await listRuns(log.db, { sessionId, open: true })
  if (open.length === 0) return []
  async function* eventsAfter(stream: string, after: number): AsyncGenerator<LogEvent> {
    for await (const row of scanEvents(log.db, { stream, after })) yield decodeEvent(row)
  }
  const live = await readHolds(log, sessionId)
  // A run that its owner has just ended has no hold either.
  const stillOpen = new Map((await listRuns(log.db, { sessionId, open: true })).map((run) => [run.key, run]))
  const answers: Message[] = []
  for (const run of open.reverse().flatMap(({ key }) => stillOpen.get(key) ?? [])) {
    if (!(await isAbandoned(live, sessionId, run.key, owns))) continue
    for await (const { record } of pendingText(run, eventsAfter))
      answers.push(toMessage(record.id as string, readMessage(record) as Content, 'active', record))
  }
  return answers
}
