import { Argument, Option } from 'commander'
import type { JournalEvent } from '../../model/event.js'
import type { Order } from '../../model/page.js'
import type { Command } from '../command.js'
import { EXIT } from '../exit-code.js'
import { PAGE_OPTIONS, type PageFlags } from '../flags/page-flags.js'
import { parseInteger, parseText } from '../flags/parse-value.js'
import { printList } from '../output/print-list.js'
import type { Column } from '../output/print-table.js'
import { time } from '../output/wording.js'

const COLUMNS: Column<JournalEvent>[] = [
  { heading: 'POSITION', cell: ({ position }) => String(position), align: 'right' },
  { heading: 'RECORDED (UTC)', cell: ({ recordedAt }) => time(recordedAt) },
  { heading: 'TYPE', cell: ({ type }) => type },
  { heading: 'SEQUENCE', cell: ({ sequence }) => String(sequence), align: 'right' },
  { heading: 'STREAM', cell: ({ stream }) => stream },
]

export const events: Command<PageFlags & { type?: string; after?: number; order?: Order }> = {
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
      columns: COLUMNS,
      empty: 'No events match.',
    })
    return EXIT.done
  },
}
