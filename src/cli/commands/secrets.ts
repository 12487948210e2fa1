import type { Secret, SecretsReport } from '../../index.js'
import { noteUnknownAgent } from '../caveats.js'
import { type Command, EXIT } from '../command.js'
import { FILTER_OPTIONS, type FilterFlags, filtersOf } from '../flags.js'
import { count, plural } from '../output/wording.js'

const SESSIONS_SHOWN = 5

export const secrets: Command<FilterFlags, SecretsReport> = {
  name: 'secrets',
  summary: 'find keys, tokens and passwords in all that is stored',
  details: [
    'It never prints one whole. By default it reads sessions of every status.',
    'It lists each value once, however it is escaped, and counts it wherever it stands. The `preview` has at most a quarter of it, and the `fingerprint` is the start of its SHA-256. The filters narrow the list, but `erase` always masks a value in all sessions.',
    'The `kind` is an issuer such as `github`, or `jwt`, by the value\'s form; `private-key` for a PEM block, also with numbered lines; `password` for 6 characters or more under a name such as `DB_PASSWORD`, in a URL, or with a digit after "password is"; and `token` for a random-looking value under a name such as `apiKey`, in an `Authorization` header, or with a start such as `sk-`. It leaves out code, placeholders and masks, and never tries a key.',
    'In 167 recorded sessions (10 MB) it listed nothing, where redaction would mask 10 distinct values. In 131 MB of npm and Python packages it listed 21, where redaction would mask 1,170: 16 sample credentials and 5 pieces of code, as a model labelled them. The rules were tuned on those packages, so expect more false findings elsewhere.',
  ],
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
      await noteUnknownAgent(output, journal, flags)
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
