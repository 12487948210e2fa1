import { lstatSync } from 'node:fs'
import type { Log } from '../log/log.js'
import { readAge } from '../model/age.js'
import { checkOptions, is, WORK_RULES } from '../model/check.js'
import { throwIfAborted } from '../model/journal-error.js'
import type { WorkOptions } from '../model/progress.js'
import { FileHistories } from './file-histories.js'
import { type Family, listFamilies } from './offload/families.js'
import { keepOpen, keepStaying, keepWanted } from './offload/keep.js'
import { proveFamily } from './offload/prove.js'
import { recordOffloads } from './offload/record.js'
import { removeFamilies } from './offload/remove.js'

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
export async function offload(log: Log, options: OffloadOptions & { signal: AbortSignal }): Promise<OffloadReport> {
  checkOptions(options, { olderThan: is.anything, yes: is.boolean, ...WORK_RULES })
  const { yes = false, onProgress, signal } = options
  const cutoff = Date.now() - readAge('olderThan', options.olderThan)
  if (yes) log.checkWritable()

  const { families, shared } = await listFamilies(log, yes)
  const histories = new FileHistories(log.db)
  for (let done = 0; done < families.length; done += FAMILIES_AT_ONCE) {
    throwIfAborted(signal)
    onProgress?.({ done, total: families.length, unit: 'sessions' })
    const group = families.slice(done, done + FAMILIES_AT_ONCE)
    const going = (): Family[] => group.filter(({ obstacle }) => !obstacle)
    await keepWanted(log, going())
    keepStaying(going(), cutoff)
    for (const family of going()) await proveFamily({ log, histories, yes, signal }, family)
    // Proving takes time, in which a chat may have gone back to a session.
    await keepWanted(log, going())
    if (yes) await removeFamilies(going())
    else await keepOpen(going(), ({ path }) => path)
    const removed = group.flatMap(({ files }) => files.filter((file) => file.removed))
    await recordOffloads(
      log,
      removed.flatMap(({ source }) => source ?? []),
    )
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
