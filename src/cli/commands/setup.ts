import { Argument, Option } from 'commander'
import type { AgentStatus, ServiceChange, SetupReport, Status } from '../../index.js'
import { NO_MANAGER } from '../../service/systems/system.js'
import { lastingName } from '../../service/this-program.js'
import { type Command, EXIT, type ExitCode, worstOf } from '../command.js'
import { describeCounts, reportWarnings } from '../output/describe-sync.js'
import { plural, time } from '../output/wording.js'
import { describeChanges, warnOfPassword } from './hook.js'

interface Flags {
  dryRun?: boolean
}

const DRY_RUN = new Option('--dry-run', 'say what would change, and change nothing')

export const setup: Command<Flags, SetupReport> = {
  name: 'setup',
  summary: 'protect every agent from now on: sync, and install the hooks and the service',
  details: ['It runs `sync --discover`, and installs the service, and the hook of each agent that is there.'],
  needsPerson:
    'a part fails, an agent is left with neither a hook nor the service, or a file cannot be read or recognised',
  options: [DRY_RUN],
  examples: [
    ['setup', 'the first command to run; running it again is safe'],
    ['setup --dry-run', 'see what it would do'],
  ],

  async run(invocation, _, { dryRun = false }) {
    const { output, target } = invocation
    const library = await import('../../index.js')
    const report = await invocation.work('Syncing', (work) => library.setup(target, { dryRun, ...work }))
    const { folders, sync, hooks, service } = report
    const errors = [...hooks, service].flatMap(({ error }) => error ?? [])
    for (const error of errors) output.warn(error)
    if (hooks.length > 0) warnOfPassword(invocation)
    await output.report(report, function* () {
      if (!sync) yield* folders.map((folder) => `Would sync ${folder}.`)
      for (const { agent, path, found, sessions } of sync?.places ?? [])
        if (found) yield `Found ${agent} in ${path}: ${plural(sessions, 'session')}.`
      if (folders.length === 0) yield "Found no agent's sessions yet."
      if (sync) yield describeCounts(sync)
      yield* describeChanges(hooks, dryRun ? 'Would add the hook to' : 'Added the hook to', 'The hook is already in')
      if (!service.error) yield service.managed ? describeInstall(service, dryRun) : NO_MANAGER
      if (!dryRun) yield 'To check on it at any time, run: session-journal status'
    })
    const unhooked = sync?.places?.some(({ agent, found }) => found && !hooks.some((hook) => hook.agent === agent))
    const needsPerson = errors.length > 0 || (!service.managed && unhooked)
    return worstOf(reportWarnings(output, sync?.warnings ?? []), needsPerson ? EXIT.needsPerson : EXIT.done)
  },
}

export const service: Command<Flags, ServiceChange> = {
  name: 'service',
  summary: 'run `watch --discover` from login on, or stop that',
  details: [
    'A user has one service, for the journal that it was last installed with. It is `~/.config/systemd/user/session-journal.service` on Linux, `~/Library/LaunchAgents/session-journal.plist` on macOS, and the scheduled task `session-journal-<user>` on Windows.',
    'It starts through `service.sh` or `service.ps1` in the data folder, which holds its variables and which only you can read. `remote add` and `outbox add` hand it theirs. It cannot renew a temporary `AWS_SESSION_TOKEN`, so give it a lasting key.',
    "It starts again 10 seconds after it ends, and when Node or the package is replaced. If either is gone, it takes the one on your login shell's `PATH`.",
  ],
  needsPerson: 'no service manager answers, so that `install` only writes the files',
  arguments: [new Argument('<action>', 'what to do with the service').choices(['install', 'uninstall'])],
  options: [DRY_RUN],
  examples: [
    ['service install', 'a systemd user unit, a launchd agent or a scheduled task'],
    ['service uninstall', 'stop; the journal and the hooks stay'],
  ],

  async run(invocation, [action], { dryRun = false }): Promise<ExitCode> {
    const { output, target } = invocation
    const { installService, uninstallService } = await import('../../index.js')
    if (action === 'uninstall') {
      const change = await uninstallService({ dryRun })
      const done = `${dryRun ? 'Would remove' : 'Removed'} the service ${change.path}.`
      await output.report(change, () => [change.changed ? done : 'The service is not installed.'])
      return EXIT.done
    }
    const change = await installService(target, { dryRun })
    await output.report(change, () => [describeInstall(change, dryRun)])
    if (!change.managed) output.warn(NO_MANAGER)
    return change.managed || dryRun ? EXIT.done : EXIT.needsPerson
  },
}

function describeInstall({ path, changed, managed }: ServiceChange, dryRun: boolean): string {
  if (!changed) return `The service is already ${managed ? 'running, from' : 'in'} ${path}.`
  return `${dryRun ? 'Would install' : managed ? 'Installed and started' : 'Installed'} the service ${path}.`
}

export const status: Command<object, Status> = {
  name: 'status',
  summary: 'say what is protected, and whether the hooks, the service and the remote work',
  details: [
    "It changes nothing. Without a remote, the JSON's `remote` is `null`.",
    'An agent has an error if a file cannot be read or has what the journal still lacks after 3 seconds, or if it could have a hook or the service and has neither. A hook has one if an audit would find it broken.',
    'An installed service has one if it does not run or start at login, if its Node or command is gone, or if this shell has another value for one of its variables.',
    'The remote has one if it cannot be reached, its last sync failed, or it lacks an event. A running service gets a minute to send one.',
  ],
  needsPerson: 'any part has an `error`',
  examples: [['status', 'exits 3 if something needs you']],

  async run(invocation) {
    const journal = await invocation.open({ readOnly: true, reconcile: false })
    const { target } = invocation
    const { adoptCredentials } = await import('../../service/service.js')
    adoptCredentials(lastingName(target), target, await journal.connections())
    const report = await invocation.untilStopped((signal) => journal.status({ signal }))
    await invocation.output.report(report, describeStatus)
    return report.ok ? EXIT.done : EXIT.needsPerson
  },
}

function* describeStatus({ agents, hooks, service, remote }: Status): Generator<string> {
  const hookStates = hooks.map(
    ({ agent, installed, error }) => `${agent} (${error ? 'broken' : installed ? 'works' : 'not installed'})`,
  )
  const absence = service.managed ? 'not installed' : 'not installed, and no service manager answers'
  const serviceState = service.running ? 'running' : service.installed ? 'not running' : absence
  const remoteState = remote?.behind ? `${plural(remote.behind, 'event')} to send` : 'up to date'
  const rows: [string, string][] = [
    ...agents.map((agent): [string, string] => [agent.agent, describeAgent(agent)]),
    ['hooks', hookStates.join(', ') || 'none'],
    ['service', service.running && service.error ? 'running, but broken' : serviceState],
    ['remote', remote ? `${remote.place}: ${remote.error && !remote.behind ? 'fails' : remoteState}` : 'none'],
  ]
  const width = Math.max(...rows.map(([name]) => name.length))
  if (agents.length === 0) yield "Found no agent's sessions yet."
  for (const [name, state] of rows) yield `${name.padEnd(width)}  ${state}`
  const errors = [...hooks, service, ...agents, remote].flatMap((part) => part?.error ?? [])
  if (errors.length > 0) yield* ['', ...errors]
}

function describeAgent({ sessions, asOf, behind, protectedBy }: AgentStatus): string {
  return [
    `${plural(sessions, 'session')}${asOf ? ` as of ${time(asOf)}` : ''}`,
    behind > 0 ? `${plural(behind, 'file')} behind` : 'up to date',
    protectedBy.length > 0 ? `kept by the ${protectedBy.join(' and the ')}` : 'no hook or service',
  ].join(', ')
}
