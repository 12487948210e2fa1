import type { VNode } from 'preact'
import type { Usage, UsageGroup } from '../../index.js'
import { useLoaded } from '../api/use-loaded.js'
import { Figures } from '../controls/figures.js'
import { Empty, Progress } from '../controls/notices.js'
import { Choice } from '../controls/option-controls.js'
import { type Address, linkWith } from '../navigation/address.js'
import { useTitle } from '../navigation/use-title.js'
import { allTokens, compact, exact } from '../wording.js'
import { loadUsage, MOST_DAYS } from './load-usage.js'
import { colourOf, UsageChart } from './usage-chart.js'

const KINDS: [keyof Usage, string][] = [
  ['inputTokens', 'Input'],
  ['outputTokens', 'Output'],
  ['cacheReadTokens', 'Cache read'],
  ['cacheWriteTokens', 'Cache write'],
]

const PERIODS: [string, string][] = [
  ['7', 'Last 7 days'],
  ['', 'Last 30 days'],
  ['90', 'Last 90 days'],
  ['all', 'All time'],
]

export function UsagePage({ address }: { address: Address }): VNode {
  const period = PERIODS.find(([days]) => days === address.options.days)?.[0] || '30'
  const kind = KINDS.find(([name]) => name === address.options.tokens)?.[0]
  const loaded = useLoaded(period, () => loadUsage(period === 'all' ? undefined : Number(period)))
  const overview = loaded.value
  useTitle('Usage')

  return (
    <main class="page">
      <h1>Usage</h1>
      <div class="toolbar">
        <p>Tokens by day (UTC) and model, subagents included.</p>
        <Choice address={address} name="tokens" label="Tokens" choices={[['', 'All tokens'], ...KINDS]} />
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
          <Figures figures={KINDS.map(([name, label]) => [label, compact(overview.total[name])])} />
          <UsageChart overview={overview} measure={kind ? (usage) => usage[kind] : allTokens} />
          {period === 'all' && (
            <p class="remark">The chart leaves out days without usage, and shows the last {MOST_DAYS} at most.</p>
          )}
          <ModelTable models={overview.models} />
        </>
      )}
    </main>
  )
}

function ModelTable({ models }: { models: UsageGroup[] }): VNode {
  return (
    <div class="table">
      <table class="numbers">
        <thead>
          <tr>
            <th>Model</th>
            {KINDS.map(([name, label]) => (
              <th key={name}>{label}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {models.map(({ key, usage }, rank) => (
            <tr key={key}>
              <td>
                <span class={`swatch ${colourOf(rank)}`} />
                {key}
              </td>
              {KINDS.map(([name]) => (
                <td key={name}>{exact(usage[name])}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  )
}
