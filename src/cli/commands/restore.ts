import { Argument, Option } from 'commander'
import type { RestoreOptions } from '../../index.js'
import { invalidInput } from '../../model/journal-error.js'
import type { Command } from '../command.js'
import { EXIT } from '../exit-code.js'
import { parseInteger, parsePair, parseText } from '../flags/parse-value.js'
import { describeRestore } from '../output/describe-restore.js'
import { reportWarnings } from '../output/report-warnings.js'

export const restore: Command<Omit<RestoreOptions, 'ids' | 'onProgress' | 'signal'>> = {
  name: 'restore',
  summary: "write the agent's files back, as last synced",
  arguments: [new Argument('[id...]', 'the sessions to restore: their ids, or the start of each')],
  options: [
    new Option('--all', 'restore every session'),
    new Option('--missing', 'restore the files that are gone'),
    new Option('--to <folder>', 'write under this folder instead of in place').argParser(parseText),
    new Option('--generation <n>', 'a file as it was before a rewrite, counting from 1').argParser(parseInteger(1)),
    new Option('--source <n>', 'only this file of the session, by the number that a warning gave').argParser(
      parseInteger(1),
    ),
    new Option(
      '--map <old=new>',
      "put a project's sessions where the agent looks under its new path; may be repeated",
    ).argParser(parsePair),
    new Option('--repaired', 'write a copy that the agent can resume, and list each change'),
    new Option('--dry-run', 'say what would be written, and write nothing'),
    new Option('--force', 'replace a file that differs, after journaling it'),
  ],
  examples: [
    ['restore --missing', 'bring back whatever was deleted'],
    ['restore 3f2a', 'one session, with its subagents'],
    ['restore --all --to copy', 'everything, in another folder'],
    ['restore --map /Users/me/app=/home/me/app', 'for a new laptop'],
    ['restore 3f2a --generation 1 --to old', 'as it was before its first rewrite'],
  ],

  async run(invocation, operands, flags) {
    const { output } = invocation
    const ids = operands.length > 0 ? operands : undefined
    if (!ids && !flags.all && !flags.missing && !flags.map)
      throw invalidInput('Name the sessions to restore, or add --all or --missing.')
    if (ids && flags.all) throw invalidInput('Name the sessions to restore or add --all, but not both.')
    const journal = await invocation.openToChange()
    const report = await invocation.work('Restoring', (work) => journal.restore({ ids, ...flags, ...work }))
    const exitCode = reportWarnings(output, report.warnings)

    await output.report(report, () => describeRestore(report, flags))
    return report.conflicts.length > 0 ? EXIT.needsPerson : exitCode
  },
}
