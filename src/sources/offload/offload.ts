import { lstatSync } from 'node:fs'
import type { Agent } from '../../agents/agent.js'
import { readAge } from '../../model/check.js'
import { throwIfAborted } from '../../model/journal-error.js'
import type { WorkOptions } from '../../model/progress.js'
import { NeedFinder } from '../needs.js'
import { FileHistories } from '../stores/files/file-histories.js'
import type { Ingestion } from '../stores/store-kind.js'
import { settleOffloads } from './aside.js'
import { type Family, listFamilies } from './families.js'
import { keepOpen, keepRecentOrUnrestorable, keepWanted, proveFamily } from './keep.js'
import { neededLast } from './needed.js'
import { removeFamilies } from './remove.js'

export interface OffloadOptions extends WorkOptions {
  /** For how long none of a session's files may have changed: milliseconds, or text such as `30d`. */
  olderThan: number | string
  /** Without it, nothing is changed, and `removed` is what would go. */
  yes?: boolean
}

export interface OffloadReport {
  removed: string[]
  kept: string[]
  /** By path, why each file was kept. */
  reasons: Record<string, string>
}

/** Asking the system for its open files is slow, and so is a commit. So many sessions share one of each. */
const FAMILIES_AT_ONCE = 50

/** Clears stale files from the agents' folders, once the journal has proved to hold every byte. */
export async function offload(
  ingestion: Ingestion,
  agents: readonly Agent[],
  options: OffloadOptions & { signal: AbortSignal },
): Promise<OffloadReport> {
  const { log } = ingestion
  const { yes = false, onProgress, signal } = options
  const cutoff = Date.now() - readAge('olderThan', options.olderThan)

  if (yes) await settleOffloads(ingestion, signal)
  const { families, shared, strays } = await listFamilies(ingestion)
  const histories = new FileHistories(log.db)
  let done = 0
  for await (const group of neededLast(new NeedFinder(log, agents), families, strays, FAMILIES_AT_ONCE, signal)) {
    throwIfAborted(signal)
    onProgress?.({ done, total: families.length, unit: 'sessions' })
    done += group.length
    const going = (): Family[] => group.filter(({ obstacle }) => !obstacle)
    await keepWanted(log.db, agents, going())
    keepRecentOrUnrestorable(going(), cutoff)
    for (const family of going()) await proveFamily({ log, histories, yes, signal }, family)
    // Proving takes time, in which a chat may have gone back to a session.
    await keepWanted(log.db, agents, going())
    if (yes) await removeFamilies(ingestion, going(), signal)
    else await keepOpen(going(), ({ path }) => path)
  }
  onProgress?.({ done: families.length, total: families.length, unit: 'sessions' })
  return reportOn(families, shared)
}

function reportOn(families: readonly Family[], shared: Map<string, string>): OffloadReport {
  const removed: string[] = []
  const reasons = new Map([...shared].filter(([path]) => lstatSync(path, { throwIfNoEntry: false })))
  for (const { files, obstacle } of families) {
    for (const file of files) {
      if (!obstacle || file.removed) removed.push(file.path)
      else if ((obstacle.path ?? file.path) === file.path) reasons.set(file.path, obstacle.reason)
      else reasons.set(file.path, `A session's files go together, and ${obstacle.path} stays. ${obstacle.reason}`)
    }
  }
  return { removed: removed.sort(), kept: [...reasons.keys()].sort(), reasons: Object.fromEntries(reasons) }
}
