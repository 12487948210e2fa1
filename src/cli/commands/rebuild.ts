import { Argument } from 'commander'
import type { Command } from '../command.js'
import { EXIT } from '../exit-code.js'
import { plural } from '../output/wording.js'

export const rebuild: Command = {
  name: 'rebuild',
  summary: 'drop projections and make them again from the log',
  arguments: [new Argument('[projection...]', 'the projections to rebuild (default: all)')],
  examples: [
    ['rebuild', 'every projection'],
    ['rebuild usage', 'only the token counts'],
  ],

  async run(invocation, names) {
    const { output } = invocation
    const projections = names.length > 0 ? names : undefined
    const journal = await invocation.openToChange()
    const report = await invocation.work('Rebuilding', (work) => journal.rebuild({ projections, ...work }))

    await output.report(report, () => [
      `Rebuilt ${report.projections.join(', ')} from ${plural(report.events, 'event')}.`,
    ])
    return EXIT.done
  },
}
