import type { Secret, SecretsReport } from '../../index.js'
import { type Command, EXIT } from '../command.js'
import { FILTER_OPTIONS, type FilterFlags, filtersOf } from '../flags.js'
import { count, plural } from '../output/wording.js'

const SESSIONS_SHOWN = 5

export const secrets: Command<FilterFlags, SecretsReport> = {
  name: 'secrets',
  summary: 'find keys, tokens and passwords in all that is stored',
  details: ['It never prints one whole. By default it reads sessions of every status.'],
  needsPerson: 'it finds any',
  options: FILTER_OPTIONS,
  examples: [
    ['secrets', 'in every session, deleted ones too'],
    ['secrets --since 2026-01-01 --json', 'in those that were updated since then'],
  ],

  async run(invocation, _operands, flags) {
    const { output } = invocation
    const journal = await invocation.open({ readOnly: true })
    const report = await invocation.work('Searching', (work) => journal.secrets({ ...filtersOf(flags), ...work }))
    const { items } = report
    await output.report(report, () => items.flatMap(describeSecret))
    if (items.length === 0) {
      if (!output.json) await output.note('No secret was found.')
      return EXIT.done
    }
    if (!output.json) {
      await output.note(`Found ${plural(items.length, 'secret')}. Rotate each: erasing does not make a key safe again.`)
      await output.note('Then run: session-journal erase <fingerprint> --files --yes')
    }
    return EXIT.needsPerson
  },
}

function describeSecret({ fingerprint, kind, preview, count: times, sessions }: Secret): string[] {
  const more = sessions.length - SESSIONS_SHOWN
  const where = sessions.length > 0 ? `in ${plural(sessions.length, 'session')}` : 'outside any session'
  return [
    `${fingerprint}  ${kind}  ${preview}  ${plural(times, 'time')} ${where}`,
    ...sessions.slice(0, SESSIONS_SHOWN).map((id) => `  ${id}`),
    ...(more > 0 ? [`  and ${count(more)} more, which --json lists`] : []),
  ]
}
