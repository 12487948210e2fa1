import type { Usage, UsageGroup } from '../../index.js'
import { journal } from '../api/journal.js'
import { allTokens } from '../wording.js'

const DAY_MS = 86_400_000
export const MOST_DAYS = 120
export const CHARTED_MODELS = 5

export interface UsageOverview {
  total: Usage
  /** The most used first. */
  models: UsageGroup[]
  /** `byModel` has the first few of `models`, in their order. */
  days: { day: string; usage?: Usage; byModel: (Usage | undefined)[] }[]
}

/** The last `dayCount` days, or without it all time, of which the days in use are charted. */
export async function loadUsage(dayCount?: number): Promise<UsageOverview> {
  const calendar = dayCount ? lastDays(dayCount) : undefined
  const since = calendar && `${calendar[0]}T00:00:00Z`
  const [byDay, byModel] = await Promise.all([
    journal.usage({ by: 'day', since }),
    journal.usage({ by: 'model', since }),
  ])
  const models = byModel.groups.toSorted((a, b) => allTokens(b.usage) - allTokens(a.usage))
  const series = await Promise.all(
    models.slice(0, CHARTED_MODELS).map(({ key }) => journal.usage({ by: 'day', since, model: key })),
  )
  const days = (calendar ?? byDay.groups.slice(-MOST_DAYS).map(({ key }) => key)).map((day) => ({
    day,
    usage: usageOn(day, byDay.groups),
    byModel: series.map(({ groups }) => usageOn(day, groups)),
  }))
  return { total: byDay.total, models, days }
}

const usageOn = (day: string, groups: UsageGroup[]): Usage | undefined => groups.find(({ key }) => key === day)?.usage

function lastDays(count: number): string[] {
  const first = Date.now() - (count - 1) * DAY_MS
  return Array.from({ length: count }, (_, index) => new Date(first + index * DAY_MS).toISOString().slice(0, 10))
}
