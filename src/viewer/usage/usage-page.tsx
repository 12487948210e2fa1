import type { ComponentChildren, VNode } from 'preact'
import type { Usage, UsageGroup } from '../../index.js'
import { formatCost } from '../../model/cost.js'
import { useLoaded } from '../api/use-loaded.js'
import { type Definition, Definitions } from '../controls/display.js'
import { Empty, Progress } from '../controls/notices.js'
import { Choice } from '../controls/option-controls.js'
import { type Address, linkWith, useTitle } from '../navigation/address.js'
import { allTokens, compact, exact } from '../wording.js'
import { colourOf, UsageChart } from './chart.js'
import { loadUsage, type Measure, ranked, TIME_ZONE } from './overview.js'

const KINDS: [keyof Usage, string][] = [
  ['inputTokens', 'Input'],
  ['outputTokens', 'Output'],
  ['cacheReadTokens', 'Cache read'],
  ['cacheWriteTokens', 'Cache write'],
]

const TOKENS: Measure = { key: '', label: 'All tokens', of: ({ usage }) => allTokens(usage), exact, compact }

const dollars = new Intl.NumberFormat('en', { style: 'currency', currency: 'USD', notation: 'compact' })

const MEASURES: Measure[] = [
  TOKENS,
  {
    key: 'cost',
    label: 'Cost',
    of: ({ costUsd }) => costUsd,
    exact: (costUsd) => formatCost({ costUsd, unpriced: [] }),
    compact: dollars.format,
    smallestStep: 0.01,
  },
  ...KINDS.map(([key, label]): Measure => ({ ...TOKENS, key, label, of: ({ usage }) => usage[key] })),
]

const PERIODS: [string, string][] = [
  ['7', 'Last 7 days'],
  ['', 'Last 30 days'],
  ['90', 'Last 90 days'],
  ['all', 'All time'],
]

export function UsagePage({ address }: { address: Address }): VNode {
  const period = PERIODS.find(([days]) => days === address.options.days)?.[0] || '30'
  const measure = MEASURES.find(({ key }) => key === address.options.tokens) ?? TOKENS
  const loaded = useLoaded(period, () => loadUsage(period === 'all' ? undefined : Number(period)))
  const overview = loaded.value
  useTitle('Usage')

  return (
    <main class="page">
      <h1>Usage</h1>
      <div class="toolbar">
        <p>Subagents included. Dates are in {TIME_ZONE}.</p>
        <Choice
          address={address}
          name="tokens"
          label="Measure"
          choices={MEASURES.map(({ key, label }) => [key, label])}
        />
        <Choice address={address} name="days" label="Period" choices={PERIODS} />
      </div>
      <Progress of={loaded} />
      {overview?.models.length === 0 && (
        <Empty title="No usage in this period">
          {period !== 'all' && <a href={linkWith(address, { days: 'all' })}>Show all time</a>}
        </Empty>
      )}
      {overview && overview.models.length > 0 && (
        <>
          <Definitions class="figures totals" items={figuresOf(overview.total)} />
          <p class="remark">
            Costs are list prices in US dollars, not your bill.
            {overview.total.unpriced.length > 0 &&
              ` Left out, with no known price: ${overview.total.unpriced.join(', ')}.`}
          </p>
          <UsageChart key={period} overview={overview} measure={measure} />
          <UsageTable
            heading="Model"
            groups={ranked(overview.models, measure)}
            mark={(rank) => <span class={`swatch ${colourOf(rank)}`} />}
          />
          <UsageTable heading="Project" groups={ranked(overview.projects, measure)} />
        </>
      )}
    </main>
  )
}

const figuresOf = (group: UsageGroup): Definition[] => [
  ['Cost', formatCost(group)],
  ['All tokens', exact(allTokens(group.usage))],
  ...KINDS.map(([name, label]): Definition => [label, exact(group.usage[name])]),
]

interface UsageTableProps {
  heading: string
  groups: UsageGroup[]
  mark?: (rank: number) => ComponentChildren
}

function UsageTable({ heading, groups, mark }: UsageTableProps): VNode {
  return (
    <div class="table">
      <table class="numbers" aria-label={`Usage by ${heading.toLowerCase()}`}>
        <thead>
          <tr>
            {[heading, 'Cost', 'All tokens', ...KINDS.map(([, label]) => label)].map((label) => (
              <th key={label}>{label}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {groups.map((group, rank) => (
            <tr key={group.key}>
              <td>
                {mark?.(rank)}
                {group.key}
              </td>
              {figuresOf(group).map(([, figure], column) => (
                <td key={column}>{figure}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  )
}
