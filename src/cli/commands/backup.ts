import { Argument, Option } from 'commander'
import type { Command } from '../command.js'
import { EXIT } from '../exit-code.js'
import { parseName } from '../flags/parse-value.js'
import { count, plural } from '../output/wording.js'

export const backup: Command<{ follow?: boolean }> = {
  name: 'backup',
  summary: "copy the log's new events to a folder",
  arguments: [new Argument('<dir>', 'the folder of the backup').argParser(parseName)],
  options: [new Option('--follow', 'go on until Ctrl-C, within a second or two of the journal')],
  examples: [
    ['backup /mnt/disk/sessions', 'add what is new since the last run'],
    ['backup /mnt/disk/sessions --follow', 'keep it up to date'],
  ],

  async run(invocation, [folder], { follow }) {
    const { output } = invocation
    const journal = await invocation.openToChange()
    const report = await invocation.work('Backing up', ({ signal, onProgress }) =>
      journal.backup(folder as string, { follow, signal, onProgress: follow ? undefined : onProgress }),
    )

    await output.report(report, () => [
      `Backed up ${plural(report.events, 'new event')}, up to position ${count(report.position)}.`,
    ])
    return EXIT.done
  },
}
