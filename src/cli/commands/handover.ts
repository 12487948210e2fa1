import { Option } from 'commander'
import type { Handover, HandoverOptions } from '../../index.js'
import type { Command } from '../command.js'
import { ONE_ID, parseText } from '../flags.js'

export const handover: Command<Pick<HandoverOptions, 'to' | 'cwd' | 'dryRun'>, Handover> = {
  name: 'handover',
  summary: 'go on with a session in another agent',
  details: [
    "It writes the session's context as a new session of that agent, and says how to resume it. The original stays. In the JSON, `resume` is a command for a POSIX shell, and `notes` says what could not go along.",
  ],
  arguments: [ONE_ID],
  options: [
    new Option('--to <agent>', 'claude-code, codex, qwen-code, gemini-cli or pi')
      .argParser(parseText)
      .makeOptionMandatory(),
    new Option('--cwd <folder>', "the folder to go on in (default: the session's own)").argParser(parseText),
    new Option('--dry-run', 'say what would be written, and write nothing'),
  ],
  examples: [
    ['handover 3f2a --to codex', 'write it as a new session of Codex'],
    ['handover chat-42 --to claude-code --cwd .', 'go on in this folder'],
  ],

  async run(invocation, [id], flags) {
    const { output } = invocation
    const journal = await invocation.openToChange({ dryRun: flags.dryRun })
    const result = await invocation.work('Syncing', (work) => journal.handover(id as string, { ...flags, ...work }))
    for (const note of result.notes) output.warn(note)
    await output.report(result, () =>
      flags.dryRun
        ? [`Would write ${result.path}`, 'Nothing was changed.']
        : [`Wrote ${result.path}`, '', 'To resume:', `  ${result.resume}`],
    )
  },
}
