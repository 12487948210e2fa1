import { Option } from 'commander'
import type { AuditOptions, RepairReport } from '../../index.js'
import type { Command } from '../command.js'
import { EXIT } from '../exit-code.js'
import { parseText } from '../flags/parse-value.js'
import { describeAudit, describeItem, exitCodeOfAudit } from '../output/report-audit.js'

type Flags = Pick<AuditOptions, 'deep' | 'backup'>

const OPTIONS = [
  new Option('--deep', 'also verify every hash, source and projection'),
  new Option('--backup <folder>', 'also verify this backup').argParser(parseText),
]

export const audit: Command<Flags> = {
  name: 'audit',
  summary: "look for damage in the journal and the agents' files, and change nothing",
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

export const repair: Command<Flags> = {
  name: 'repair',
  summary: 'fix what an audit calls repairable',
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
