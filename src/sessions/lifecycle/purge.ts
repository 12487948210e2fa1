import { existsSync } from 'node:fs'
import { setImmediate as yieldToEventLoop } from 'node:timers/promises'
import { core } from '../../../projections/core.js'
import { descendantsOf, findSession } from '../../../projections/session-queries.js'
import type { SessionRow } from '../../../projections/sessions.js'
import { sinkStream } from '../../../projections/sinks.js'
import { listWatermarks, type Watermark } from '../../../projections/watermarks.js'
import { Mutex } from '../../engines/mutex.js'
import { USER_TABLE_PREFIX } from '../../log/define-projection.js'
import { type HostReader, type LogStorage, positionsOf, RECOVERED, scanEnvelopes } from '../../log/event-queries.js'
import { openEnvelope } from '../../log/event-row.js'
import type { Log } from '../../log/log.js'
import { STAGING_PREFIX } from '../../log/shadow-tables.js'
import { checkOptions } from '../../model/check.js'
import { ensure } from '../../model/ensure.js'
import { ownStream, sessionStream } from '../../model/ids.js'
import { throwIfAborted } from '../../model/journal-error.js'
import { MIB } from '../../model/limits.js'
import { type Database, untyped } from '../../model/projection.js'
import { asideOf, fullPath, isOnThisMachine, isPulled, locationOf } from '../../model/source.js'
import { checkLease } from '../holders.js'
import { forgetText } from '../search/forget-text.js'
import { type SessionDecision, type SessionTarget, submit } from '../session-command.js'
import { sessionWrite, WRITE_RULES, type WriteOptions } from '../session-write.js'
import { appendTombstone, familyOf } from './tombstones.js'
import { requestVacuum, vacuumIfDue } from './vacuum.js'

/**
 * These stay after a purge:
 *
 * - Each event's position, type, time, size and hashes, so that the log still verifies. Whoever holds the journal or a
 *   backup can test guesses against the hashes, and so confirm a short text, such as a four-digit code.
 * - The ids of the session, of its runs and of each slice's first and last record, and a model and token counts that
 *   were passed to `append`.
 * - For an event from a file, its relative path, the synced folder and the host's name. Some agents' paths spell out
 *   the project's folder.
 */
export interface PurgeResult {
  /**
   * Where copies of the content still are. It does not know of exports, or of copies of the journal's file. `backups`
   * also has the remote, and what the journal was recovered from. A tenant's `session.purge()` and `session.erase()`
   * leave it empty, since those paths are the owner's.
   */
  remaining: { files: string[]; forks: string[]; sinks: string[]; backups: string[] }
  /** The content can no longer be read, but its bytes are on disk until a vacuum: that was postponed, or a reader was in its way. */
  pending?: true
}

export async function purge(target: SessionTarget, options: WriteOptions): Promise<PurgeResult> {
  checkOptions(options, WRITE_RULES)
  const { log, sessionId } = target
  await submit(target, options, appendTombstones())
  return log.task(undefined, async (signal) => {
    const done = await finishPurges(log.whole, signal)
    return { remaining: await remainingCopies(log, sessionId), ...(done ? {} : { pending: true }) }
  })
}

/** Appends the tombstones of a session and its family, in one commit. From then on nothing of them is served or stored. */
export function appendTombstones(): SessionDecision<void> {
  return {
    when: ['active', 'archived', 'deleted', 'purged', 'forking'],
    leavesRunsAlone: true,
    describe: () => 'purge',
    repeated: () => undefined,
    async decide(write): Promise<void> {
      const { commit } = write
      const family = await familyOf(commit, write.session as SessionRow)
      for (const { sessionId } of family.slice(1)) await checkLease(commit, sessionId, undefined)
      for (const member of family)
        await appendTombstone(
          member.sessionId === write.sessionId ? write : await sessionWrite(commit, member.sessionId),
        )
    },
  }
}

/** A tenant's database shows no backups. To list them for a tenant, pass the whole journal's as `withBackups`. */
export async function remainingCopies(
  log: HostReader,
  sessionId: string,
  withBackups: Database = log.db,
): Promise<PurgeResult['remaining']> {
  const family = [sessionId, ...(await descendantsOf(log.db, sessionId, 'subagent')).map((row) => row.sessionId)]
  const { files, sinks } = await filesAndSinksOf(log, family)
  const forks: string[] = []
  for (const id of family)
    for (const fork of await descendantsOf(log.db, id, 'fork')) if (fork.status !== 'purged') forks.push(fork.sessionId)
  const tombstone = (await findSession(log.db, sessionId))?.origin ?? 0
  const [from = 0] = await positionsOf(withBackups, { stream: sessionStream(sessionId) }, 1)
  const backups = await backupsWith(withBackups, { from, before: tombstone })
  return { files, forks, sinks, backups }
}

/** The agents' files of these sessions that still exist, and the sinks that were sent some of them. */
export async function filesAndSinksOf(
  log: HostReader,
  sessionIds: Iterable<string>,
): Promise<Record<'files' | 'sinks', string[]>> {
  const files = new Set<string>()
  const sinks = new Set<string>()
  for (const id of sessionIds) {
    for await (const { header, meta } of scanEnvelopes(log.db, { stream: sessionStream(id) })) {
      const location = header && meta ? locationOf({ header: JSON.parse(header), meta: JSON.parse(meta) }) : undefined
      if (!location || isPulled(location.host)) continue
      const isElsewhere = !isOnThisMachine(log, location.host)
      if (isElsewhere || existsSync(fullPath(location))) files.add(fullPath(location))
      if (!isElsewhere && existsSync(asideOf(location))) files.add(asideOf(location))
    }
    // A slice that was cut may have arrived, whether or not that was confirmed.
    for await (const { stream } of scanEnvelopes(log.db, { sessionId: id, type: 'sink.cut' }))
      sinks.add(stream.slice(sinkStream('').length))
  }
  return { files: [...files], sinks: [...sinks] }
}

/**
 * The copies of the log that may hold content which came at one position and was removed at another: the backups that
 * have not reached the removal, and what the journal was recovered from since the content came.
 */
export async function backupsWith(db: Database, { from, before }: { from: number; before: number }): Promise<string[]> {
  const behind = (await listWatermarks(db, ['backup', 'remote'])).filter(({ position }) => position < before)
  const paths = new Set(behind.map(({ path }) => path as string))
  for await (const row of scanEnvelopes(db, { stream: ownStream('journal'), type: RECOVERED, after: from })) {
    for (const path of openEnvelope(row).meta?.inputs ?? []) if (existsSync(path)) paths.add(path)
  }
  return [...paths]
}

const BATCH_EVENTS = 500
const BATCH_BYTES = 8 * MIB

const clearing = new WeakMap<Log, Mutex>()

/** Removes the bytes of every session that has a tombstone. Each step is safe to repeat. Says whether all are gone. */
export async function finishPurges(log: Log, signal: AbortSignal, { isAwaited = true } = {}): Promise<boolean> {
  await ensure(clearing, log, () => new Mutex()).run(() => clearPurged(log, signal))
  return vacuumIfDue(log, { isAwaited })
}

async function clearPurged(log: Log, signal: AbortSignal): Promise<void> {
  const pending = await listWatermarks(log.db, 'purge')
  if (pending.length === 0) return
  const sessionIds = pending.map(({ sessionId }) => sessionId)

  for (const tombstone of pending) {
    await erasePayloads(log, tombstone, signal)
    log.slices.forget(tombstone.sessionId)
  }
  // A projection that is behind, or half rebuilt, still has rows from before the tombstone.
  await log.followers.feedAll(signal)
  await log.followers.resumeRebuilds([core], signal)
  await clearOtherTables(log, sessionIds)
  await forgetText(log, sessionIds, signal)
  await requestVacuum(log, pending)
}

async function erasePayloads(
  { db, engine }: LogStorage,
  { sessionId, position }: Watermark,
  signal: AbortSignal,
): Promise<void> {
  const positions: number[] = []
  let bytes = 0
  const flush = async (): Promise<void> => {
    throwIfAborted(signal)
    const batch = positions.splice(0)
    bytes = 0
    if (batch.length === 0) return
    await engine.write(({ db }) =>
      db
        .updateTable('events')
        .set({ codec: 'erased', payload: Buffer.alloc(0) })
        .where('position', 'in', batch)
        .execute(),
    )
    await yieldToEventLoop()
  }
  // Newest first, so that no event outlasts the one that stores its media.
  for await (const event of scanEnvelopes(db, { sessionId, before: position, order: 'desc' })) {
    if (event.codec === 'erased') continue
    bytes += event.size
    if (positions.push(event.position) >= BATCH_EVENTS || bytes >= BATCH_BYTES) await flush()
  }
  await flush()
}

/** Deletes the sessions' rows that no fold will: a stalled projection's, another program's, and a refold's. */
async function clearOtherTables({ db, engine }: LogStorage, sessionIds: string[]): Promise<void> {
  const isUnfolded = (name: string): boolean =>
    name.startsWith(STAGING_PREFIX) || name.replace(/^next_/, '').startsWith(USER_TABLE_PREFIX)
  if (!(await engine.tableNames(db)).some(isUnfolded)) return
  for (const sessionId of sessionIds) {
    await engine.write(async ({ db }) => {
      for (const name of (await engine.tableNames(db)).filter(isUnfolded))
        await untyped(db).deleteFrom(name).where('sessionId', '=', sessionId).execute()
    })
  }
}
