import { existsSync, realpathSync } from 'node:fs'
import { resolve } from 'node:path'
import { Argument, Option } from 'commander'
import { invalidInput } from '../../model/journal-error.js'
import { shellWord } from '../../model/shell-word.js'
import { claudeProjects } from '../../sources/places.js'
import type { Command } from '../command.js'
import { EXIT, type ExitCode } from '../exit-code.js'
import { parseText } from '../flags/parse-value.js'
import { withoutPassword } from '../hook/without-password.js'
import type { Invocation } from '../invocation.js'
import { describeCounts } from '../output/describe-sync.js'
import { reportWarnings } from '../output/report-warnings.js'

/** A bare `hook` never gets here: `main.ts` hands it to `hook/run-hook.ts`. */
export const hook: Command<{ settings?: string }> = {
  name: 'hook',
  summary: "sync the session that a Claude Code hook's stdin names, or set that hook up",
  arguments: [
    new Argument('[action]', 'add the hook to the settings, or take it out').choices(['install', 'uninstall']),
  ],
  options: [new Option('--settings <file>', "the file to change (default: Claude Code's own)").argParser(parseText)],
  examples: [
    ['hook install', 'journal the existing transcripts, and from now on each turn'],
    ['hook uninstall', 'stop; the journal stays'],
  ],

  async run(invocation, [action], { settings }) {
    if (!action) throw invalidInput('Say install or uninstall.')
    return (action === 'install' ? install : uninstall)(invocation, settings)
  },
}

async function install(invocation: Invocation, settings: string | undefined): Promise<ExitCode> {
  const { output, target } = invocation
  if (target === ':memory:') throw invalidInput('A hook needs a journal that lasts. Name a file or a database.')
  const { installHook } = await import('../../sources/hook/hook-settings.js')
  // A hook that cannot open its journal would fail at every turn.
  const journal = await invocation.open({ reconcile: false })
  const change = await installHook(commandFor(target), settings)
  const projects = [claudeProjects()].filter(existsSync)
  const report = await invocation.work('Syncing', (work) => journal.sync(projects, work))

  if (withoutPassword(target) !== target)
    output.warn('The password is not in the settings. Put it in ~/.pgpass, or start Claude Code with PGPASSWORD set.')
  await output.report({ ...change, sync: report }, () => [
    `${change.changed ? 'Added the hook to' : 'The hook is already in'} ${change.settings}.`,
    describeCounts(report),
  ])
  return reportWarnings(output, report.warnings)
}

async function uninstall({ output }: Invocation, settings: string | undefined): Promise<ExitCode> {
  const { uninstallHook } = await import('../../sources/hook/hook-settings.js')
  const change = await uninstallHook(settings)
  await output.report(change, () => [
    `${change.changed ? 'Removed the hook from' : 'The hook is not in'} ${change.settings}.`,
  ])
  return EXIT.done
}

/** Every path is whole, because a hook runs in the project's folder, and with the agent's PATH. */
function commandFor(target: string): string {
  const journal = target.includes('://') ? withoutPassword(target) : resolve(target)
  return [process.execPath, realpathSync(process.argv[1] as string), 'hook', '--journal', journal]
    .map(shellWord)
    .join(' ')
}
