import { sumUsage, type UsageGroup, type UsageGrouping } from '../../projections/usage.js'
import type { Log } from '../log/log.js'
import { checkOptions, is } from '../model/check.js'
import { FILTER_RULES, type SessionFilters } from '../model/session-info.js'
import { addUsage, NO_USAGE, type Usage } from '../model/usage.js'
import { withSessionIds } from './list-sessions.js'

export interface UsageOptions extends SessionFilters {
  /** `day` by default. Days are in UTC. */
  by?: UsageGrouping
  /** Only the calls to this model. */
  model?: string
}

export interface UsageReport {
  /** Counts each API call once, however many sessions hold a copy. */
  total: Usage
  groups: UsageGroup[]
}

export async function usageReport(log: Log, options: UsageOptions): Promise<UsageReport> {
  checkOptions(options, { ...FILTER_RULES, by: is.oneOf('day', 'model', 'session'), model: is.name })
  const { by = 'day', includeSubagents = true } = options
  const query = await withSessionIds(log, { ...options, includeSubagents })
  const groups = await sumUsage(log.db, by, query)
  const distinct = by === 'session' ? await sumUsage(log.db, 'model', query) : groups
  return { total: distinct.reduce((sum, group) => addUsage(sum, group.usage), { ...NO_USAGE }), groups }
}
