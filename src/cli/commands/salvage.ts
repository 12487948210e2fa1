import { Argument, Option } from 'commander'
import type { Command } from '../command.js'
import { parseEach, parseName } from '../flags/parse-value.js'
import { reportRecovery } from '../output/report-recovery.js'
import { NEW_JOURNAL } from './replay.js'

export const salvage: Command<{ to: string; with?: string[] }> = {
  name: 'salvage',
  summary: "rescue a damaged journal, or Hermes' state.db, page by page",
  arguments: [new Argument('<damaged file>', 'it is only read').argParser(parseName)],
  options: [
    NEW_JOURNAL,
    new Option('--with <backup>', 'fill holes from a backup or another copy; may be repeated').argParser(parseEach),
  ],
  examples: [
    ['salvage journal.db --to rescued.db --with /mnt/disk/sessions', 'the file, and its backup for the holes'],
    ['salvage ~/.hermes/state.db --to rescued.db', 'a database that Hermes can no longer open'],
  ],

  async run(invocation, [file], flags) {
    const library = await import('../../index.js')
    const report = await invocation.work('Salvaging', (work) =>
      library.salvage(file as string, { to: flags.to, with: flags.with, ...work }),
    )
    return reportRecovery(invocation.output, report)
  },
}
