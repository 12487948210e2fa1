import { AGENTS } from '../agents/agents.js'
import { toJournalError } from '../model/journal-error.js'
import { changeEach, type HookChange } from '../sources/hook/change-hooks.js'
import { commandOf, type HookPlace, MARK } from '../sources/hook/hook-command.js'
import { hasAgentFolder, hookedAmong } from '../sources/hook/hooked-agents.js'
import { type InstallOptions, installService, type ServiceChange, thisSystem } from './service.js'
import { NO_MANAGER } from './systems/system.js'

export interface Installed {
  hooks: HookChange[]
  service: ServiceChange & { error?: string; recommendation?: string }
}

/** A part that fails has an `error`, and does not keep the others from their change. */
export async function installHooksAndService(options: InstallOptions): Promise<Installed> {
  const { program, dryRun } = options
  const agents = hookedAmong(AGENTS).filter(({ hook }) => hasAgentFolder(hook))
  const hooks = await changeEach(agents, undefined, (place, name) =>
    dryRun ? lacks(place, commandOf(program, name)) : place.install(commandOf(program, name)),
  )
  try {
    const service = await installService({ ...options, onlyIfManaged: true })
    return { hooks, service: service.managed ? service : { ...service, recommendation: NO_MANAGER } }
  } catch (thrown) {
    const error = toJournalError(thrown).message
    return { hooks, service: { path: thisSystem().path(), changed: false, managed: true, error } }
  }
}

async function lacks(place: HookPlace, command: string): Promise<boolean> {
  if (!place.isMarked()) return true
  const { commands, gap } = await place.inspect(async () => true)
  const isCurrent = (found: string): boolean => found.startsWith(`${command} #`) && found.endsWith(MARK)
  return commands.length === 0 || gap !== undefined || !commands.every(isCurrent)
}
