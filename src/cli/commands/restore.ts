import { Argument, Option } from 'commander'
import { AGENTS } from '../../agents/agents.js'
import { expandTilde } from '../../agents/home.js'
import type { OffloadOptions, OffloadReport, RestoreOptions, RestoreReport } from '../../index.js'
import { invalidInput } from '../../model/journal-error.js'
import { commandIn } from '../../model/shell-word.js'
import { DIFFERS } from '../../sources/restore/restoration.js'
import { type Command, EXIT } from '../command.js'
import { parseAge, parseInteger, parsePair, parseText } from '../flags.js'
import { reportWarnings } from '../output/describe-sync.js'
import { count, fileAndLine, plural } from '../output/wording.js'

/** A shell does not expand the `~` of `old=~/new`. */
function parseMove(text: string, earlier?: Record<string, string>): Record<string, string> {
  return Object.fromEntries(
    Object.entries(parsePair(text, earlier)).map((paths) => paths.map((path) => expandTilde(path))),
  )
}

export const restore: Command<Omit<RestoreOptions, 'ids' | 'onProgress' | 'signal'>, RestoreReport> = {
  name: 'restore',
  summary: "write the agent's files back, as last synced",
  details: [
    'Give ids, `--all`, `--missing` or `--map`. Subagents and side files come along, and it says how to resume. Under `--to`, each file keeps its path below the synced folder. Each rewrite of a file adds one to its generation.',
    'Without `--force`, a file that differs is a conflict, and stays. In the JSON, `warnings` has the reason for each conflict, `changes` those of `--repaired`, and `sessions` those that had a file restored.',
    "Continuations come along too, and `--all` leaves out deleted sessions. A file appears whole or not at all, and private. One that is just the start of the journal's version is extended without `--force`. Under `--to`, side folders such as `file-history/` land in that folder too, though the agent wants them beside it.",
    'Files of lines and side files get their original modification times, so an agent\'s "continue" opens the same session as before. One that its agent would delete within a day is dated so that it has about a day left, in its old order and behind every newer file.',
  ],
  needsPerson: 'there is a conflict, or a file cannot be read or recognised',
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
    ).argParser(parseMove),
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

const MOST_RESUME_COMMANDS = 5

/** What a restore did, and what a person can do next. */
function* describeRestore(report: RestoreReport, { dryRun, to }: RestoreOptions): Generator<string> {
  const { restored, unchanged, conflicts } = report
  for (const path of restored) yield `${dryRun ? 'would restore' : 'restored'}  ${path}`
  for (const change of report.changes)
    yield `${dryRun ? 'would change' : 'changed'}  ${fileAndLine(change)}: ${change.message}`
  for (const path of conflicts) yield `conflict  ${path}`
  const others = `${count(unchanged.length)} unchanged, ${plural(conflicts.length, 'conflict')}`
  yield `${dryRun ? 'Would restore' : 'Restored'} ${plural(restored.length, 'file')}: ${others}.`

  if (conflicts.length > report.warnings.filter(({ kind }) => kind === 'collision').length) {
    const isReplaceable = report.warnings.some(({ message }) => message === DIFFERS.conflict)
    const remedy = isReplaceable ? 'Add --force to journal and replace it, or' : 'You can'
    yield `A file in conflict was left as it is. ${remedy} restore --to another folder.`
  }
  if (!dryRun && restored.length > 0) yield* describeResuming(report.sessions, to !== undefined)
}

function* describeResuming(sessions: RestoreReport['sessions'], elsewhere: boolean): Generator<string> {
  const resumable = sessions.flatMap(({ id, format, cwd }) => {
    const command = AGENTS.find(({ name }) => name === format)?.resume?.(id)
    return command ? { command, cwd } : []
  })
  if (resumable.length === 0) return
  yield ''
  yield elsewhere ? "To resume, once the files are in the agent's own folder:" : 'To resume:'
  for (const { command, cwd } of resumable.slice(0, MOST_RESUME_COMMANDS)) {
    yield `  ${commandIn(cwd, command)}`
  }
  if (resumable.length > MOST_RESUME_COMMANDS) {
    yield `  and likewise for ${count(resumable.length - MOST_RESUME_COMMANDS)} more`
  }
}

export const offload: Command<Pick<OffloadOptions, 'olderThan' | 'yes'>, OffloadReport> = {
  name: 'offload',
  summary: "remove an agent's stale files, once the journal has proved to hold every byte",
  details: ['[Some files always stay](../formats.md#offloading), and `reasons` says why for each.'],
  options: [
    new Option('--older-than <age>', 'unchanged for this long, such as 30d').argParser(parseAge).makeOptionMandatory(),
    new Option('--yes', 'do it; without this, only say what would be done'),
  ],
  examples: [
    ['offload --older-than 30d', 'see which files would go'],
    ['offload --older-than 30d --yes', 'remove them; restore brings them back'],
  ],

  async run(invocation, _operands, flags) {
    const journal = await invocation.openToChange({ dryRun: !flags.yes })
    const report = await invocation.work('Offloading', (work) => journal.offload({ ...flags, ...work }))
    await invocation.output.report(report, () => describeOffload(report, flags.yes))
  },
}

function* describeOffload({ removed, kept, reasons }: OffloadReport, yes = false): Generator<string> {
  for (const path of kept) yield `kept  ${path}: ${reasons[path]}`
  for (const path of removed) yield `${yes ? 'removed' : 'would remove'}  ${path}`
  yield `${yes ? 'Removed' : 'Would remove'} ${plural(removed.length, 'file')}: ${count(kept.length)} kept.`
  if (removed.length === 0) return
  yield yes ? 'To bring a session back, run: session-journal restore <id>' : 'Nothing was changed. Add --yes to do it.'
}
