import { core } from '../../../projections/core.js'
import { labelsOf } from '../../../projections/labels.js'
import { getSession, type SessionRow, sessions } from '../../../projections/sessions.js'
import type { Selection } from '../../../projections/transcript.js'
import { SNAPSHOT_FORMAT } from '../../formats/snapshot.js'
import type { Commit } from '../../log/commit.js'
import { type LogReader, positionsOf } from '../../log/event-queries.js'
import { bodyOf } from '../../log/event-row.js'
import { awaitsRefold, pendingRefold } from '../../log/pending-refold.js'
import { checkName, checkOptions, is } from '../../model/check.js'
import type { ForkPlan, Meta } from '../../model/event.js'
import { digestOf, newId, sessionStream } from '../../model/ids.js'
import { throwIfAborted } from '../../model/journal-error.js'
import { defined } from '../../model/json.js'
import { take } from '../../model/page.js'
import type { Database } from '../../model/projection.js'
import type { SessionChange } from '../../model/session-info.js'
import { Batch, type RecordRules } from '../batch.js'
import { type Copied, readForCopy, snapshotsOf } from '../read-messages.js'
import { checkSessionState, type SessionTarget, sessionExists, submit } from '../session-command.js'
import { type SessionWrite, sessionWrite, WRITE_RULES, WriteGuard, type WriteOptions } from '../session-write.js'
import { findMessage } from './edit-history.js'

const REWRITES = ['session.rewound', 'session.cleared', 'session.compacted', 'session.switched', 'journal.merged']

/** The copy has the title too. It appears only when it is whole, adds no usage, and outlives a purge of its parent. */
export interface ForkOptions extends WriteOptions {
  /** A new ULID by default. */
  id?: string
  /** The id of the last message to copy. */
  at?: string
}

/** A fork that has begun, and the position of its first event. */
interface Begun extends ForkPlan {
  id: string
  origin: number
  /** Whether the parent was waiting for a refold when this call began to copy. */
  fromOldRows?: boolean
}

/** Copies in bounded commits. The fork is hidden until its last event, and owes nothing to its parent after it. */
export async function fork(parent: SessionTarget, options: ForkOptions): Promise<string> {
  checkOptions(options, { ...WRITE_RULES, id: is.anything, at: is.text })
  let { id = newId(), at } = options
  checkName('A session id', id, parent.log.limits)
  const describe = (): string => JSON.stringify(['fork', options.id, at])
  const guard = new WriteGuard(parent.log, sessionStream(parent.sessionId), options, describe)
  const call = guard.meta && digestOf(JSON.stringify(guard.meta))

  for (let abandonedOrigin: number | undefined; ; ) {
    const begun = await submit<Begun | string>(parent, options, {
      when: ['active', 'archived'],
      ignoresOthersLease: true,
      onlyBegins: true,
      describe,
      repeated: ({ about }) => about as string,
      async decide(write): Promise<Begun> {
        const underWay = call === undefined ? undefined : await findBegun(write, call)
        const begun = underWay && underWay.origin !== abandonedOrigin ? underWay : await beginFork(write, id, at, call)
        return { ...begun, fromOldRows: await hasOldRows(write.commit, write.sessionId) }
      },
    })
    if (typeof begun === 'string') return begun
    id = begun.id
    if (await copy(parent, begun, guard, at)) return id
    abandonedOrigin = begun.origin
  }
}

/** Says whether it finished the fork. If not, the parent was rewritten, or a repeat of the call got ahead. */
async function copy(
  { log, sessionId: parentId }: SessionTarget,
  begun: Begun,
  guard: WriteGuard,
  at: string | undefined,
): Promise<boolean> {
  const step = (bytes: number, work: (write: SessionWrite) => Promise<unknown>, meta?: Meta): Promise<boolean> =>
    log.submit({
      bytes,
      want: (commit) => guard.want(commit),
      async decide(commit): Promise<boolean> {
        if (await guard.earlier(commit)) return false
        checkSessionState(parentId, await getSession(commit.rows, parentId), ['active', 'archived'])
        const write = await sessionWrite(commit, begun.id, meta)
        if (write.session?.origin !== begun.origin) {
          if (begun.call && write.session && (await begunAs(commit, write.session)).call === begun.call) return false
          throw sessionExists(begun.id)
        }
        await work(write)
        return true
      },
    })

  const whole = await log.task(undefined, async (signal) => {
    const selection: Selection = {
      kinds: ['message', 'context'],
      states: ['active', 'compacted', 'dropped'],
      upTo: begun.upTo,
    }
    let done = 0
    for await (const group of readForCopy(log, parentId, selection)) {
      throwIfAborted(signal)
      const batch = copiesOf(group, begun, log)
      const appendRest = (write: SessionWrite): Promise<unknown> => {
        // Each copy takes one ordinal, so this many were made by a repeat of the call.
        const ahead = (write.session as SessionRow).lastOrdinal - done
        return (ahead > 0 ? copiesOf(group.slice(ahead), begun, log) : batch).append(write)
      }
      if (!(await step(batch.bytes, appendRest))) return false
      done += group.length
    }
    // Otherwise the copy may be half of one history and half of another.
    return (
      !(await wasRewritten(log.db, parentId, begun.origin)) && begun.fromOldRows === (await hasOldRows(log, parentId))
    )
  })
  return (
    whole && step(0, ({ emit }) => emit({ type: 'session.forked', ...bodyOf(defined({ parentId, at })) }), guard.meta)
  )
}

async function findBegun({ commit, sessionId }: SessionWrite, call: string): Promise<Begun | undefined> {
  const unfinished = await commit.rows.find(sessions, (eb) =>
    eb('parentId', '=', sessionId).and('status', '=', 'forking'),
  )
  for (const child of unfinished) {
    const begun = await begunAs(commit, child)
    if (begun.call === call) return begun
  }
  return undefined
}

async function begunAs(commit: Commit, { sessionId: id, origin }: SessionRow): Promise<Begun> {
  const [first] = await take(commit.eventsAfter(sessionStream(id), origin - 1), 1)
  if (first?.type !== 'session.fork_started') throw sessionExists(id)
  return { ...first.header, id, origin }
}

async function beginFork(
  write: SessionWrite,
  id: string,
  at: string | undefined,
  call: string | undefined,
): Promise<Begun> {
  const parent = write.session as SessionRow
  const last = at === undefined ? undefined : await findMessage(write, at)
  const child = await sessionWrite(write.commit, id)
  // What a killed fork left is hidden, and gives way.
  if (child.session && child.session.status !== 'forking') throw sessionExists(id)
  const change = defined<SessionChange>({
    ...(await labelsOf(write.commit.rows, parent)),
    parent: { id: parent.sessionId, relation: 'fork' },
    format: parent.format,
    title: (parent.titleSource && parent.title) ?? undefined,
    titleSource: parent.titleSource ?? undefined,
    cwd: parent.cwd ?? undefined,
    private: parent.private || undefined,
  })
  const plan = defined<ForkPlan>({ upTo: last?.ordinal ?? parent.lastOrdinal, lastState: last?.state, call })
  const { position } = await child.emit({ type: 'session.fork_started', header: plan, ...bodyOf(change) })
  return { ...plan, id, origin: position }
}

function copiesOf(group: Copied[], { upTo, lastState }: ForkPlan, { limits, formats }: RecordRules): Batch {
  const snapshots = group.flatMap((copied) => {
    const { state, hiddenBy } = copied.pointer
    // A compaction whose summary is not copied has not happened in the fork.
    const undone =
      state === 'compacted' &&
      (hiddenBy === null ? lastState === 'compacted' : lastState !== undefined && hiddenBy > upTo)
    const inFork = undone ? { state: 'active', summaryAhead: undefined } : { state }
    return snapshotsOf(copied).map((snapshot) => ({ ...snapshot, ...inFork, copied: true }))
  })
  // The records were within the limits when they came. Their wrapping must not take them over.
  const unlimited = {
    ...limits,
    nesting: Number.POSITIVE_INFINITY,
    recordBytes: Number.POSITIVE_INFINITY,
    writeBytes: Number.POSITIVE_INFINITY,
  }
  return new Batch(snapshots, { format: SNAPSHOT_FORMAT }, { limits: unlimited, formats })
}

/** A refold numbers the messages anew. */
async function hasOldRows(log: LogReader, sessionId: string): Promise<boolean> {
  return awaitsRefold(log.db, await pendingRefold(log, core), sessionStream(sessionId))
}

async function wasRewritten(db: Database, sessionId: string, after: number): Promise<boolean> {
  return (await positionsOf(db, { sessionId, type: REWRITES, after }, 1)).length > 0
}
