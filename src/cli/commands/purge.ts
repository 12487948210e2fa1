import { Option } from 'commander'
import type { Pruned, PruneOptions, PurgeResult, VacuumResult } from '../../index.js'
import { invalidInput } from '../../model/journal-error.js'
import { changeSessions, reportResults, type SessionResults } from '../change-sessions.js'
import { type Command, EXIT, type ExitCode, worstOf } from '../command.js'
import { ID_LIST, parseAge } from '../flags.js'
import type { Invocation } from '../invocation.js'
import { plural, time } from '../output/wording.js'

export const purge: Command<{ yes?: boolean }, SessionResults<PurgeResult>> = {
  name: 'purge',
  summary: 'erase the content of sessions for good, and say where copies remain',
  details: [
    'It takes their subagents too. Each copy that remains is a warning: deal with it and purge again, to check.',
  ],
  needsPerson: "a copy remains, or another program's read keeps the bytes on disk (`pending`)",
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
      await reportCopies(invocation, results),
    )
  },
}

export const prune: Command<Pick<PruneOptions, 'olderThan' | 'purge' | 'yes'>, Pruned[]> = {
  name: 'prune',
  summary: 'delete or purge old sessions, but for pinned and archived ones',
  details: ['It also spares sessions that are in use. Without `--yes` it is a dry run.'],
  needsPerson: '`--purge` leaves a copy, or bytes on disk',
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
    const journal = await invocation.openToChange({ dryRun: !flags.yes })
    const results = await invocation.work('Pruning', (work) => journal.prune({ ...flags, ...work }))
    const exitCode = worstOf(
      await reportResults(output, results, describePruned),
      await reportCopies(invocation, results),
    )

    if (output.json) return exitCode
    if (results.length === 0) await output.note('There is nothing to prune.')
    else if (!flags.yes)
      await output.note(`Nothing was changed. Add --yes to prune ${plural(results.length, 'session')}.`)
    return exitCode
  },
}

export const vacuum: Command<object, VacuumResult> = {
  name: 'vacuum',
  summary: 'remove from the disk the bytes that purges and erasures have left there',
  needsPerson: 'another program is in the way (`pending`)',
  examples: [['vacuum', 'at a quiet hour, beside serve --postpone-vacuum']],

  async run(invocation) {
    const { output } = invocation
    const result = await (await invocation.openToChange()).vacuum()
    await output.report(result, () => (result.pending ? [] : ['No purged or erased bytes wait for a vacuum now.']))
    if (!result.pending) return EXIT.done
    output.warn('A program that is using the journal keeps the bytes on disk. Close it, and vacuum again.')
    return EXIT.needsPerson
  },
}

function describePruned({ id, updatedAt, action, done }: Pruned): string {
  return `${done ? `${action}d` : `would ${action}`}  ${id}  ${time(updatedAt)}`
}

type CopyKind = keyof PurgeResult['remaining']

const NOUNS: Record<CopyKind, string> = { files: 'file', forks: 'fork', sinks: 'sink', backups: 'backup' }

const PENDING =
  'is unreadable, but a program that is reading the journal keeps its bytes on disk. Close it, and purge again.'

export const KEPT_ELSEWHERE =
  "Other machines and their backups keep what was removed until they sync, and their agents' files keep it after that. Run remote sync here, and then on each."

/** Warns of what a purge could not erase, and gives the exit code that this calls for. */
async function reportCopies(
  invocation: Invocation,
  results: ({ id: string } & Partial<PurgeResult>)[],
): Promise<ExitCode> {
  const { output } = invocation
  const warnings = results.flatMap(({ id, remaining, pending }) => [
    ...describeCopies(id, remaining),
    ...(pending ? [`The session ${id} ${PENDING}`] : []),
  ])
  await output.flush()
  for (const warning of warnings) output.warn(warning)
  if (results.some(({ remaining }) => remaining) && (await invocation.hasRemote())) await output.note(KEPT_ELSEWHERE)
  return warnings.length > 0 ? EXIT.needsPerson : EXIT.done
}

export function describeCopies(what: string, remaining: Partial<PurgeResult['remaining']> = {}): string[] {
  return (Object.keys(NOUNS) as CopyKind[]).flatMap((kind) =>
    (remaining[kind] ?? []).map((copy) => `A copy of ${what} remains in the ${NOUNS[kind]} ${copy}`),
  )
}
