import { Option } from 'commander'
import type { OffloadOptions, OffloadReport } from '../../index.js'
import type { Command } from '../command.js'
import { EXIT } from '../exit-code.js'
import { parseAge } from '../flags/parse-value.js'
import { count, plural } from '../output/wording.js'

export const offload: Command<Pick<OffloadOptions, 'olderThan' | 'yes'>> = {
  name: 'offload',
  summary: "remove an agent's stale files, once the journal has proved to hold every byte",
  options: [
    new Option('--older-than <age>', 'unchanged for this long, such as 30d').argParser(parseAge).makeOptionMandatory(),
    new Option('--yes', 'do it; without this, only say what would be done'),
  ],
  examples: [
    ['offload --older-than 30d', 'see which files would go'],
    ['offload --older-than 30d --yes', 'remove them; restore brings them back'],
  ],

  async run(invocation, _operands, flags) {
    const journal = await (flags.yes ? invocation.openToChange() : invocation.open({ readOnly: true }))
    const report = await invocation.work('Offloading', (work) => journal.offload({ ...flags, ...work }))
    await invocation.output.report(report, () => describeOffload(report, flags.yes))
    return EXIT.done
  },
}

function* describeOffload({ removed, kept, reasons }: OffloadReport, yes = false): Generator<string> {
  for (const path of kept) yield `kept  ${path}: ${reasons[path]}`
  for (const path of removed) yield `${yes ? 'removed' : 'would remove'}  ${path}`
  yield `${yes ? 'Removed' : 'Would remove'} ${plural(removed.length, 'file')}: ${count(kept.length)} kept.`
  if (removed.length === 0) return
  yield yes ? 'To bring a session back, run: session-journal restore <id>' : 'Nothing was changed. Add --yes to do it.'
}
