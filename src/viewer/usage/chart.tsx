import type { VNode } from 'preact'
import type { UsageGroup } from '../../index.js'
import { useLoaded } from '../api/use-loaded.js'
import { Progress } from '../controls/notices.js'
import { type Measure, ranked, type UsageOverview } from './overview.js'

const CHARTED_MODELS = 5
const MOST_LABELS = 6
/** Sums of money that should be equal differ by less than this. */
const ROUNDING_ERROR = 1e-9

const DATE_NAMES = {
  day: new Intl.DateTimeFormat('en', { month: 'short', day: 'numeric', timeZone: 'UTC' }),
  month: new Intl.DateTimeFormat('en', { month: 'short', timeZone: 'UTC' }),
}

export const colourOf = (rank: number): string => `series-${Math.min(rank, CHARTED_MODELS)}`

/** The models that have most of the measure get a colour each, and the rest share one. */
export function UsageChart({ overview, measure }: { overview: UsageOverview; measure: Measure }): VNode {
  const { unit, calendar, byDate, byDateOf } = overview
  const models = ranked(overview.models, measure)
    .slice(0, CHARTED_MODELS)
    .map(({ key }) => key)
  const series = useLoaded(JSON.stringify(models), () => Promise.all(models.map(byDateOf)))

  function amountOn(date: string, groups: UsageGroup[]): number {
    const group = groups.find(({ key }) => key === date)
    return group ? measure.of(group) : 0
  }

  function bar(date: string, index: number, byModel: UsageGroup[][]): VNode {
    const charted = byModel.map((groups) => amountOn(date, groups))
    const shares = [...charted, charted.reduce((rest, amount) => rest - amount, amountOn(date, byDate))]
    const lines = shares.flatMap((amount, rank) =>
      amount > ROUNDING_ERROR ? `${models[rank] ?? 'other'}: ${measure.exact(amount)}` : [],
    )
    const description = [date, ...lines].join('\n')
    return (
      <div key={date} class="bar" role="img" aria-label={description} title={description}>
        {shares.map((amount, rank) => (
          <div key={rank} class={colourOf(rank)} style={{ height: `${(100 * Math.max(0, amount)) / top}%` }} />
        ))}
        {index % labelEvery === 0 && (
          <span>
            {DATE_NAMES[unit].format(new Date(date))} <small>{date.slice(0, 4)}</small>
          </span>
        )}
      </div>
    )
  }

  const ticks = ticksUpTo(Math.max(...calendar.map((date) => amountOn(date, byDate))), measure.smallestStep)
  const top = ticks[0] ?? 1
  const labelEvery = Math.ceil(calendar.length / MOST_LABELS)
  const byModel = series.value

  return (
    <figure class="chart" aria-label={`${measure.label} by ${unit} and model`}>
      <div class="ticks">
        {ticks.map((tick) => (
          <div key={tick}>
            <span>{measure.compact(tick)}</span>
          </div>
        ))}
      </div>
      <Progress of={series} />
      {byModel && <div class="bars">{calendar.map((date, index) => bar(date, index, byModel))}</div>}
    </figure>
  )
}

/** Round numbers, from the first that is at least `highest` down to 0. */
function ticksUpTo(highest: number, smallestStep = 1): number[] {
  const rough = Math.max(smallestStep, highest / 5)
  const magnitude = 10 ** Math.floor(Math.log10(rough))
  const step = magnitude * ([1, 2, 5].find((factor) => factor * magnitude >= rough) ?? 10)
  const steps = Math.max(1, Math.ceil(highest / step))
  return Array.from({ length: steps + 1 }, (_, index) => (steps - index) * step)
}
