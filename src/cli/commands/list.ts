import { win32 } from 'node:path'
import { Option } from 'commander'
import type { SessionInfo } from '../../model/session-info.js'
import type { Command } from '../command.js'
import { EXIT } from '../exit-code.js'
import { FILTER_OPTIONS, type FilterFlags, filtersOf } from '../flags/filter-flags.js'
import { PAGE_OPTIONS, type PageFlags } from '../flags/page-flags.js'
import { printList } from '../output/print-list.js'
import type { Column } from '../output/print-table.js'
import { count, excerpt, time } from '../output/wording.js'

const COLUMNS: Column<SessionInfo>[] = [
  { heading: 'ID', cell: ({ id }) => id },
  { heading: 'UPDATED (UTC)', cell: ({ updatedAt }) => time(updatedAt) },
  { heading: 'MESSAGES', cell: ({ messageCount }) => count(messageCount), align: 'right' },
  // Windows' rules split a path from either system.
  { heading: 'PROJECT', cell: ({ cwd }) => excerpt(win32.basename(cwd ?? ''), 20) },
  { heading: 'TITLE', cell: (session) => `${marksOf(session)}${excerpt(session.title ?? '', 50)}` },
]

export const list: Command<FilterFlags & PageFlags & { subagents?: boolean }> = {
  name: 'list',
  summary: 'list sessions, newest first; by default the active ones',
  options: [...FILTER_OPTIONS, new Option('--subagents', "include subagents' sessions"), ...PAGE_OPTIONS],
  examples: [
    ['list --cwd .', "this project's sessions"],
    ['list --missing', 'those whose files are gone'],
    ['list --subagents --all --json', 'all of them, for a program'],
  ],

  async run(invocation, _operands, flags) {
    const journal = await invocation.open({ readOnly: true })
    await printList(invocation.output, flags, {
      page: (page) => journal.sessions({ ...filtersOf(flags), includeSubagents: flags.subagents, ...page }),
      columns: COLUMNS,
      empty: 'No sessions match.',
    })
    return EXIT.done
  },
}

function marksOf({ status, pinned, sources }: SessionInfo): string {
  const marks = [
    status !== 'active' && status,
    pinned && 'pinned',
    sources.some((source) => source.missing) && 'missing',
  ].filter(Boolean)
  return marks.length > 0 ? `[${marks.join(', ')}] ` : ''
}
