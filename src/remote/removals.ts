import { cache, listCached } from '../log/cache.js'
import { lastPosition } from '../log/event-queries.js'
import type { Log } from '../log/log.js'
import { pulledOrigin } from '../log/origins.js'
import { hasReplacements } from '../log/replacements.js'
import { messageOf } from '../model/journal-error.js'
import { finishPurges } from '../sessions/lifecycle/purge.js'
import { purgeFamily } from '../sessions/lifecycle/tombstones.js'

/** The position up to which the log has been looked through for what a removal elsewhere could not know of. */
const CHECKED = { sessionId: '', key: 'removals', kind: 'removals', host: null, path: null } as const

/**
 * Carries out the purges and erasures that were pulled, also on what their writers had not seen. Call it between a pull
 * and a push. It is safe to repeat, and gives a message for each mask that could not be made.
 */
export async function finishRemovals(log: Log, signal: AbortSignal): Promise<string[]> {
  const [note] = await listCached<number>(log, { kind: CHECKED.kind })
  const checked = note?.detail ?? 0
  if ((await lastPosition(log.db)) === checked) return []

  await purgeUnseenChildren(log)
  const { carryOutPlans, noteLasting, planErasure } = await import('../erasure/apply-masks.js')
  const damage = await carryOutPlans(log, signal)
  const head = await lastPosition(log.db)
  if (await hasReplacements(log.db)) {
    const { masksOfCopies } = await import('../erasure/mask-copies.js')
    const noting = (error: unknown): undefined => noteLasting(error, damage)
    for (const masks of (await masksOfCopies(log, checked, signal).catch(noting))?.values() ?? [])
      await planErasure(log, masks, signal).catch(noting)
    damage.push(...(await carryOutPlans(log, signal)))
  }
  await finishPurges(log, signal, { isAwaited: false })
  await log.submit({ bytes: 0, decide: async ({ rows }) => rows.put(cache(), { ...CHECKED, detail: head }) })
  return [...new Set(damage.map((error) => `An erasure could not be carried out in full. ${messageOf(error)}`))]
}

/** A purge takes a session's subagents and unfinished forks, and another machine may have had more of them. */
async function purgeUnseenChildren(log: Log): Promise<void> {
  const children = await log.db
    .selectFrom('sessions')
    .innerJoin('sessions as parent', 'parent.sessionId', 'sessions.parentId')
    .innerJoin('events as first', 'first.position', 'sessions.origin')
    .innerJoin('events as tombstone', 'tombstone.position', 'parent.origin')
    .select(['sessions.sessionId', 'sessions.relation', 'first.meta', 'tombstone.meta as tombstoneMeta'])
    .where('sessions.parentId', 'is not', null)
    .where('parent.status', '=', 'purged')
    .where('sessions.status', '<>', 'purged')
    .where((eb) => eb('sessions.relation', '=', 'subagent').or('sessions.status', '=', 'forking'))
    .where((eb) => eb('sessions.tenant', 'is', null).or('sessions.tenant', '=', eb.ref('parent.tenant')))
    // One that a program made after the purge stays, as it does on one machine.
    .where((eb) =>
      eb('first.position', '<', eb.ref('tombstone.position')).or(
        'first.recordedAt',
        '<',
        eb.ref('tombstone.recordedAt'),
      ),
    )
    .orderBy('sessions.origin')
    .execute()
  for (const { sessionId, relation, meta, tombstoneMeta } of children) {
    const [isPulled, isPurgePulled] = [pulledOrigin({ meta }), pulledOrigin({ meta: tombstoneMeta })]
    // The rest of another machine's fork may be on its way.
    if (relation === 'subagent' ? isPulled || isPurgePulled : !isPulled) await purgeFamily(log, sessionId)
  }
}
