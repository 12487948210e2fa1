import { core } from '../../../../projections/core.js'
import { listWatermarks } from '../../../../projections/watermarks.js'
import type { Projection } from '../../../model/projection.js'
import { differingSessions } from '../compare-rows.js'
import { guarded } from '../failures.js'
import { type Finding, type Inspection, note, repairable, run } from '../finding.js'
import { Replay } from '../replay.js'

const ROUNDS = 5
const MOST_SESSIONS = 1000

export async function* replayedProjections(inspection: Inspection): AsyncGenerator<Finding> {
  const { log, deep } = inspection
  if (deep) for (const projection of [core, ...log.followers.all]) yield* guarded({}, compare(inspection, projection))
}

async function* compare(inspection: Inspection, projection: Projection): AsyncGenerator<Finding> {
  const { log, signal } = inspection
  const subject = `The projection "${projection.name}"`
  const differing = await Replay.use(inspection, projection, (replay) =>
    settledDifferences(inspection, projection, replay),
  )
  if (!differing) {
    const problem = `${subject} was not compared, since it is stalled, or writes or a purge are under way.`
    return yield note('projection_unverified', {}, `${problem} ${run('audit', '--deep')}`)
  }
  const rebuild = (): Promise<void> => log.projector.rebuild(projection, { signal })
  for (const sessionId of differing) {
    const problem = `${subject} differs from a replay of the log, which only a deep repair mends.`
    const finding = repairable('projection_differs', { sessionId: sessionId || undefined }, problem, rebuild)
    yield { ...finding, recommendation: `${problem} ${run('repair', '--deep')}` }
  }
}

/** A write during the comparison looks like a difference, so the sessions that differ are compared until none comes between. */
async function settledDifferences(
  inspection: Inspection,
  projection: Projection,
  replay: Replay,
): Promise<string[] | undefined> {
  const { db, projector } = inspection.log
  let suspects: string[] | undefined
  for (let round = 0; round < ROUNDS; round++) {
    const mark = await projector.markOf(projection)
    if (mark?.detail.version !== projection.version || (await listWatermarks(db, 'purge')).length > 0) return undefined
    await replay.advanceTo(mark.position)
    suspects = (await differingSessions(inspection, [db, replay.db], projection.tables, suspects)).slice(
      0,
      MOST_SESSIONS,
    )
    if (suspects.length === 0 || (await projector.markOf(projection))?.position === mark.position) return suspects
  }
  return undefined
}
