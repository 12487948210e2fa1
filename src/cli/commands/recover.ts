import { Argument, Option } from 'commander'
import type { BackupReport, RecoveryReport } from '../../index.js'
import { type Command, EXIT, type ExitCode } from '../command.js'
import { parseEach, parseName, parseTime } from '../flags.js'
import type { Output } from '../output/output.js'
import { count, plural } from '../output/wording.js'

export const backup: Command<{ follow?: boolean; encrypt?: boolean }, BackupReport> = {
  name: 'backup',
  summary: "copy the log's new events to a folder or to S3",
  details: [
    'A backup holds the log, and nothing derived. It refuses the backup of another journal, one that is ahead of the journal, and an event that does not verify. `--follow` looks for new events twice a second. A copy of the folder that is made during a run can lack the newest segment, and a replay says so.',
    'A missing or wrong key, or no login, fails with `invalid_input`. A refused login or clock, a missing bucket and another region fail with `io_error`. It gives up with `journal_unavailable` after six attempts in about 8 s, or two that met 20 s of silence or less than 8 kB/s. After its first run, `--follow` keeps trying.',
    "An encrypted backup's lock is on the machine that writes. `age -d -i key.txt <file>.age` gives a file of a plain backup. Damage costs a whole encrypted segment, about 8 MiB, where a plain one loses only the events that it touches.",
  ],
  arguments: [new Argument('<place>', 'a folder, or s3://bucket/prefix').argParser(parseName)],
  options: [
    new Option('--follow', 'go on until Ctrl-C, within a second or two of the journal'),
    new Option('--encrypt', 'with the key that key create made; on S3 it always is'),
  ],
  examples: [
    ['backup /mnt/disk/sessions', 'add what is new since the last run'],
    ['backup /mnt/disk/sessions --follow', 'keep it up to date'],
    ['backup s3://my-bucket/laptop', 'encrypted, with the login in the AWS_ variables'],
  ],

  async run(invocation, [place], { follow, encrypt }) {
    const { output } = invocation
    const journal = await invocation.openToChange()
    const report = await invocation.work('Backing up', ({ signal, onProgress }) =>
      journal.backup(place as string, { follow, encrypt, signal, onProgress: follow ? undefined : onProgress }),
    )

    await output.report(report, () => [
      `Backed up ${plural(report.events, 'new event')}, up to position ${count(report.position)}.`,
    ])
  },
}

const NEW_JOURNAL = new Option('--to <new journal>', 'a file or URL where there is none yet')
  .argParser(parseName)
  .makeOptionMandatory()

const parseUntil = (text: string): number | string => (/^\d+$/.test(text) ? Number(text) : parseTime(text))

export const replay: Command<{ to: string; until?: number | string }, RecoveryReport> = {
  name: 'replay',
  summary: 'make a new journal from backups or journals',
  details: [
    'It also reads a remote.',
    "It downloads a bucket's backup twice, first to find what was purged or erased. Of a damaged encrypted backup it names the lost positions, but not a session of which only the end is lost.",
  ],
  needsPerson: 'something is lost',
  arguments: [
    new Argument('<from...>', 'backups, in folders or on S3, or journals of either engine').argParser(parseEach),
  ],
  options: [NEW_JOURNAL, new Option('--until <position|time>', 'stop there').argParser(parseUntil)],
  examples: [
    ['replay /mnt/disk/sessions --to journal.db', 'come back from a backup'],
    ['replay journal.db --to before.db --until 2026-03-01T12:00Z', 'see the journal as it was'],
    ['replay journal.db --to postgres://agent@db/app', 'move to PostgreSQL'],
  ],

  async run(invocation, from, { to, until }) {
    const library = await import('../../index.js')
    return reportRecovery(
      invocation.output,
      await invocation.work('Replaying', (work) => library.replay(from, { to, until, ...work })),
    )
  },
}

export const salvage: Command<{ to: string; with?: string[] }, RecoveryReport> = {
  name: 'salvage',
  summary: "rescue a damaged journal, or Hermes' state.db, page by page",
  needsPerson: 'something is lost',
  arguments: [new Argument('<damaged file>', 'it is only read').argParser(parseName)],
  options: [
    NEW_JOURNAL,
    new Option('--with <backup>', 'fill holes from a backup or another copy; may be repeated').argParser(parseEach),
  ],
  examples: [
    ['salvage journal.db --to rescued.db --with /mnt/disk/sessions', 'the file, and its backup for the holes'],
    ['salvage ~/.hermes/state.db --to rescued.db', 'a database that Hermes can no longer open'],
  ],

  async run(invocation, [file], flags) {
    const library = await import('../../index.js')
    const report = await invocation.work('Salvaging', (work) =>
      library.salvage(file as string, { to: flags.to, with: flags.with, ...work }),
    )
    return reportRecovery(invocation.output, report)
  },
}

const RANGES_SHOWN = 20

async function reportRecovery(output: Output<RecoveryReport>, report: RecoveryReport): Promise<ExitCode> {
  const { lost, tailUnknown, warnings } = report
  for (const warning of warnings) output.warn(warning)
  await output.report(report, describeRecovery)
  // An agent's rows have no positions, so there only the warnings tell of a loss.
  return lost.length > 0 || (tailUnknown && warnings.length > 0) ? EXIT.needsPerson : EXIT.done
}

function* describeRecovery({ events, sessions, lost, tailUnknown }: RecoveryReport): Generator<string> {
  yield `Recovered ${plural(events, 'event')} and ${plural(sessions, 'session')}.`
  for (const { from, to, sessions } of lost.slice(0, RANGES_SHOWN)) {
    const positions = from === to ? `position ${count(from)}` : `positions ${count(from)} to ${count(to)}`
    yield `Lost: ${positions}${sessions.length > 0 ? `, of ${sessions.join(', ')}` : ''}`
  }
  if (lost.length > RANGES_SHOWN)
    yield `Lost: ${plural(lost.length - RANGES_SHOWN, 'more range')}. An audit of the new journal lists them all.`
  if (tailUnknown) yield 'It cannot be known whether there were later events.'
  else if (lost.length === 0) yield 'Nothing that the inputs know of is lost.'
}
