import { posix } from 'node:path'
import type { DocumentWatermark } from '../../../../projections/documents.js'
import { isDeleted } from '../../../../projections/session-queries.js'
import type { SourceWatermark } from '../../../../projections/sources.js'
import { listWatermarks } from '../../../../projections/watermarks.js'
import type { Agent } from '../../../agents/agent.js'
import { ensure } from '../../../model/ensure.js'
import { isPulled, PULLED_PREFIX } from '../../../model/source.js'
import { plainFormOf } from '../../../sources/paths.js'
import { FileHistories } from '../../../sources/stores/files/file-histories.js'
import {
  areOfSeveralMachines,
  describeParting,
  newestDocuments,
  newestFiles,
} from '../../../sources/stores/versions.js'
import { type Finding, guarded, type Inspection, note } from '../finding.js'

/** Sessions that went on differently on several machines. Nothing is lost or at risk, so it is a note. */
export async function* partedSessions(inspection: Inspection, agents: readonly Agent[]): AsyncGenerator<Finding> {
  const { log, signal, pause } = inspection
  const histories = new FileHistories(log.db)

  async function partedAmong(versions: (SourceWatermark | DocumentWatermark)[]): Promise<typeof versions> {
    if (versions[0]?.kind === 'document') {
      const { newest, haveParted } = await newestDocuments(log, versions as DocumentWatermark[])
      return haveParted ? newest : []
    }
    const files = versions as SourceWatermark[]
    const { relocate = {} } = agents.find(({ name }) => name === files[0]?.detail.format) ?? {}
    return newestFiles(log, histories, files, relocate, signal)
  }

  async function* examine(sessionId: string): AsyncGenerator<Finding> {
    const byName = new Map<string, (SourceWatermark | DocumentWatermark)[]>()
    const all = await listWatermarks(log.db, ['source', 'document'], { sessionIds: [sessionId] })
    for (const version of all as (SourceWatermark | DocumentWatermark)[]) {
      const { detail, kind } = version
      if ('mode' in detail && detail.mode === 'bytes' && !detail.text) continue
      ensure(byName, `${kind} ${plainFormOf(posix.basename(detail.path))}`, () => []).push(version)
    }
    for (const versions of byName.values()) {
      const parted = areOfSeveralMachines(versions) ? await partedAmong(versions) : []
      if (!areOfSeveralMachines(parted) || (await isDeleted(log.db, sessionId))) continue
      const path = parted.find(({ host }) => !isPulled(host))?.path ?? undefined
      yield note('source_diverged', { sessionId, path }, describeParting(parted))
    }
  }

  const sessions = await log.db
    .selectFrom('watermarks')
    .select('sessionId')
    .where('kind', 'in', ['source', 'document'])
    .where('sessionId', '<>', '')
    .groupBy('sessionId')
    .having((eb) => eb(eb.fn.count('host').distinct(), '>', 1))
    .having((eb) => eb(eb.fn.count('host').filterWhere('host', 'like', `${PULLED_PREFIX}%`), '>', 0))
    .orderBy('sessionId')
    .execute()
  for (const [index, { sessionId }] of sessions.entries()) {
    yield* guarded({ sessionId }, examine(sessionId))
    await pause(index / sessions.length)
  }
}
