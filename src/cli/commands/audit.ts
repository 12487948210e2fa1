import { Argument, Option } from 'commander'
import type { AuditItem, AuditOptions, AuditReport, Health, RebuildReport, RepairReport } from '../../index.js'
import { type Command, EXIT, type ExitCode } from '../command.js'
import { parseText } from '../flags.js'
import { bytes, count, describeFacts, type Fact, fileAndLine, plural, time } from '../output/wording.js'

export const health: Command<object, Health> = {
  name: 'health',
  summary: 'report active runs, what is behind the log, and storage',
  details: ['It covers the runs of every process, and exits with 0 whatever it finds.'],
  examples: [
    ['health', 'see how the journal is doing'],
    ["health --json | jq -e '.activeRuns == 0'", 'succeed only when it is idle'],
  ],

  async run(invocation) {
    const { output } = invocation
    const journal = await invocation.open({ readOnly: true })
    const report = await journal.health()

    if (output.json) await output.document(report)
    else await output.styled(describeFacts(factsOf(report), output.colors))
  },
}

function factsOf(health: Health): Fact[] {
  const { status, position, activeRuns, runs, lastRunFinishedAt, watermarks, storage, backups, outbox } = health
  const { projections, sources, pendingPurges, vacuumPendingSince } = watermarks
  return [
    ['status', status],
    ['journal', `${storage.location} (${storage.engine}, ${bytes(storage.bytes)})`],
    ['events', count(position)],
    ['runs', `${count(activeRuns)} active`],
    ...runs.map(({ id, sessionId, startedAt }): Fact => ['run', `${id} in ${sessionId}, since ${time(startedAt)} UTC`]),
    ['last run', lastRunFinishedAt ? `ended ${time(lastRunFinishedAt)} UTC` : undefined],
    ['sources', `${count(sources.known)} known, ${count(sources.behind)} behind, ${count(sources.missing)} missing`],
    ...projections.map(
      ({ name, lag }): Fact => ['projection', `${name}, ${lag > 0 ? `${plural(lag, 'event')} behind` : 'up to date'}`],
    ),
    ...backups.map(
      ({ path, lag, ageSeconds }): Fact => [
        'backup',
        `${path}, ${plural(lag, 'event')} behind, last run ${plural(Math.round(ageSeconds / 60), 'minute')} ago`,
      ],
    ),
    ...outbox.map(
      (sink): Fact => [
        'sink',
        `${sink.name}, ${sink.status}, ${plural(sink.waiting.sessions, 'session')} waiting, ${count(sink.refused.length)} refused`,
      ],
    ),
    ['purges', pendingPurges > 0 ? `${count(pendingPurges)} unfinished` : undefined],
    ['vacuum', vacuumPendingSince && `pending since ${time(vacuumPendingSince)} UTC`],
  ]
}

type Flags = Pick<AuditOptions, 'deep' | 'backup'>

const OPTIONS = [
  new Option('--deep', 'also verify every hash, source and projection'),
  new Option('--backup <place>', 'also verify the backup in this folder or s3://bucket/prefix').argParser(parseText),
]

export const audit: Command<Flags, AuditReport> = {
  name: 'audit',
  summary: "look for damage in the journal and the agents' files, and change nothing",
  details: [
    'The status is `needs_manual_review` if [a finding](library.md#auditkinds) is unsafe to repair, else `warn` if one is repairable, else `ok`. `summary.ok` counts the sessions with nothing but notes, and its other fields count findings.',
    "`--deep` replays each projection into a private temporary file, which needs about that projection's room on disk.",
  ],
  needsPerson: 'the status is not `ok`',
  options: OPTIONS,
  examples: [
    ['audit', 'see what is wrong, and what to run'],
    ['audit --deep', 'read every byte'],
  ],

  async run(invocation, _operands, flags) {
    const journal = await invocation.open({ readOnly: true })
    const report = await invocation.work('Auditing', (work) => journal.audit({ ...flags, ...work }))
    await invocation.output.report(report, describeAudit)
    return exitCodeOfAudit(report)
  },
}

export const repair: Command<Flags, RepairReport> = {
  name: 'repair',
  summary: 'fix what an audit calls repairable',
  details: [
    "A fix that fails does not stop the others. It leaves a file that it cannot journal, or that changes meanwhile. It revives nothing that was deleted, purged, offloaded, undone or cleared, and while an agent's list of deleted sessions cannot be read, it changes nothing in that folder.",
  ],
  needsPerson: 'a repair fails, or the audit that follows is not `ok`',
  options: OPTIONS,
  examples: [['repair', 'fix what is safe to fix, and list the rest']],

  async run(invocation, _operands, flags) {
    const journal = await invocation.openToChange()
    const report = await invocation.work('Repairing', (work) => journal.repair({ ...flags, ...work }))
    await invocation.output.report(report, describeRepair)
    return report.failed.length > 0 ? EXIT.needsPerson : exitCodeOfAudit(report.audit)
  },
}

function* describeRepair({ repaired, failed, audit: left }: RepairReport): Generator<string> {
  for (const item of repaired) yield describeItem('repaired', item)
  for (const item of failed) yield* [describeItem('failed', item), `  ${item.error}`]
  yield* describeAudit(left)
}

const NOTES_SHOWN = 10

function describeItem(label: string, { kind, sessionId, path, line }: AuditItem): string {
  return [label, kind, path ? fileAndLine({ path, line }) : sessionId].filter(Boolean).join('  ')
}

function* describeAudit({ status, summary, items }: AuditReport): Generator<string> {
  const notes = items.filter(({ category }) => category === 'note')
  for (const item of [...items.filter(({ category }) => category !== 'note'), ...notes.slice(0, NOTES_SHOWN)]) {
    yield describeItem(item.category, item)
    yield `  ${item.recommendation}`
  }
  if (notes.length > NOTES_SHOWN) yield `Add --json for ${plural(notes.length - NOTES_SHOWN, 'more note')}.`
  yield `${status}: ${plural(summary.ok, 'sound session')}, ${count(summary.repairable)} repairable, ${count(summary.unsafeToRepair)} unsafe to repair.`
}

function exitCodeOfAudit({ status }: AuditReport): ExitCode {
  return status === 'ok' ? EXIT.done : EXIT.needsPerson
}

export const rebuild: Command<object, RebuildReport> = {
  name: 'rebuild',
  summary: 'drop projections and make them again from the log',
  details: ['It takes the built-in projections.'],
  arguments: [new Argument('[projection...]', 'the projections to rebuild (default: all)')],
  examples: [
    ['rebuild', 'every projection'],
    ['rebuild search', 'only the search index'],
  ],

  async run(invocation, names) {
    const { output } = invocation
    const projections = names.length > 0 ? names : undefined
    const journal = await invocation.openToChange()
    const report = await invocation.work('Rebuilding', (work) => journal.rebuild({ projections, ...work }))

    await output.report(report, () => [
      `Rebuilt ${report.projections.join(', ')} from ${plural(report.events, 'event')}.`,
    ])
  },
}
