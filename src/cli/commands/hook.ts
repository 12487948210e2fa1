import { existsSync } from 'node:fs'
import { Argument, Option } from 'commander'
import { AGENTS } from '../../agents/agents.js'
import type { SyncReport } from '../../index.js'
import { invalidInput, type JournalError, messageOf } from '../../model/journal-error.js'
import { withoutPassword } from '../../model/journal-name.js'
import { thisProgram } from '../../service/this-program.js'
import { changeEach, type HookChange } from '../../sources/hook/change-hooks.js'
import { commandOf, type HookPlace } from '../../sources/hook/hook-command.js'
import { type HookedAgent, hasAgentFolder, hookedAmong } from '../../sources/hook/hooked-agents.js'
import { pathsOf } from '../../sources/scan/roots.js'
import { type Command, EXIT, type ExitCode } from '../command.js'
import { parseText } from '../flags.js'
import type { Invocation } from '../invocation.js'
import { describeCounts, reportWarnings } from '../output/describe-sync.js'
import type { Output } from '../output/output.js'

/** A bare `hook` never gets here: `main.ts` hands it to `hook/run-hook.ts`. */
export const hook: Command<{ settings?: string }, HookReport> = {
  name: 'hook',
  summary: "sync the session that a hook's stdin names, or set that hook up in each installed agent",
  details: [
    '`install` also syncs the existing transcripts, and gives that report as `sync`. Without an action, this is the hook itself.',
    "The JSON's own `settings` and `changed` are those of the first of its `agents`. If that one's settings cannot be changed, it exits with 1.",
  ],
  needsPerson: "another agent's settings cannot be changed, or a file cannot be read or recognised",
  arguments: [
    new Argument('[action]', 'add the hook to the settings, or take it out').choices(['install', 'uninstall']),
  ],
  options: [new Option('--settings <file>', "change only this file of Claude Code's settings").argParser(parseText)],
  examples: [
    ['hook install', 'journal the existing transcripts, and from now on each turn'],
    ['hook uninstall', 'stop; the journal stays'],
  ],

  async run(invocation, [action], { settings }) {
    if (!action) throw invalidInput('Say install or uninstall.')
    return (action === 'install' ? install : uninstall)(invocation, settings)
  },
}

async function install(invocation: Invocation<HookReport>, settings: string | undefined): Promise<ExitCode> {
  const { output, target } = invocation
  const program = thisProgram(target, 'A hook')
  // A hook that cannot open its journal would fail at every turn.
  const journal = await invocation.open({ reconcile: false })
  const agents = agentsFor(settings)
  const changes = await changeAll(output, agents, settings, (place, name) => place.install(commandOf(program, name)))
  if (settings) await remember(output, changes.settings, true)
  const folders = agents.flatMap(pathsOf).filter(existsSync)
  const report = await invocation.work('Syncing', (work) => journal.sync(folders, work))

  warnOfPassword(invocation)
  await output.report({ ...changes, sync: report }, () => [
    ...describeChanges(changes.agents, 'Added the hook to', 'The hook is already in'),
    describeCounts(report),
  ])
  return reportWarnings(output, report.warnings) || exitCodeOf(changes)
}

async function uninstall({ output }: Invocation<HookReport>, settings: string | undefined): Promise<ExitCode> {
  const changes = await changeAll(output, agentsFor(settings), settings, (place) => place.uninstall())
  if (settings) await remember(output, changes.settings, false)
  await output.report(changes, () => describeChanges(changes.agents, 'Removed the hook from', 'The hook is not in'))
  return exitCodeOf(changes)
}

async function remember(output: Output, settings: string, hasHook: boolean): Promise<void> {
  const { rememberSettings } = await import('../../sources/hook/named-settings.js')
  await rememberSettings(settings, hasHook).catch((error) =>
    output.warn(`The list of hooks that audit checks was not changed: ${messageOf(error)}`),
  )
}

/** The first agent is set up even before it is installed, and `--settings` names a file of that one. */
function agentsFor(settings: string | undefined): HookedAgent[] {
  return hookedAmong(AGENTS).filter(({ hook }, index) => index === 0 || (!settings && hasAgentFolder(hook)))
}

/** `settings` and `changed` are those of the first agent. */
type Changes = Pick<HookChange, 'settings' | 'changed'> & { agents: HookChange[] }

type HookReport = Changes & { sync?: SyncReport }

/** The first agent's broken settings fail the command. */
async function changeAll(
  output: Output,
  agents: HookedAgent[],
  given: string | undefined,
  change: (place: HookPlace, agent: string) => Promise<boolean>,
): Promise<Changes> {
  let failure: JournalError | undefined
  const changes = await changeEach(agents, given, change, (error, agent) => {
    if (agent === agents[0]) failure = error
    else output.warn(error.message)
  })
  if (failure) throw failure
  const { settings, changed } = changes[0] as HookChange
  return { settings, changed, agents: changes }
}

export function describeChanges(changes: HookChange[], done: string, needless: string): string[] {
  return changes.flatMap(({ settings, changed, error }) => (error ? [] : `${changed ? done : needless} ${settings}.`))
}

export function warnOfPassword({ output, target }: Invocation): void {
  if (withoutPassword(target) !== target)
    output.warn('The password is not in the settings. Put it in ~/.pgpass, or start the agent with PGPASSWORD set.')
}

function exitCodeOf({ agents }: Changes): ExitCode {
  return agents.some(({ error }) => error) ? EXIT.needsPerson : EXIT.done
}
