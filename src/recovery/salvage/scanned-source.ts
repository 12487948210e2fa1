import type { WorkOptions } from '../../model/progress.js'
import type { EventSource } from '../event-source.js'
import type { DamagedCopy } from './damaged-copy.js'
import { keepCommits } from './keep-commits.js'
import { findLogEnd } from './log-end.js'
import { sightEvents } from './sight-events.js'
import { keptEvents, stagedRows, stageEvents, withStage } from './stage.js'

/** Gives `work` the events that a page scan finds, or `undefined` if it finds none. */
export function withScannedSource<T>(
  copy: DamagedCopy,
  options: WorkOptions,
  work: (source: EventSource | undefined) => Promise<T>,
): Promise<T> {
  return withStage(copy.folder, async (stage) => {
    if (!(await stageEvents(stage, sightEvents(copy, options)))) return work(undefined)
    const doubtful = await keepCommits(stage, options.signal)
    const kept = stage.selectFrom('commits').select('end').where('kept', '=', 1)
    const last = await kept.orderBy('start', 'desc').limit(1).executeTakeFirst()

    return work({
      name: copy.name,
      ...(await findLogEnd(copy, last?.end ?? 0, options.signal)),
      warnings: doubtful.map(
        ({ start, end }) =>
          `The WAL of ${copy.name} holds a write to positions ${start} to ${end} that may never have completed. It was left out.`,
      ),
      async purged(): Promise<string[]> {
        const rows = await keptEvents(stage).select('purged').distinct().where('purged', 'is not', null).execute()
        return rows.map(({ purged }) => purged)
      },
      rows: () => stagedRows(stage),
    })
  })
}
