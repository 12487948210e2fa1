import { findSession, isPurged } from '../../../projections/session-queries.js'
import { type SessionRow, sessions } from '../../../projections/sessions.js'
import { cache, forgetErrors } from '../../log/cache.js'
import type { Commit } from '../../log/commit.js'
import { NO_PAYLOAD } from '../../log/event-row.js'
import type { Log } from '../../log/log.js'
import type { Parent } from '../../model/session-info.js'
import { holders } from '../holders.js'
import { type SessionWrite, sessionWrite } from '../session-write.js'

type Writer = Pick<Log, 'db' | 'submit'>

/** The session first, then its subagents, and the hidden copies that killed forks of them left. */
export async function familyOf({ rows }: Commit, session: SessionRow): Promise<SessionRow[]> {
  const family = new Map([[session.sessionId, session]])
  for (const { sessionId } of family.values()) {
    const children = await rows.find(sessions, (eb) => eb('parentId', '=', sessionId))
    for (const child of children.sort((a, b) => a.origin - b.origin)) {
      // A session can name a parent whose id another tenant takes.
      if (child.tenant !== null && child.tenant !== session.tenant) continue
      if (child.relation === 'subagent' || child.status === 'forking') family.set(child.sessionId, child)
    }
  }
  return [...family.values()]
}

/** `claimed` is the parent of a session that the journal has not met before. */
export async function appendTombstone(
  { commit, session, sessionId, emit }: SessionWrite,
  claimed?: Parent,
): Promise<void> {
  if (session?.status === 'purged') return
  const { parentId: id, relation } = session ?? {}
  const parent = id && relation ? { id, relation } : claimed
  await emit({ type: 'session.purged', header: parent && { parent }, payload: NO_PAYLOAD })
  await forgetSession(commit, sessionId)
}

/** Clears the rows of a purged session that no fold reaches. */
export async function forgetSession({ rows }: Commit, sessionId: string): Promise<void> {
  await rows.clear(holders, sessionId)
  await rows.clear(cache(), sessionId)
  await forgetErrors(rows, sessionId)
}

/** Says whether a sync must leave a session out. A subagent gets its own tombstone, by which its subagents are known. */
export async function refuseIfPurged(log: Writer, claim: { sessionId: string; parent?: Parent }): Promise<boolean> {
  if (!(await isPurged(log.db, claim))) return false
  if (!(await findSession(log.db, claim.sessionId)))
    await log.submit({
      bytes: 0,
      decide: async (commit) => appendTombstone(await sessionWrite(commit, claim.sessionId), claim.parent),
    })
  return true
}

/** Purges the synced subagents that were stored before the journal could know that a session above them was purged. */
export async function purgeOrphans(log: Writer): Promise<void> {
  const orphans = await log.db
    .selectFrom('sessions')
    .innerJoin('sessions as parent', 'parent.sessionId', 'sessions.parentId')
    .select('sessions.sessionId')
    .where('sessions.parentId', 'is not', null)
    .where((eb) => eb.and({ 'sessions.relation': 'subagent', 'parent.status': 'purged' }))
    .where('sessions.status', '<>', 'purged')
    .where((eb) =>
      eb.exists(
        eb
          .selectFrom('watermarks')
          .select('key')
          .whereRef('watermarks.sessionId', '=', 'sessions.sessionId')
          .where('kind', 'in', ['source', 'retired', 'document']),
      ),
    )
    .orderBy('sessions.origin')
    .execute()
  for (const { sessionId } of orphans) await purgeFamily(log, sessionId)
}

/** For a purge that was decided elsewhere, so no lease holds it up. */
export function purgeFamily(log: Writer, sessionId: string): Promise<void> {
  return log.submit({
    bytes: 0,
    async decide(commit): Promise<void> {
      const { session } = await sessionWrite(commit, sessionId)
      for (const member of await familyOf(commit, session as SessionRow))
        await appendTombstone(await sessionWrite(commit, member.sessionId))
    },
  })
}
