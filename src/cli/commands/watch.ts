import { Option } from 'commander'
import type { SyncReport, Warning } from '../../index.js'
import { readAge } from '../../model/age.js'
import type { Command } from '../command.js'
import { EXIT } from '../exit-code.js'
import { PATH_LIST, SOURCE_OPTIONS, type SourceFlags, sourcesOf } from '../flags/source-flags.js'
import { describeCounts, describeSync } from '../output/describe-sync.js'
import { reportWarnings } from '../output/report-warnings.js'
import { time } from '../output/wording.js'

const MOST_REMEMBERED_WARNINGS = 10_000

export const watch: Command<SourceFlags & { rescan?: number }> = {
  name: 'watch',
  summary: 'sync as files change, until Ctrl-C',
  arguments: [PATH_LIST],
  options: [
    ...SOURCE_OPTIONS,
    new Option('--rescan <age>', 'how often to sync everything in full (default: 1m)').argParser((text) =>
      Math.ceil(readAge('--rescan', text)),
    ),
  ],
  examples: [
    ['watch --discover', 'protect every agent, also those that are installed later'],
    ['watch', 'follow all known sources'],
  ],

  async run(invocation, paths, flags) {
    const { output } = invocation
    const sources = sourcesOf(paths, flags)
    const journal = await invocation.open({ reconcile: false })
    const total = { syncs: 0, events: 0 }
    const isNews = newsFilter()

    function onSync(report: SyncReport): void {
      reportWarnings(output, report.warnings.filter(isNews))
      if (total.syncs === 0)
        for (const line of [...describeSync(report), 'Watching. Ctrl-C stops.']) output.status(line)
      else if (report.events > 0) output.status(`${time(new Date().toISOString())}  ${describeCounts(report)}`)
      total.syncs++
      total.events += report.events
    }

    await invocation.untilStopped((signal) =>
      journal.watch({ sources, discover: flags.discover, rescanMs: flags.rescan, signal, onSync }),
    )
    if (output.json) await output.document(total)
    return EXIT.done
  },
}

/** Each rescan meets the same faults again, and once is enough to tell of them. */
function newsFilter(): (warning: Warning) => boolean {
  const told = new Set<string>()
  return (warning) => {
    if (told.size === MOST_REMEMBERED_WARNINGS) told.clear()
    return told.size < told.add(JSON.stringify(warning)).size
  }
}
