import { Argument, Option } from 'commander'
import { FORMATS } from '../../agents/agents.js'
import type { RemoteSyncReport, SourceSpec, SyncReport } from '../../index.js'
import { invalidInput } from '../../model/journal-error.js'
import { isService, whenReplaced } from '../../service/upgrades.js'
import type { Command } from '../command.js'
import { parseDuration, parseEach, parseText } from '../flags.js'
import { describeCounts, describeSync, reportWarnings } from '../output/describe-sync.js'
import { time } from '../output/wording.js'
import { describeRemoteSync, reportRemoteWarnings } from './remote.js'

interface SourceFlags {
  discover?: boolean
  format?: string
}

const PATH_LIST = new Argument('[path...]', 'files or folders (default: all that were synced before)').argParser(
  parseEach,
)

const SOURCE_OPTIONS = [
  new Option('--discover', "take each agent's standard folder too"),
  new Option('--format <format>', 'read the paths as this format, whatever they hold').argParser(parseText),
]

function sourcesOf(paths: string[], { format }: SourceFlags): SourceSpec[] | undefined {
  if (format && paths.length === 0) throw invalidInput('--format needs a path. Known sources keep their format.')
  // Before the journal is opened, which would make one.
  if (format) FORMATS.named(format)
  return paths.length > 0 ? paths.map((path) => ({ path, format })) : undefined
}

export const sync: Command<SourceFlags, SyncReport> = {
  name: 'sync',
  summary: 'journal what is new in transcript files or folders',
  details: [
    'It registers the paths, so that later syncs take them too. `--discover` says where it looked, as `places`. The counts are those of this run.',
    'A damaged line is kept, and named in a warning. A file that cannot be read does not stop the others.',
  ],
  needsPerson: 'a file cannot be read or recognised',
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

const MOST_REMEMBERED_WARNINGS = 10_000

export const watch: Command<SourceFlags & { rescan?: number }, { syncs: number; events: number }> = {
  name: 'watch',
  summary: 'sync as files change, until Ctrl-C',
  details: [
    'It also delivers to the sinks, and syncs with the remote. It tells of its syncs on stderr, and prints its JSON when it stops.',
    'It first syncs everything in full, then each file as it changes. After a sync it rests for as long as that took, up to 2 s. One that fails is a warning of the kind `failed`, and is tried again after a second.',
    'File events get lost, so it rescans each minute, or up to 15 minutes apart where that would cost over 0.3% of a core. Every 2 seconds it looks for folders that have appeared or been registered, so `--discover` also finds an agent that is installed later.',
  ],
  arguments: [PATH_LIST],
  options: [
    ...SOURCE_OPTIONS,
    new Option('--rescan <age>', 'how often to sync everything in full (default: 1m)').argParser(
      parseDuration('--rescan'),
    ),
  ],
  examples: [
    ['watch --discover', 'protect every agent, also those that are installed later'],
    ['watch', 'follow all known sources'],
  ],

  async run(invocation, paths, flags) {
    const { output } = invocation
    const sources = sourcesOf(paths, flags)
    const replaced = isService() ? whenReplaced() : undefined
    const journal = await invocation.open({ reconcile: false })
    const total = { syncs: 0, events: 0 }
    const isNew = firstTimeFilter()

    function onSync(report: SyncReport): void {
      reportWarnings(output, report.warnings.filter(isNew))
      if (total.syncs === 0)
        for (const line of [...describeSync(report), 'Watching. Ctrl-C stops.']) output.status(line)
      // A service's log would grow with every turn.
      else if (report.events > 0 && !replaced)
        output.status(`${time(new Date().toISOString())}  ${describeCounts(report)}`)
      total.syncs++
      total.events += report.events
    }

    function onRemoteSync(report: RemoteSyncReport): void {
      reportRemoteWarnings(output, report.warnings.filter(isNew))
      if (report.pushed + report.pulled > 0 && !replaced)
        output.status(`${time(new Date().toISOString())}  ${describeRemoteSync(report)}`)
    }

    await invocation.untilStopped(
      (signal) =>
        journal.watch({ sources, discover: flags.discover, rescanMs: flags.rescan, signal, onSync, onRemoteSync }),
      replaced,
    )
    if (output.json) await output.document(total)
  },
}

/** Each rescan meets the same faults again, and once is enough to tell of them. */
function firstTimeFilter(): (warning: object) => boolean {
  const told = new Set<string>()
  return (warning) => {
    if (told.size === MOST_REMEMBERED_WARNINGS) told.clear()
    return told.size < told.add(JSON.stringify(warning)).size
  }
}
