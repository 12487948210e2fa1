import { lstatSync } from 'node:fs'
import { dirname } from 'node:path'
import type { Agent, AgentHook, Hint } from '../../agents/agent.js'
import { openEngine } from '../../engines/open-engine.js'
import { Log } from '../../log/log.js'
import { ensure } from '../../model/ensure.js'
import { digestOf } from '../../model/ids.js'
import { resolveLimits } from '../../model/limits.js'
import { orNothing } from '../../model/or-nothing.js'
import type { Formats } from '../../model/reading.js'
import { stampOf } from '../../model/source.js'
import { statsOf } from '../paths.js'
import type { SyncReport, Warning } from '../report.js'
import { realPathOf } from '../scan/walk.js'
import { ingestionOf, ingestPaths } from './ingest.js'

export interface HintOptions {
  agents: readonly Agent[]
  formats: Formats
  create: boolean
  lockWaitMs?: number
}

/** Journals one session's tails, on a bare log: an agent is waiting, so boot and the search index are left to others. */
export async function syncHinted(
  target: string,
  hook: AgentHook,
  hint: Hint,
  options: HintOptions,
): Promise<SyncReport> {
  const { agents, formats, create, lockWaitMs } = options
  const limits = resolveLimits({ lockWaitMs })
  const settings = { readOnly: false, create, formats, limits, lockWaitMs: limits.lockWaitMs }
  const log = await Log.open(await openEngine(target, settings), settings)
  try {
    return await log.task(undefined, async (signal) => {
      const ingestion = ingestionOf(log, agents)
      const warnings: Warning[] = []
      const sessions = hook.filesOf(hint, warnings)
      const roots = [...(await ingestion.known.roots()), ...sessions.map(({ root }) => ({ path: root }))]
      const paths = [
        ...new Set(
          sessions.flatMap(({ root, paths }) => [
            ...paths,
            ...(paths[0] ? ingestion.stores.filesWith(root, paths[0]) : []),
          ]),
        ),
        // A hook resolves its transcript itself. Any other link may lead to a credential, and no sync follows one.
      ].filter(realPathFilter())
      const report = await ingestPaths(ingestion, roots, paths, { signal })
      return { ...report, warnings: [...warnings, ...report.warnings] }
    })
  } finally {
    await log.close()
  }
}

/** Passes the paths that exist and go through no link. A session can have hundreds of files in a few folders, so each folder is resolved once. */
function realPathFilter(): (path: string) => boolean {
  const folders = new Map<string, string | undefined>()
  return (path) => {
    const folder = dirname(path)
    const isInRealFolder = ensure(folders, folder, () => realPathOf(folder)) === folder
    return isInRealFolder && orNothing(() => lstatSync(path).isSymbolicLink()) === false
  }
}

/** Changes whenever one of the files does. */
export function stampOfHinted(hook: AgentHook, hint: Hint): string {
  const stats = hook.filesOf(hint, []).flatMap(({ paths }) => paths.flatMap((path) => statsOf(path) ?? []))
  return digestOf(stats.map(stampOf).join())
}
