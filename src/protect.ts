import { type Journal, openJournal } from './journal.js'
import { addFlag } from './model/advice.js'
import { check, checkOptions, is, WORK_RULES } from './model/check.js'
import { codeOf, toJournalError } from './model/journal-error.js'
import { journalFlag } from './model/journal-name.js'
import type { WorkOptions } from './model/progress.js'
import type { InstallOptions, ServiceChange } from './service/service.js'
import type { Installed } from './service/setup.js'
import { thisProgram } from './service/this-program.js'
import type { SyncReport } from './sources/report.js'
import { discoverFolders } from './sources/scan/roots.js'

export interface ServiceOptions {
  /** Says what would change, and changes nothing. */
  dryRun?: boolean
}

export interface SetupOptions extends ServiceOptions, WorkOptions {}

export interface SetupReport extends Installed {
  changed: boolean
  /** Those of the agents' folders that exist. */
  folders: string[]
  /** A dry run has none. */
  sync?: SyncReport
}

/**
 * Journals every agent's sessions, and installs the hooks and the service that go on with that. `target` is a journal's
 * path or URL. The package must not be bundled, here and for {@link installService}.
 */
export async function setup(target: string, options: SetupOptions = {}): Promise<SetupReport> {
  checkOptions(options, { dryRun: is.boolean, ...WORK_RULES })
  const { dryRun, ...work } = options
  return withJournal(target, dryRun, async (install, journal) => {
    const { AGENTS } = await import('./agents/agents.js')
    const folders = discoverFolders(AGENTS)
    const sync = dryRun ? undefined : await journal?.sync(undefined, { discover: true, ...work })
    const { hooks, service } = await (await import('./service/setup.js')).installHooksAndService(install)
    const changed = !journal || !!sync?.events || [...hooks, service].some((part) => part.changed)
    return addFlag({ changed, folders, sync, hooks, service }, journalFlag(target))
  })
}

/** Has `watch --discover` run for this journal from login on. A user has one such service. */
export async function installService(target: string, options: ServiceOptions = {}): Promise<ServiceChange> {
  checkOptions(options, { dryRun: is.boolean })
  const service = await import('./service/service.js')
  return withJournal(target, options.dryRun, (install) => service.installService(install))
}

/** Removes the service. The journal and the hooks stay. */
export async function uninstallService(options: ServiceOptions = {}): Promise<ServiceChange> {
  checkOptions(options, { dryRun: is.boolean })
  const service = await import('./service/service.js')
  return service.uninstallService(options).catch((error) => Promise.reject(toJournalError(error)))
}

/** A service that cannot open its journal would fail at every start. A dry run makes no journal, and so may have none. */
async function withJournal<T>(
  target: string,
  dryRun: boolean | undefined,
  work: (install: InstallOptions, journal?: Journal) => Promise<T>,
): Promise<T> {
  check('The journal', target, is.name)
  const program = thisProgram(target, 'A service')
  let journal: Journal | undefined
  try {
    journal = await openJournal(target, { reconcile: false, readOnly: dryRun }).catch((error) =>
      dryRun && codeOf(error) === 'journal_not_found' ? undefined : Promise.reject(error),
    )
    const connections = (await journal?.connections()) ?? { tokens: [] }
    return await work({ program, target, connections, dryRun }, journal)
  } catch (error) {
    throw toJournalError(error)
  } finally {
    await journal?.close()
  }
}
