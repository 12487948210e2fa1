import { Argument, Option } from 'commander'
import type { SearchHit } from '../../index.js'
import type { Command } from '../command.js'
import { EXIT } from '../exit-code.js'
import { FILTER_OPTIONS, type FilterFlags, filtersOf } from '../flags/filter-flags.js'
import { PAGE_OPTIONS, type PageFlags } from '../flags/page-flags.js'
import { parseText } from '../flags/parse-value.js'
import { printList } from '../output/print-list.js'
import type { Column } from '../output/print-table.js'
import { excerpt, time } from '../output/wording.js'

const COLUMNS: Column<SearchHit>[] = [
  { heading: 'SESSION', cell: ({ sessionId }) => sessionId },
  { heading: 'TIME (UTC)', cell: ({ timestamp }) => time(timestamp) },
  { heading: 'IN', cell: ({ role }) => role ?? 'title' },
  { heading: 'TEXT', cell: ({ snippet }) => excerpt(snippet, 100) },
]

export const search: Command<FilterFlags & PageFlags & { session?: string }> = {
  name: 'search',
  summary: 'find messages and titles, the best hits first',
  arguments: [new Argument('<text...>', 'the words to find; put -- before one that starts with a dash')],
  options: [
    new Option('--session <id>', 'only in this session: its id, or the start of it').argParser(parseText),
    ...FILTER_OPTIONS,
    ...PAGE_OPTIONS,
  ],
  examples: [
    ['search retry timeout', 'both words, in one message'],
    [`search '"retry timeout"'`, 'one after the other'],
    ['search src/cart.ts --cwd .', "a path, in this project's sessions"],
  ],

  async run(invocation, words, flags) {
    const journal = await invocation.open({ readOnly: true })
    const sessionId = flags.session && (await journal.resolve(flags.session)).id
    await printList(invocation.output, flags, {
      page: (page) => journal.search(words.join(' '), { sessionId, ...filtersOf(flags), ...page }),
      columns: COLUMNS,
      empty: 'Nothing was found.',
    })
    return EXIT.done
  },
}
