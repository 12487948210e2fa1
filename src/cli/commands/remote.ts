import { Argument } from 'commander'
import type { RemoteStatus, RemoteSyncReport, RemoteWarning } from '../../index.js'
import { invalidInput } from '../../model/journal-error.js'
import { type Command, EXIT, type ExitCode } from '../command.js'
import { parseName } from '../flags.js'
import type { Invocation } from '../invocation.js'
import type { Output } from '../output/output.js'
import { plural, time } from '../output/wording.js'
import { tellingService } from '../telling-service.js'

type RemoteReport = RemoteStatus | RemoteSyncReport

const ACTIONS: Record<string, (invocation: Invocation<RemoteReport>, place: string) => Promise<ExitCode>> = {
  async add(invocation, place) {
    const journal = await invocation.open({ reconcile: false })
    const status = await tellingService(invocation, journal, () =>
      invocation.untilStopped((signal) => journal.remote.add(place, { signal })),
    )
    await invocation.output.report(status, () => [
      ...describeStatus(status),
      'Nothing is sent or taken in yet. Run: session-journal remote sync',
    ])
    return reportRemoteWarnings(invocation.output, status.warnings)
  },

  async remove(invocation) {
    const journal = await invocation.openToChange()
    const place = await journal.remote.place()
    await invocation.output.report(await tellingService(invocation, journal, () => journal.remote.remove()), () => [
      place === null ? 'There is no remote.' : `The journal no longer syncs with ${place}. What is there stays.`,
    ])
    return EXIT.done
  },

  async status(invocation) {
    const { remote } = await invocation.open({ readOnly: true })
    const status = await invocation.untilStopped((signal) => remote.status({ signal }))
    await invocation.output.report(status, describeStatus)
    return reportRemoteWarnings(invocation.output, status.warnings)
  },

  async sync(invocation) {
    const { remote } = await invocation.openToChange()
    const report = await invocation.work('Syncing', (work) => remote.sync(work))
    await invocation.output.report(report, () => [describeRemoteSync(report)])
    return reportRemoteWarnings(invocation.output, report.warnings)
  },
}

export const remote: Command<object, RemoteReport> = {
  name: 'remote',
  summary: 'share one encrypted history between machines',
  details: [
    "`add`, `remove` and `status` set, forget and show the journal's one remote. In their JSON, `behind` counts this machine's unsent events. `sync` takes in the others' events and sends this machine's, and gives `pulled` and `pushed`.",
    "`add` makes the journal if there is none, and refuses a remote of another key. The journal stores neither the key nor the bucket's login. Sinks, hooks and open runs stay on their machine.",
    "`watch` asks a folder for the others' events every 10 s, and a bucket every 30 s. While the remote fails it warns, tries again, and goes on journaling.",
    "Of two copies of one journal, the one that finds the other's events in its backup begins a backup of its own. What they had in common counts once, and each warns once. If a synced drive drops one's files, its next sync sends them again. On a move to a new place, the first machine takes along the events of machines that are gone.",
  ],
  needsPerson: "a warning's `kind` is `refused` or `copied`; `waiting` needs nobody",
  arguments: [
    new Argument('<action>', 'what to do').choices(Object.keys(ACTIONS)),
    new Argument('[place]', 'add: a folder, or s3://bucket/prefix').argParser(parseName),
  ],
  examples: [
    ['remote add s3://my-bucket/sessions', 'on each machine, with the same key'],
    ['remote sync', "send what is new, and take in the others'; `watch` does so as it goes"],
    ['remote status', 'the machines, and what is not sent yet'],
  ],

  run(invocation, [action = '', place]) {
    if (action === 'add' && place === undefined) throw invalidInput('Name the place: a folder, or s3://bucket/prefix.')
    if (action !== 'add' && place !== undefined) throw invalidInput('A place goes with remote add.')
    return (ACTIONS[action] as (typeof ACTIONS)[string])(invocation, place as string)
  },
}

function describeStatus({ place, machines, behind, copiedAt, error }: RemoteStatus): string[] {
  if (place === null) return ['There is no remote. Run: session-journal remote add <place>']
  return [
    `Remote: ${place}`,
    ...machines.map(
      ({ name, updatedAt, folder, isThis, hasNews }) =>
        `  ${folder}  ${name}${isThis ? ' (this one)' : ''}: last wrote at ${time(updatedAt)} UTC${hasNews ? ', and has new events' : ''}`,
    ),
    behind > 0 ? `Not sent yet: ${plural(behind, 'event')}.` : "All of this machine's events are there.",
    ...(copiedAt ? [`This journal was copied, and has had a backup of its own since ${time(copiedAt)} UTC.`] : []),
    ...(error ? [`The last sync failed. ${error}`] : []),
  ]
}

export function describeRemoteSync({ pushed, pulled }: RemoteSyncReport): string {
  return `Sent ${plural(pushed, 'event')}, and took in ${plural(pulled, 'event')}.`
}

/** Waiting is what a synced drive makes one do, and needs no person. */
export function reportRemoteWarnings(output: Output, warnings: readonly RemoteWarning[]): ExitCode {
  for (const { message } of warnings) output.warn(message)
  return warnings.some(({ kind }) => kind === 'refused' || kind === 'copied') ? EXIT.needsPerson : EXIT.done
}
