import { Option } from 'commander'
import { invalidInput } from '../../model/journal-error.js'
import { changeSessions } from '../change-sessions.js'
import type { Command } from '../command.js'
import { worstOf } from '../exit-code.js'
import { ID_LIST } from '../flags/id-arguments.js'
import { reportCopies } from '../output/report-copies.js'
import { reportResults } from '../output/report-results.js'

export const purge: Command<{ yes?: boolean }> = {
  name: 'purge',
  summary: 'erase the content of sessions for good, and say where copies remain',
  arguments: [ID_LIST],
  options: [new Option('--yes', 'confirm it: a purge cannot be undone')],
  examples: [['purge 3f2a --yes', 'with its subagents']],

  async run(invocation, ids, { yes }) {
    const { output } = invocation
    if (!yes) throw invalidInput('A purge cannot be undone. Add --yes to confirm it, or use delete, which can be.')
    const results = await changeSessions(invocation, ids, (session) => session.purge())

    // A fork that was named after its parent still stood when the parent's copies were counted.
    const purged = new Set(results.filter(({ done }) => done).map(({ id }) => id))
    for (const { remaining } of results)
      if (remaining) remaining.forks = remaining.forks.filter((id) => !purged.has(id))

    return worstOf(
      await reportResults(output, results, ({ id }) => `purged  ${id}`),
      await reportCopies(output, results),
    )
  },
}
