import { labelsOf } from '../../../projections/lifecycle.js'
import { getSession, type SessionRow } from '../../../projections/sessions.js'
import type { Selection, TranscriptRow } from '../../../projections/transcript.js'
import { SNAPSHOT_FORMAT } from '../../formats/snapshot.js'
import { readPage } from '../../log/event-queries.js'
import type { Log } from '../../log/log.js'
import { bodyOf } from '../../log/payload.js'
import { checkName, checkOptions, is } from '../../model/check.js'
import { newId, sessionStream } from '../../model/ids.js'
import { throwIfAborted } from '../../model/journal-error.js'
import { defined } from '../../model/json.js'
import type { SessionChange } from '../../model/labels.js'
import type { Limits } from '../../model/limits.js'
import { Batch } from '../batch.js'
import { type Resolved, readMessages } from '../read-messages.js'
import {
  checkStanding,
  type SessionTarget,
  type SessionWrite,
  sessionExists,
  sessionWrite,
  submit,
} from '../session-command.js'
import { snapshotsOf } from '../snapshots.js'
import { WRITE_RULES, WriteGuard, type WriteOptions } from '../write-guard.js'
import { findMessage } from './edit-history.js'

const REWRITES = ['session.rewound', 'session.cleared', 'session.compacted']

export interface ForkOptions extends WriteOptions {
  /** A new ULID by default. */
  id?: string
  /** The id of the last message to copy. */
  at?: string
}

/** A fork that has begun: its first event, and how far it copies. */
interface Begun {
  origin: number
  upTo: number
  last?: TranscriptRow
}

/** Copies in bounded commits. The fork is hidden until its last event, and owes nothing to its parent after it. */
export async function fork(parent: SessionTarget, options: ForkOptions): Promise<string> {
  const { log, sessionId: parentId } = parent
  checkOptions(options, { ...WRITE_RULES, id: is.anything, at: is.text })
  const { id = newId(), at } = options
  checkName('A session id', id, log.limits)
  const describe = (): string => JSON.stringify(['fork', options.id, at])
  const guard = new WriteGuard(sessionStream(parentId), options, describe)

  const begin = (): Promise<Begun | string> =>
    submit<Begun | string>(parent, options, {
      when: ['active', 'archived'],
      ignoresOthersLease: true,
      bytes: 0,
      describe,
      repeated: ({ about }) => about as string,
      decide: (write) => beginFork(write, id, at),
    })

  for (;;) {
    const begun = await begin()
    if (typeof begun === 'string') return begun
    const step = (bytes: number, work: (write: SessionWrite) => Promise<unknown>, last = false): Promise<unknown> =>
      log.submit({
        bytes,
        want: () => undefined,
        async decide(commit): Promise<unknown> {
          checkStanding({ sessionId: parentId, session: await getSession(commit.rows, parentId) }, [
            'active',
            'archived',
          ])
          const write = await sessionWrite(commit, id, last ? guard.meta : undefined)
          if (write.session?.origin !== begun.origin) throw sessionExists(id)
          return work(write)
        },
      })

    const whole = await log.task(undefined, async (signal) => {
      const selection: Selection = {
        kinds: ['message', 'context'],
        states: ['active', 'compacted', 'dropped'],
        upTo: begun.upTo,
      }
      for await (const group of readMessages(log.db, parentId, selection)) {
        throwIfAborted(signal)
        const batch = copiesOf(group, begun, log.limits)
        await step(batch.bytes, (write) => batch.append(write))
      }
      return !(await wasRewritten(log, parentId, begun.origin))
    })
    // Otherwise the copy may be half of one history and half of another, and it starts again.
    if (!whole) continue
    await step(0, ({ emit }) => emit({ type: 'session.forked', ...bodyOf(defined({ parentId, at })) }), true)
    return id
  }
}

async function beginFork(write: SessionWrite, id: string, at: string | undefined): Promise<Begun> {
  const parent = write.session as SessionRow
  const last = at === undefined ? undefined : await findMessage(write, at)
  const child = await sessionWrite(write.commit, id)
  // What a killed fork left is hidden, and gives way.
  if (child.session && child.session.status !== 'forking') throw sessionExists(id)
  const change = defined<SessionChange>({
    ...(await labelsOf(write.commit.rows, parent)),
    parent: { id: parent.sessionId, relation: 'fork' },
    format: parent.format,
    title: parent.title ?? undefined,
    titleSource: parent.titleSource ?? undefined,
    cwd: parent.cwd ?? undefined,
    private: parent.private || undefined,
  })
  const { position } = await child.emit({ type: 'session.fork_started', ...bodyOf(change) })
  return { origin: position, upTo: last?.ordinal ?? parent.lastOrdinal, last }
}

function copiesOf(group: Resolved[], { upTo, last }: Begun, limits: Limits): Batch {
  const snapshots = group.flatMap((resolved) => {
    const { state, hiddenBy } = resolved.pointer
    // A compaction whose summary is not copied has not happened in the fork.
    const undone =
      state === 'compacted' && (hiddenBy === null ? last?.state === 'compacted' : last !== undefined && hiddenBy > upTo)
    return snapshotsOf(resolved).map((snapshot) => ({ ...snapshot, state: undone ? 'active' : state, copied: true }))
  })
  // The records were within the limits when they came. Their wrapping must not take them over.
  const unlimited = {
    ...limits,
    nesting: Number.POSITIVE_INFINITY,
    recordBytes: Number.POSITIVE_INFINITY,
    writeBytes: Number.POSITIVE_INFINITY,
  }
  return new Batch(snapshots, { format: SNAPSHOT_FORMAT }, unlimited)
}

async function wasRewritten({ db }: Log, sessionId: string, after: number): Promise<boolean> {
  const pages = await Promise.all(
    REWRITES.map((type) => readPage(db, { stream: sessionStream(sessionId), type, after }, 1)),
  )
  return pages.some((page) => page.length > 0)
}
