import { setTimeout as sleep } from 'node:timers/promises'
import { core } from '../../../../projections/core.js'
import { listWatermarks } from '../../../../projections/watermarks.js'
import { lastPosition } from '../../../log/event-queries.js'
import type { Log } from '../../../log/log.js'
import { findMark, markKey } from '../../../log/projection-mark.js'
import type { Projection } from '../../../model/projection.js'
import { counted, type Finding, type Inspection, note, repairable, run, unsafe } from '../finding.js'

/** A projection follows the log a moment later, so one that is behind gets this long to move. */
const PATIENCE_MS = 1000
const POLL_MS = 25

export async function* stalledProjections({ log, signal }: Inspection): AsyncGenerator<Finding> {
  const { db, followers, projector } = log
  const head = await lastPosition(db)
  for (const projection of followers.all) {
    const stands = await standsStill(log, projection, head, signal)
    const failure = followers.failures.get(projection)
    if (failure) yield unsafe('stalled_projection', {}, `${failure.message} Once it is mended: ${run('rebuild')}`)
    else if (stands) {
      const problem = `The projection "${projection.name}" is behind the log.`
      yield repairable('stalled_projection', {}, problem, () => followers.catchUp(projection, signal))
    }
  }

  const own = [core, ...followers.all]
  for (const projection of own) {
    if (!(await findMark(db, 'rebuild', projection))) continue
    const problem = `A rebuild of the projection "${projection.name}" is not finished.`
    yield repairable('unfinished_rebuild', {}, problem, () => projector.rebuild(projection, { signal }))
  }

  for (const { key, position } of await listWatermarks(db, 'projection')) {
    if (position >= head || own.some((projection) => markKey('projection', projection) === key)) continue
    const problem = `"${key}" is ${counted(head - position, 'event')} behind, until the program that defines it opens the journal.`
    yield note('stalled_projection', {}, `${problem} ${run('health')}`)
  }
}

async function standsStill(
  { projector, followers }: Log,
  projection: Projection,
  head: number,
  signal: AbortSignal,
): Promise<boolean> {
  const positionOf = async (): Promise<number> => {
    const mark = await projector.markOf(projection)
    return mark?.detail.version === projection.version ? mark.position : -1
  }
  const first = await positionOf()
  if (first >= head) return false
  for (
    const deadline = performance.now() + PATIENCE_MS;
    performance.now() < deadline && !followers.failures.has(projection);
  ) {
    await sleep(POLL_MS, undefined, { signal })
    if ((await positionOf()) > first) return false
  }
  return true
}
