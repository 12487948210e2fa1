import { readFileSync } from 'node:fs'
import { Option } from 'commander'
import stripJsonComments from 'strip-json-comments'
import type { UsageGroup, UsageReport } from '../../index.js'
import { formatCost, USAGE_GROUPINGS, type UsageGrouping } from '../../model/cost.js'
import { invalidInput, messageOf } from '../../model/journal-error.js'
import { checkPrices, type Prices } from '../../model/prices.js'
import { textOfFile } from '../../model/text/file-text.js'
import { noteRoughCosts, noteUnknownAgent } from '../caveats.js'
import type { Command } from '../command.js'
import { FILTER_OPTIONS, type FilterFlags, filtersOf, parseText, parseTimeZone } from '../flags.js'
import { type Column, printTable } from '../output/print-list.js'
import { count } from '../output/wording.js'

const AMOUNTS: Column<UsageGroup>[] = [
  { heading: 'INPUT', cell: ({ usage }) => count(usage.inputTokens), align: 'right' },
  { heading: 'OUTPUT', cell: ({ usage }) => count(usage.outputTokens), align: 'right' },
  { heading: 'CACHE READ', cell: ({ usage }) => count(usage.cacheReadTokens), align: 'right' },
  { heading: 'CACHE WRITE', cell: ({ usage }) => count(usage.cacheWriteTokens), align: 'right' },
  { heading: 'COST', cell: formatCost, align: 'right' },
]

export const usage: Command<FilterFlags & { by: UsageGrouping; timezone?: string; prices?: string }, UsageReport> = {
  name: 'usage',
  summary: 'count tokens, and what they cost at list prices',
  details: [
    'Subagents are included. `--timezone` counts for a `--since` or `--until` that has no offset.',
    'Each call has the rates of its own model, time and size, from `@pydantic/genai-prices`. Cached tokens count towards the size, though `INPUT` leaves them out. One-hour cache writes have their own rate where the record counts them. Where an agent records only a sum of calls, that has the rates for short prompts; `usage` that a program passes is priced as one call. Web searches, fast and priority modes, and batch discounts are not priced.',
    "A model is found by its whole name, apart from a release's date or number, `latest`, `preview` or `[1m]`, and never by a similar one. Any other is in `unpriced`, and left out of `costUsd`. A journal of version 0.1 knows of one-hour writes and sums only once a `sync` has upgraded it.",
    'In `--prices`, a name is the whole one that `--by model` shows, in any case, and its rates hold at any size and date. Without `cacheRead` or `cacheWrite`, those tokens cost as much as `input`; without `cacheWrite1h`, as much as other writes. The file may have comments and trailing commas.',
  ],
  options: [
    new Option('--by <grouping>', 'one row for each').choices(USAGE_GROUPINGS).default('day'),
    new Option('--timezone <zone>', 'the zone of days, months, --since and --until (default: UTC)').argParser(
      parseTimeZone,
    ),
    new Option(
      '--prices <file>',
      'your own prices, in US dollars for a million tokens: {"my-model": {"input": 3, "output": 15}}',
    ).argParser(parseText),
    ...FILTER_OPTIONS,
  ],
  examples: [
    ['usage --by month --timezone Europe/Berlin', 'what each month cost'],
    ['usage --by model --project shop', 'what one project used of each model'],
  ],

  async run(invocation, _operands, flags) {
    const { output } = invocation
    const { by, timezone } = flags
    const prices = flags.prices === undefined ? undefined : readPrices(flags.prices)
    const journal = await invocation.open({ readOnly: true })
    const report = await journal.usage({ by, timezone, prices, ...filtersOf(flags) })
    if (output.json) return output.document(report)

    const { groups, total, ...cost } = report
    const zone = by === 'day' || by === 'month' ? ` (${timezone ?? 'UTC'})` : ''
    const keys: Column<UsageGroup> = { heading: by.toUpperCase() + zone, cell: ({ key }) => key }
    await printTable(output, [keys, ...AMOUNTS], [...groups, { key: 'Total', usage: total, ...cost }])
    await output.line()
    await output.line(`US dollars at ${prices ? 'your prices, or else at ' : ''}API list prices. Your bill may differ.`)
    if (cost.unpriced.length > 0)
      await output.line(`Left out, with no price: ${cost.unpriced.join(', ')}. Give theirs with --prices.`)
    await noteUnknownAgent(output, journal, flags)
    await noteRoughCosts(output, journal)
  },
}

function readPrices(path: string): Prices {
  try {
    const prices: unknown = JSON.parse(stripJsonComments(textOfFile(readFileSync(path)), { trailingCommas: true }))
    checkPrices(prices)
    return prices
  } catch (error) {
    const reason = error instanceof SyntaxError ? `It is not JSON: ${error.message}` : messageOf(error)
    throw invalidInput(`Cannot use the prices in ${path}. ${reason}`)
  }
}
