import { existsSync } from 'node:fs'
import { dirname, resolve } from 'node:path'
import type { Agent, AgentHook } from '../../agents/agent.js'
import type { HookPlace } from './hook-command.js'

export type HookedAgent = Agent & { hook: AgentHook }

/** The agents whose hooks can run our command on this system. */
export function hookedAmong(agents: readonly Agent[]): HookedAgent[] {
  return agents.filter(
    (agent): agent is HookedAgent => !!agent.hook && (process.platform !== 'win32' || !!agent.hook.runsOnWindows),
  )
}

/** An agent makes its folder when it first runs, so this tells whether it is in use here. */
export function hasAgentFolder(hook: AgentHook): boolean {
  return existsSync('files' in hook ? hook.home() : dirname(hook.settings()))
}

/** `settings` names another file than the agent's own. Few runs need a place, so its code is loaded on first use. */
export async function placeOf(hook: AgentHook, settings?: string): Promise<HookPlace> {
  if ('files' in hook) return (await import('./hook-files.js')).hookInFiles(hook)
  return (await import('./hook-settings.js')).hookInSettings(hook, resolve(settings ?? hook.settings()))
}
