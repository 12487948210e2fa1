import type { Health } from '../../index.js'
import type { Command } from '../command.js'
import { EXIT } from '../exit-code.js'
import { describeFacts, type Fact } from '../output/describe-facts.js'
import { bytes, count, plural, time } from '../output/wording.js'

export const health: Command = {
  name: 'health',
  summary: 'report active runs, what is behind the log, and storage',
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
    return EXIT.done
  },
}

function factsOf(health: Health): Fact[] {
  const { status, position, activeRuns, runs, lastRunFinishedAt, watermarks, storage, backups, outbox } = health
  const { projections, sources, pendingPurges } = watermarks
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
  ]
}
