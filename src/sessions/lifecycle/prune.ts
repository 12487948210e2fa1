import { statSync } from 'node:fs'
import { descendantsOf, findSession } from '../../../projections/session-queries.js'
import type { SessionRow } from '../../../projections/sessions.js'
import { listWatermarks, type Watermark } from '../../../projections/watermarks.js'
import { listCached, listSources } from '../../log/cache.js'
import type { HostReader, LogStorage } from '../../log/event-queries.js'
import type { Log } from '../../log/log.js'
import { checkOptions, is, readAge, WORK_RULES } from '../../model/check.js'
import { isAbsence, JournalError, throwIfAborted } from '../../model/journal-error.js'
import type { WorkOptions } from '../../model/progress.js'
import { firstFileOf, stampOfDocument } from '../../model/source.js'
import { checkLease } from '../holders.js'
import { scanSessions } from '../list-sessions.js'
import { type SessionDecision, submit } from '../session-command.js'
import type { SessionWrite } from '../session-write.js'
import { changeStatus } from './describe-session.js'
import { appendTombstones, finishPurges, type PurgeResult, remainingCopies } from './purge.js'
import { familyOf } from './tombstones.js'

/**
 * A session is spared if it is pinned, archived or leased, has an open run or a file that changed since the last sync,
 * or has such a subagent. That also holds if it comes about during the prune.
 */
export interface PruneOptions extends WorkOptions {
  /** Such as `90d`, `12h` or `2w`, or milliseconds, since a session's `updatedAt`. */
  olderThan: string | number
  /** Purges instead of deleting, and takes deleted sessions too. */
  purge?: boolean
  /** Without it, nothing is changed. */
  yes?: boolean
}

export interface Pruned extends Partial<PurgeResult> {
  id: string
  updatedAt: string
  action: 'delete' | 'purge'
  /** False in a dry run, and for a session that was in use. */
  done: boolean
  error?: { code: string; message: string }
}

/** A session, then its subagents, as the scan found them. */
type Family = [SessionRow, ...SessionRow[]]

export async function prune(log: Log, options: PruneOptions): Promise<Pruned[]> {
  checkOptions(options, { olderThan: is.anything, purge: is.boolean, yes: is.boolean, ...WORK_RULES })
  const ageMs = readAge('olderThan', options.olderThan)
  const { purge = false, yes, onProgress } = options
  if (yes) log.checkWritable()

  return log.task(options.signal, async (signal) => {
    const old = await findOld(log, (await log.engine.now()) - ageMs, purge)
    const results: Pruned[] = []
    for (const family of old) {
      const [session] = family
      throwIfAborted(signal)
      const outcome = yes ? await remove(log, family, purge) : { done: false }
      results.push({
        id: session.sessionId,
        updatedAt: new Date(session.updatedAt).toISOString(),
        action: purge ? 'purge' : 'delete',
        ...outcome,
      })
      onProgress?.({ done: results.length, total: old.length, unit: 'sessions' })
    }
    if (!yes || !purge) return results
    const pending = (await finishPurges(log, signal)) ? {} : { pending: true }
    for (const result of results)
      if (result.done) Object.assign(result, { remaining: await remainingCopies(log, result.id) }, pending)
    return results
  })
}

/** A subagent goes with its parent, so a parent stays if any of its subagents must. */
async function findOld(log: LogStorage & HostReader, cutOff: number, purge: boolean): Promise<Family[]> {
  const mustStay = (row: SessionRow): boolean =>
    row.status !== 'purged' &&
    (row.pinned || row.status === 'archived' || row.updatedAt > cutOff || row.openRuns.length > 0)
  const old: Family[] = []
  for await (const row of scanSessions(log, {
    status: 'all',
    includeSubagents: true,
    until: new Date(Math.max(cutOff, 0)),
  })) {
    if (row.status !== 'active' && !(purge && row.status === 'deleted')) continue
    if (row.relation === 'subagent' && (await findSession(log.db, row.parentId as string))) continue
    const family: Family = [row, ...(await descendantsOf(log.db, row.sessionId, 'subagent'))]
    if (!family.some(mustStay) && !(await hasUnsyncedSource(log, family))) old.push(family)
  }
  return old
}

async function remove(log: Log, family: Family, purge: boolean): Promise<Pick<Pruned, 'done' | 'error'>> {
  const [{ sessionId }] = family
  const removal: SessionDecision<unknown> = purge ? appendTombstones() : changeStatus('delete')
  try {
    if (await hasUnsyncedSource(log, family)) throw usedMeanwhile(sessionId)
    await submit(
      { log, sessionId },
      {},
      {
        ...removal,
        when: ['active', 'archived', 'deleted', 'purged'],
        leavesRunsAlone: true,
        async decide(write): Promise<unknown> {
          await checkUnused(write, family)
          return removal.decide(write)
        },
      },
    )
    return { done: true }
  } catch (error) {
    if (!(error instanceof JournalError) || !['sequence_conflict', 'lease_held'].includes(error.code)) throw error
    return { done: false, error: { code: error.code, message: error.message } }
  }
}

/** Under the lock. A pin, an archiving and a new message all move a sequence; a run and a lease do not. */
async function checkUnused({ commit, session }: SessionWrite, scanned: Family): Promise<void> {
  const sequences = new Map(scanned.map(({ sessionId, sequence }) => [sessionId, sequence]))
  for (const { sessionId, status, sequence, openRuns } of await familyOf(commit, session as SessionRow)) {
    if (status === 'forking') continue
    if (sequence !== sequences.get(sessionId) || openRuns.length > 0) throw usedMeanwhile(sessionId)
    await checkLease(commit, sessionId, undefined)
  }
}

function usedMeanwhile(sessionId: string): JournalError {
  return new JournalError('sequence_conflict', `The session "${sessionId}" was used after it was found old. It stays.`)
}

/** Whether a file of these sessions has changed since it was synced. Another host's files are not judged. */
async function hasUnsyncedSource(log: LogStorage & HostReader, sessions: readonly SessionRow[]): Promise<boolean> {
  const { db, hostScope: host } = log
  const sessionIds = sessions.filter(({ sourceCount }) => sourceCount > 0).map(({ sessionId }) => sessionId)
  const sources: Watermark<{ stat?: string; absent?: true }>[] = [
    ...(await listSources(log, { here: log, sessionIds })),
    ...(await listWatermarks<{ absent?: true }>(db, 'document', { here: log, sessionIds })),
  ]
  for (const source of sources) {
    if (source.detail.absent) continue
    // A document's stamp is kept once, for all the sessions in it.
    const [document] =
      source.kind === 'document'
        ? await listCached<{ stamp: string }>(log, { kind: 'stamp', host, path: source.path as string })
        : []
    if (differs(source, document?.detail.stamp ?? source.detail.stat)) return true
  }
  return false
}

/** A file that is gone has nothing more to give. One that cannot be looked at may have. */
function differs({ kind, path }: Watermark, synced: string | undefined): boolean {
  try {
    const wal = kind === 'document' ? statSync(`${path}-wal`, { throwIfNoEntry: false }) : undefined
    return stampOfDocument(statSync(path as string), wal) !== firstFileOf(synced)
  } catch (error) {
    return !isAbsence(error)
  }
}
