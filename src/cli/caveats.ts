import { AGENTS } from '../agents/agents.js'
import type { Journal } from '../index.js'
import { type FilterFlags, filtersOf } from './flags.js'
import type { Output } from './output/output.js'

/** An agent's name that is slightly off would pass for an agent that was never used. */
export async function noteUnknownAgent(output: Output, journal: Journal, flags: FilterFlags): Promise<void> {
  const { format } = filtersOf(flags)
  if (format === undefined || output.json) return
  const { items } = await journal.sessions({ format, status: 'all', includeSubagents: true, limit: 1 })
  if (items.length > 0) return
  const names = AGENTS.map(({ name }) => name)
  if (!names.includes(format)) await output.note(`No agent has that name. The agents are: ${names.join(', ')}`)
}

/** Format 1's tables tell neither one-hour cache writes from others nor sums from calls. */
export async function noteRoughCosts(output: Output, journal: Journal): Promise<void> {
  if (journal.awaitsUpgrade && !output.json)
    await output.note('Costs are rough until this journal of version 0.1 is upgraded. Run: session-journal sync')
}
