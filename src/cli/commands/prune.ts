import { Option } from 'commander'
import type { Pruned, PruneOptions } from '../../index.js'
import type { Command } from '../command.js'
import { worstOf } from '../exit-code.js'
import { parseAge } from '../flags/parse-value.js'
import { reportCopies } from '../output/report-copies.js'
import { reportResults } from '../output/report-results.js'
import { plural, time } from '../output/wording.js'

export const prune: Command<Pick<PruneOptions, 'olderThan' | 'purge' | 'yes'>> = {
  name: 'prune',
  summary: 'delete or purge old sessions, but for pinned and archived ones',
  options: [
    new Option('--older-than <age>', 'last updated this long ago, such as 12h, 90d or 1y')
      .argParser(parseAge)
      .makeOptionMandatory(),
    new Option('--purge', 'erase them for good, and the deleted ones of that age too'),
    new Option('--yes', 'do it; without this, only say what would be done'),
  ],
  examples: [
    ['prune --older-than 90d', 'see which would be deleted'],
    ['prune --older-than 1y --purge --yes', 'erase those of over a year ago'],
  ],

  async run(invocation, _operands, flags) {
    const { output } = invocation
    const journal = await (flags.yes ? invocation.openToChange() : invocation.open({ readOnly: true }))
    const results = await invocation.work('Pruning', (work) => journal.prune({ ...flags, ...work }))
    const exitCode = worstOf(await reportResults(output, results, describePruned), await reportCopies(output, results))

    if (output.json) return exitCode
    if (results.length === 0) await output.note('There is nothing to prune.')
    else if (!flags.yes)
      await output.note(`Nothing was changed. Add --yes to prune ${plural(results.length, 'session')}.`)
    return exitCode
  },
}

function describePruned({ id, updatedAt, action, done }: Pruned): string {
  return `${done ? `${action}d` : `would ${action}`}  ${id}  ${time(updatedAt)}`
}
