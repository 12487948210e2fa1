import type { Log } from '../log/log.js'
import { JournalError } from '../model/journal-error.js'
import type { WorkOptions } from '../model/progress.js'
import type { Addition } from '../recovery/recover.js'
import { listMachines, openRemote } from './machines.js'
import { pull } from './pull.js'
import { warningsOf } from './sync.js'

/** Takes all that some remotes have into a journal that is being made, and writes nothing there. */
export async function takeRemotes(log: Log, locations: readonly string[], options: WorkOptions): Promise<Addition> {
  const { signal = new AbortController().signal, onProgress } = options
  const addition: Addition = { events: 0, warnings: [] }
  for (const location of locations) {
    const machines = await listMachines(await openRemote(location, signal))
    if (machines.length === 0)
      throw new JournalError('journal_not_found', `${location} holds no machine's backup. Check the place.`)
    const { pulled, warnings } = await pull(log, machines, { signal, onProgress, passesOverMissing: true })
    addition.events += pulled
    addition.warnings.push(...[...warningsOf(machines), ...warnings].map(({ message }) => message))
  }
  return addition
}
