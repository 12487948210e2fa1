import type { UsageGroup } from '../../index.js'
import { journal } from '../api/journal.js'

export const TIME_ZONE: string = new Intl.DateTimeFormat().resolvedOptions().timeZone

/** What the chart draws, and the tables are sorted by. */
export interface Measure {
  key: string
  label: string
  of(group: UsageGroup): number
  exact(amount: number): string
  compact(amount: number): string
  /** Between two lines of the chart. 1 by default. */
  smallestStep?: number
}

export const ranked = (groups: UsageGroup[], measure: Measure): UsageGroup[] =>
  groups.toSorted((a, b) => measure.of(b) - measure.of(a))

export interface UsageOverview {
  total: UsageGroup
  models: UsageGroup[]
  projects: UsageGroup[]
  unit: 'day' | 'month'
  /** The key of each day or month in the period, also of those without usage. */
  calendar: string[]
  byDate: UsageGroup[]
  /** Asks the server once for each model. */
  byDateOf(model: string): Promise<UsageGroup[]>
}

const DAY_MS = 86_400_000
const MOST_DAYS = 120
/** One call with a wild date must not flatten the chart. */
const MOST_MONTHS = 120

/** The last `dayCount` days, or without it all time. */
export async function loadUsage(dayCount?: number): Promise<UsageOverview> {
  const period = { timezone: TIME_ZONE, since: dayCount && startOfDay(1 - dayCount).toISOString() }
  const [byDay, byModel, byProject] = await Promise.all([
    journal.usage({ ...period, by: 'day' }),
    journal.usage({ ...period, by: 'model' }),
    journal.usage({ ...period, by: 'project' }),
  ])
  const first = dayCount ? dayOf(startOfDay(1 - dayCount)) : Date.parse(byDay.groups[0]?.key ?? '')
  const last = dayCount ? dayOf(startOfDay(0)) : Date.parse(byDay.groups.at(-1)?.key ?? '')
  const unit = last - first >= MOST_DAYS * DAY_MS ? 'month' : 'day'
  const byDate = unit === 'day' ? byDay.groups : (await journal.usage({ ...period, by: unit })).groups
  const known = new Map<string, UsageGroup[]>()

  return {
    total: { key: '', usage: byDay.total, costUsd: byDay.costUsd, unpriced: byDay.unpriced },
    models: byModel.groups,
    projects: byProject.groups,
    unit,
    calendar: unit === 'day' ? daysBetween(first, last) : monthsOf(byDate),
    byDate,
    async byDateOf(model: string): Promise<UsageGroup[]> {
      const groups = known.get(model) ?? (await journal.usage({ ...period, by: unit, model })).groups
      known.set(model, groups)
      return groups
    },
  }
}

/** In the reader's time zone, where not every day has 24 hours. */
function startOfDay(daysFromToday: number): Date {
  const now = new Date()
  return new Date(now.getFullYear(), now.getMonth(), now.getDate() + daysFromToday)
}

/** The same date at midnight in UTC, where days can be counted. */
const dayOf = (date: Date): number => Date.UTC(date.getFullYear(), date.getMonth(), date.getDate())

const daysBetween = (first: number, last: number): string[] =>
  Array.from({ length: (last - first) / DAY_MS + 1 }, (_, n) => new Date(first + n * DAY_MS).toISOString().slice(0, 10))

/** From the first to the last, or where those are too far apart, only the months in use. */
function monthsOf(groups: UsageGroup[]): string[] {
  const inUse = groups.map(({ key }) => key)
  const numbers = inUse.map((key) => Number(key.slice(0, 4)) * 12 + Number(key.slice(5)) - 1)
  const first = Math.min(...numbers)
  const length = Math.max(...numbers) - first + 1
  if (length > MOST_MONTHS) return inUse
  return Array.from({ length }, (_, n) =>
    new Date(Date.UTC(Math.floor(first / 12), (first % 12) + n)).toISOString().slice(0, 7),
  )
}
