import { Option } from 'commander'
import type { ExportOptions } from '../../index.js'
import type { Command } from '../command.js'
import { EXIT } from '../exit-code.js'
import { ONE_ID } from '../flags/id-arguments.js'

const FORMATS: ExportOptions['format'][] = ['jsonl', 'json', 'markdown', 'html']

export const exporting: Command<ExportOptions> = {
  name: 'export',
  summary: 'print a session as a file to keep or share',
  arguments: [ONE_ID],
  options: [
    new Option('--format <format>', 'what to write').choices(FORMATS).makeOptionMandatory(),
    new Option('--redact', 'mask keys, tokens and passwords'),
  ],
  examples: [
    ['export 3f2a --format html --redact > chat.html', 'one page, to share'],
    ['export 3f2a --format jsonl > chat.jsonl', 'to sync into another journal'],
  ],

  async run(invocation, [id = ''], { format, redact }) {
    const { output } = invocation
    const journal = await invocation.open({ readOnly: true })
    const pieces = (await journal.resolve(id)).export({ format, redact })

    if (output.json && format !== 'json') await output.streamTextDocument({ format }, 'text', pieces)
    else await output.streamFile(pieces)
    return EXIT.done
  },
}
