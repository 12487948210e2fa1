import { Option } from 'commander'
import type { UsageGroup } from '../../index.js'
import type { Command } from '../command.js'
import { EXIT } from '../exit-code.js'
import { FILTER_OPTIONS, type FilterFlags, filtersOf } from '../flags/filter-flags.js'
import { type Column, printTable } from '../output/print-table.js'
import { count } from '../output/wording.js'

const GROUPINGS = ['day', 'model', 'session'] as const

const TOKEN_COLUMNS: Column<UsageGroup>[] = [
  { heading: 'INPUT', cell: ({ usage }) => count(usage.inputTokens), align: 'right' },
  { heading: 'OUTPUT', cell: ({ usage }) => count(usage.outputTokens), align: 'right' },
  { heading: 'CACHE READ', cell: ({ usage }) => count(usage.cacheReadTokens), align: 'right' },
  { heading: 'CACHE WRITE', cell: ({ usage }) => count(usage.cacheWriteTokens), align: 'right' },
]

export const usage: Command<FilterFlags & { by: (typeof GROUPINGS)[number] }> = {
  name: 'usage',
  summary: 'count tokens, with subagents and each API call once',
  options: [new Option('--by <grouping>', 'one row for each').choices(GROUPINGS).default('day'), ...FILTER_OPTIONS],
  examples: [
    ['usage --since 2026-01-01', 'tokens for each day, in UTC'],
    ['usage --by model --cwd .', 'what this project used of each model'],
  ],

  async run(invocation, _operands, flags) {
    const { output } = invocation
    const journal = await invocation.open({ readOnly: true })
    const report = await journal.usage({ by: flags.by, ...filtersOf(flags) })

    if (output.json) {
      await output.document(report)
    } else {
      const keys: Column<UsageGroup> = { heading: flags.by.toUpperCase(), cell: ({ key }) => key }
      await printTable(output, [keys, ...TOKEN_COLUMNS], [...report.groups, { key: 'Total', usage: report.total }])
    }
    return EXIT.done
  },
}
