import { type JournalError, toJournalError } from '../../model/journal-error.js'
import type { HookPlace } from './hook-command.js'
import { type HookedAgent, placeOf } from './hooked-agents.js'

export interface HookChange {
  agent: string
  settings: string
  changed: boolean
  error?: string
}

/** One agent's broken settings do not keep the others from their change. */
export async function changeEach(
  agents: HookedAgent[],
  given: string | undefined,
  change: (place: HookPlace, agent: string) => Promise<boolean>,
  onFailure?: (error: JournalError, agent: HookedAgent) => void,
): Promise<HookChange[]> {
  const changes: HookChange[] = []
  for (const agent of agents) {
    const place = await placeOf(agent.hook, given)
    const settings = place.path
    try {
      changes.push({ agent: agent.name, settings, changed: await change(place, agent.name) })
    } catch (thrown) {
      const error = toJournalError(thrown)
      onFailure?.(error, agent)
      changes.push({ agent: agent.name, settings, changed: false, error: error.message })
    }
  }
  return changes
}
