import { openEngine } from '../../engines/open-engine.js'
import { Log } from '../../log/log.js'
import { resolveLimits } from '../../model/limits.js'
import type { Warning } from '../report.js'
import { knownRoots } from '../roots.js'
import { syncPaths } from '../sync-paths.js'
import { type Hint, hintedFiles } from './hinted-files.js'

export interface HintOptions {
  create: boolean
  lockWaitMs?: number
}

/** Journals one session's tails, on a bare log: an agent is waiting, so boot and the search index are left to others. */
export async function syncHinted(target: string, hint: Hint, { create, lockWaitMs }: HintOptions): Promise<Warning[]> {
  const limits = resolveLimits({ lockWaitMs })
  const settings = { readOnly: false, create, limits, lockWaitMs: limits.lockWaitMs }
  const log = await Log.open(await openEngine(target, settings), settings)
  try {
    return await log.task(undefined, async (signal) => {
      const warnings: Warning[] = []
      const sessions = hintedFiles(hint, warnings)
      const roots = [...(await knownRoots(log)), ...sessions.map(({ root }) => ({ path: root }))]
      const paths = sessions.flatMap((session) => session.paths)
      return [...warnings, ...(await syncPaths(log, roots, paths, { signal })).warnings]
    })
  } finally {
    await log.close()
  }
}
