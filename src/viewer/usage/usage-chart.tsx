import type { VNode } from 'preact'
import type { Usage } from '../../index.js'
import { compact, exact } from '../wording.js'
import { CHARTED_MODELS, type UsageOverview } from './load-usage.js'

const MOST_LABELS = 6

const dayNames = new Intl.DateTimeFormat('en', { month: 'short', day: 'numeric', timeZone: 'UTC' })

export const colourOf = (rank: number): string => `series-${Math.min(rank, CHARTED_MODELS)}`

export function UsageChart({
  overview,
  measure,
}: {
  overview: UsageOverview
  measure: (usage: Usage) => number
}): VNode {
  const count = (usage: Usage | undefined): number => (usage ? measure(usage) : 0)
  const ticks = ticksUpTo(Math.max(...overview.days.map(({ usage }) => count(usage))))
  const top = ticks[0] ?? 1
  const labelEvery = Math.ceil(overview.days.length / MOST_LABELS)

  return (
    <figure class="chart" aria-label="Tokens by day and model">
      <div class="ticks">
        {ticks.map((tick) => (
          <div key={tick}>
            <span>{compact(tick)}</span>
          </div>
        ))}
      </div>
      <div class="bars">
        {overview.days.map(({ day, usage, byModel }, index) => {
          const charted = byModel.map(count)
          const shares = [...charted, count(usage) - charted.reduce((sum, tokens) => sum + tokens, 0)]
          const nameOf = (rank: number): string => (rank < charted.length ? overview.models[rank]?.key : '') || 'other'
          const lines = shares.flatMap((tokens, rank) => (tokens > 0 ? `${nameOf(rank)}: ${exact(tokens)}` : []))
          const description = [day, ...lines].join('\n')
          return (
            <div key={day} class="bar" role="img" aria-label={description} title={description}>
              {shares.map((tokens, rank) => (
                <div key={rank} class={colourOf(rank)} style={{ height: `${(100 * tokens) / top}%` }} />
              ))}
              {index % labelEvery === 0 && <span>{dayNames.format(new Date(day))}</span>}
            </div>
          )
        })}
      </div>
    </figure>
  )
}

/** Round numbers, from the first that is at least `highest` down to 0. */
function ticksUpTo(highest: number): number[] {
  const rough = Math.max(1, highest / 5)
  const magnitude = 10 ** Math.floor(Math.log10(rough))
  const step = magnitude * ([1, 2, 5].find((factor) => factor * magnitude >= rough) ?? 10)
  const steps = Math.max(1, Math.ceil(highest / step))
  return Array.from({ length: steps + 1 }, (_, index) => (steps - index) * step)
}
