import { type LikeCalls, sumCalls } from '../../../projections/usage-queries.js'
import type { HostReader } from '../../log/event-queries.js'
import { checkOptions, is } from '../../model/check.js'
import { type Cost, USAGE_GROUPINGS, type UsageGrouping } from '../../model/cost.js'
import { ensure } from '../../model/ensure.js'
import { addUsage, NO_USAGE, type Usage } from '../../model/message.js'
import { checkPrices, type Prices } from '../../model/prices.js'
import { FILTER_RULES, type SessionFilters } from '../../model/session-info.js'
import { datesIn, isTimeZone, timeIn } from '../../model/time-zone.js'
import { withSessionIds } from '../list-sessions.js'
import { loadPrices, totalCost } from './costs.js'

export interface UsageOptions extends SessionFilters {
  /** `day` by default. */
  by?: UsageGrouping
  /** Only the calls to this model. */
  model?: string
  /** The zone of days and months, and of a `since` or `until` without an offset. UTC by default. */
  timezone?: string
  /** These come before the list prices. */
  prices?: Prices
}

export interface UsageGroup extends Cost {
  key: string
  usage: Usage
}

export interface UsageReport extends Cost {
  /** Counts each API call once, however many sessions hold a copy. So does `costUsd`. */
  total: Usage
  groups: UsageGroup[]
}

const RULES = { by: is.oneOf(...USAGE_GROUPINGS), model: is.name, timezone: isTimeZone, prices: is.anything }

export async function usageReport(log: HostReader, options: UsageOptions): Promise<UsageReport> {
  checkOptions(options, { ...FILTER_RULES, ...RULES })
  const { by = 'day', includeSubagents = true, timezone, prices: own, ...filters } = options
  if (own !== undefined) checkPrices(own)
  for (const bound of ['since', 'until'] as const)
    if (timezone && filters[bound]) filters[bound] = timeIn(timezone, filters[bound])

  const prices = await loadPrices(own)
  const query = await withSessionIds(log, { ...filters, includeSubagents })
  const owner = by === 'session' || by === 'project' || by === 'agent' ? by : undefined
  const all = await sumCalls(log.db, query, prices.tiers, owner)
  const distinct = by === 'session' ? await sumCalls(log.db, query, prices.tiers) : all

  const keyOf = keysBy(by, timezone ?? 'UTC')
  const grouped = new Map<string, LikeCalls[]>()
  for (const calls of all) ensure(grouped, keyOf(calls), () => []).push(calls)
  const groups = [...grouped]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([key, calls]) => ({ key, usage: totalUsage(calls), ...totalCost(prices, calls) }))
  return { total: totalUsage(distinct), ...totalCost(prices, distinct), groups }
}

function keysBy(by: UsageGrouping, timezone: string): (calls: LikeCalls) => string {
  if (by !== 'day' && by !== 'month') return by === 'model' ? ({ model }) => model : ({ owner }) => owner
  const dateAt = datesIn(timezone)
  return by === 'day' ? ({ at }) => dateAt(at) : ({ at }) => dateAt(at).slice(0, -3)
}

function totalUsage(all: readonly LikeCalls[]): Usage {
  return all.reduce((sum, { usage }) => addUsage(sum, usage), { ...NO_USAGE })
}
