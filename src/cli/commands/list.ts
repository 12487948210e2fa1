import { win32 } from 'node:path'
import { Argument, Option } from 'commander'
import type { Journal, SearchHit } from '../../index.js'
import { formatCost } from '../../model/cost.js'
import { ensure } from '../../model/ensure.js'
import type { JournalEvent } from '../../model/event.js'
import type { Order, Page } from '../../model/page.js'
import type { SessionInfo } from '../../model/session-info.js'
import { findMatch, parseQuery } from '../../model/text/query.js'
import { noteRoughCosts, noteUnknownAgent } from '../caveats.js'
import type { Command } from '../command.js'
import {
  FILTER_OPTIONS,
  type FilterFlags,
  filtersOf,
  PAGE_OPTIONS,
  type PageFlags,
  parseInteger,
  parseText,
} from '../flags.js'
import { type Column, printList, terminalWidth } from '../output/print-list.js'
import { count, excerpt, time } from '../output/wording.js'
import { shortId } from '../short-id.js'

/** Terminals narrower than these get short ids, and days without their time. */
const WHOLE_IDS_WIDTH = 160
const TIMES_WIDTH = 120

const isNarrowerThan = (width: number): boolean => (terminalWidth() ?? width) < width

const timeOrDay = (iso: string): string => (isNarrowerThan(TIMES_WIDTH) ? time(iso).replace(/ .*/, '') : time(iso))

function idColumn<Row>(heading: string, journal: Journal, idOf: (row: Row) => string): Column<Row> {
  if (!isNarrowerThan(WHOLE_IDS_WIDTH)) return { heading, cell: idOf }
  const known = new Map<string, Promise<string>>()
  return { heading, cell: (row) => ensure(known, idOf(row), () => shortId(journal, idOf(row))) }
}

function sessionColumns(journal: Journal): Column<SessionInfo>[] {
  const isNarrow = isNarrowerThan(TIMES_WIDTH)
  return [
    idColumn('ID', journal, ({ id }) => id),
    { heading: isNarrow ? 'UPDATED' : 'UPDATED (UTC)', cell: ({ updatedAt }) => timeOrDay(updatedAt), optional: 2 },
    { heading: 'AGENT', cell: ({ format }) => format, optional: 5 },
    // Windows' rules split a path from either system.
    { heading: 'PROJECT', cell: ({ cwd }) => excerpt(win32.basename(cwd ?? ''), isNarrow ? 10 : 20), optional: 4 },
    ...(isNarrow ? [] : [MESSAGES_COLUMN]),
    { heading: 'COST', cell: costOf, align: 'right', optional: 3 },
    { heading: 'TITLE', cell: (session) => `${marksOf(session)}${titleOf(session)}`, fills: 16 },
  ]
}

const MESSAGES_COLUMN: Column<SessionInfo> = {
  heading: 'MESSAGES',
  cell: ({ messageCount }) => count(messageCount),
  align: 'right',
  optional: 1,
}

function costOf({ costUsd = 0, unpriced = [] }: SessionInfo): string {
  return costUsd === 0 && unpriced.length === 0 ? '-' : formatCost({ costUsd, unpriced })
}

function titleOf({ title = '', messageCount }: SessionInfo): string {
  return excerpt(title, terminalWidth() ?? 50) || (messageCount === 0 ? '(no messages)' : '(no prompt)')
}

export const list: Command<FilterFlags & PageFlags & { subagents?: boolean }, Page<SessionInfo>> = {
  name: 'list',
  summary: 'list sessions, newest first; by default the active ones',
  details: [
    "It shows each one's agent, project, cost and title. An agent's session without messages has its file's date, and comes last. The JSON has no costs: use `usage --by session --json`.",
    'It fits the terminal, or `$COLUMNS`, by leaving out columns and shortening each id to a start that commands accept. A pipe gets whole ids.',
  ],
  options: [...FILTER_OPTIONS, new Option('--subagents', "include subagents' sessions"), ...PAGE_OPTIONS],
  examples: [
    ['list --cwd .', "this project's sessions"],
    ['list --missing --status kept --subagents', 'all whose files are gone'],
    ['list --subagents --all --json', 'all of them, for a program'],
  ],

  async run(invocation, _operands, flags) {
    const journal = await invocation.open({ readOnly: true })
    await printList(invocation.output, flags, {
      page: (page) =>
        journal.sessions({
          ...filtersOf(flags),
          includeSubagents: flags.subagents,
          costs: !invocation.output.json,
          ...page,
        }),
      columns: sessionColumns(journal),
      empty: 'No sessions match.',
    })
    await noteUnknownAgent(invocation.output, journal, flags)
    await noteRoughCosts(invocation.output, journal)
    if (flags.missing && !flags.status && !invocation.output.json) {
      const { items } = await journal.sessions({
        ...filtersOf(flags),
        status: 'kept',
        includeSubagents: true,
        limit: 1000,
      })
      const listsSubagents = flags.subagents || flags.parent !== undefined
      if (
        items.some(({ status, parent }) => status !== 'active' || (parent?.relation === 'subagent' && !listsSubagents))
      )
        await invocation.output.note(
          'Archived sessions or subagents have lost files too. Add: --status kept --subagents',
        )
    }
  },
}

function marksOf({ status, pinned, sources, parent }: SessionInfo): string {
  const marks = [
    status !== 'active' && status,
    parent?.relation === 'subagent' && 'subagent',
    pinned && 'pinned',
    sources.some((source) => source.missing) && 'missing',
  ].filter(Boolean)
  return marks.length > 0 ? `[${marks.join(', ')}] ` : ''
}

/** How many characters come before the match. */
const LEAD = 16

function hitColumns(journal: Journal, text: string): Column<SearchHit>[] {
  const query = parseQuery(text)
  // A terminal cuts the end off a snippet, and the match must not go with it.
  const fromMatch = (snippet: string): string => {
    const before = [...snippet.slice(0, terminalWidth() ? (findMatch(query, snippet)?.start ?? 0) : 0)]
    return before.length > LEAD ? `…${snippet.slice(before.slice(0, -LEAD).join('').length)}` : snippet
  }
  return [
    idColumn('SESSION', journal, ({ sessionId }) => sessionId),
    { heading: 'TIME (UTC)', cell: ({ timestamp }) => timeOrDay(timestamp), optional: 1 },
    { heading: 'IN', cell: ({ role }) => role ?? 'title', optional: 2 },
    { heading: 'TEXT', cell: ({ snippet }) => excerpt(fromMatch(snippet), terminalWidth() ?? 100), fills: 40 },
  ]
}

export const search: Command<FilterFlags & PageFlags & { session?: string }, Page<SearchHit>> = {
  name: 'search',
  summary: 'find messages and titles, the best hits first',
  details: [
    'It searches active and archived sessions, subagents included. A phrase needs quotes that reach the command. It fits the terminal as [`list`](#list) does.',
    "`--since` and `--until` go by the session's last update. A hit on a title has no `messageId` or `role`. A snippet is about 200 characters of plain text.",
  ],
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
      columns: hitColumns(journal, words.join(' ')),
      empty: 'Nothing was found.',
    })
    await noteUnknownAgent(invocation.output, journal, flags)
  },
}

const EVENT_COLUMNS: Column<JournalEvent>[] = [
  { heading: 'POSITION', cell: ({ position }) => String(position), align: 'right' },
  { heading: 'RECORDED (UTC)', cell: ({ recordedAt }) => time(recordedAt) },
  { heading: 'TYPE', cell: ({ type }) => type },
  { heading: 'SEQUENCE', cell: ({ sequence }) => String(sequence), align: 'right' },
  { heading: 'STREAM', cell: ({ stream }) => stream },
]

export const events: Command<PageFlags & { type?: string; after?: number; order?: Order }, Page<JournalEvent>> = {
  name: 'events',
  summary: 'list the events of the log, oldest first',
  arguments: [new Argument('[id]', "only this session's events: its id, or the start of it")],
  options: [
    new Option('--type <type>', 'only events of this type, such as messages.appended').argParser(parseText),
    new Option('--after <position>', 'only events after this position').argParser(parseInteger(0)),
    new Option('--order <order>', 'oldest or newest first').choices(['asc', 'desc']),
    ...PAGE_OPTIONS,
  ],
  examples: [
    ['events 3f2a', 'the history of one session'],
    ['events --order desc --limit 10', 'the last ten'],
    ['events --after 1200 --all --json', 'the rest of the log, with its data'],
  ],

  async run(invocation, [id], flags) {
    const { type, after, order } = flags
    const journal = await invocation.open({ readOnly: true })
    const sessionId = id === undefined ? undefined : (await journal.resolve(id)).id
    await printList(invocation.output, flags, {
      page: (page) => journal.events({ sessionId, type, after, order, ...page }),
      columns: EVENT_COLUMNS,
      empty: 'No events match.',
    })
  },
}
