import { Argument, Option } from 'commander'
import type { SyncReport } from '../../index.js'
import { invalidInput } from '../../model/journal-error.js'
import type { Command } from '../command.js'
import { parseEach, parseText } from '../flags/parse-value.js'
import { reportWarnings } from '../output/report-warnings.js'
import { count, HOW_TO_BEGIN, plural } from '../output/wording.js'

export const sync: Command<{ format?: string }> = {
  name: 'sync',
  summary: 'journal what is new in transcript files or folders',
  arguments: [
    new Argument('[path...]', 'files or folders (default: all that were synced before)').argParser(parseEach),
  ],
  options: [new Option('--format <format>', 'read the paths as this format, whatever they hold').argParser(parseText)],
  examples: [
    ['sync ~/.claude/projects', 'register a folder and journal it'],
    ['sync', 'catch up with all known sources'],
    ['sync chat.jsonl --format native', 'read lines of { role, content }'],
  ],

  async run(invocation, paths, { format }) {
    const { output } = invocation
    if (format && paths.length === 0) throw invalidInput('--format needs a path. Known sources keep their format.')
    const sources = paths.length > 0 ? paths.map((path) => ({ path, format })) : undefined
    const journal = await invocation.open({ reconcile: false })
    const report = await invocation.work('Syncing', (work) => journal.sync(sources, work))
    const exitCode = reportWarnings(output, report.warnings)

    if (output.json) await output.document(report)
    else for (const line of describeSync(report)) await output.line(line)
    return exitCode
  },
}

function* describeSync({ sources, changed, events, missing }: SyncReport): Generator<string> {
  yield `Synced ${plural(sources, 'source')}: ${count(changed)} changed, ${plural(events, 'new event')}.`
  if (missing > 0)
    yield `Gone from disk but safe here: ${plural(missing, 'file')}. Run: session-journal restore --missing`
  else if (sources === 0) yield `No transcripts were found. ${HOW_TO_BEGIN}`
}
