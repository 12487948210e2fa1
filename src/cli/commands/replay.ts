import { Argument, Option } from 'commander'
import type { Command } from '../command.js'
import { parseEach, parseName, parseTime } from '../flags/parse-value.js'
import { reportRecovery } from '../output/report-recovery.js'

export const NEW_JOURNAL = new Option('--to <new journal>', 'a file or URL where there is none yet')
  .argParser(parseName)
  .makeOptionMandatory()

const parseUntil = (text: string): number | string => (/^\d+$/.test(text) ? Number(text) : parseTime(text))

export const replay: Command<{ to: string; until?: number | string }> = {
  name: 'replay',
  summary: 'make a new journal from backups or journals',
  arguments: [new Argument('<from...>', 'folders of backups, or journals of either engine').argParser(parseEach)],
  options: [NEW_JOURNAL, new Option('--until <position|time>', 'stop there').argParser(parseUntil)],
  examples: [
    ['replay /mnt/disk/sessions --to journal.db', 'come back from a backup'],
    ['replay journal.db --to before.db --until 2026-03-01T12:00Z', 'see the journal as it was'],
    ['replay journal.db --to postgres://agent@db/app', 'move to PostgreSQL'],
  ],

  async run(invocation, from, { to, until }) {
    const library = await import('../../index.js')
    return reportRecovery(
      invocation.output,
      await invocation.work('Replaying', (work) => library.replay(from, { to, until, ...work })),
    )
  },
}
