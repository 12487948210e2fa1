import type { Command } from '../command.js'
import { PATH_LIST, SOURCE_OPTIONS, type SourceFlags, sourcesOf } from '../flags/source-flags.js'
import { describeSync } from '../output/describe-sync.js'
import { reportWarnings } from '../output/report-warnings.js'

export const sync: Command<SourceFlags> = {
  name: 'sync',
  summary: 'journal what is new in transcript files or folders',
  arguments: [PATH_LIST],
  options: SOURCE_OPTIONS,
  examples: [
    ['sync --discover', "find each agent's folder and journal it"],
    ['sync ~/.claude/projects', 'register a folder and journal it'],
    ['sync', 'catch up with all known sources'],
    ['sync chat.jsonl --format native', 'read lines of { role, content }'],
  ],

  async run(invocation, paths, flags) {
    const { output } = invocation
    const sources = sourcesOf(paths, flags)
    const journal = await invocation.open({ reconcile: false })
    const report = await invocation.work('Syncing', (work) =>
      journal.sync(sources, { discover: flags.discover, ...work }),
    )
    const exitCode = reportWarnings(output, report.warnings)

    await output.report(report, describeSync)
    return exitCode
  },
}
