import { Command as Program } from 'commander'
import manifest from '../../package.json' with { type: 'json' }
import { type Command, EXIT_MEANINGS, type Example } from './command.js'
import { COMMAND_GROUPS } from './commands/commands.js'
import { parseText } from './flags.js'

const FIRST_STEPS: Example[] = [
  ['setup', 'journal what your agents have recorded, and all that they record from now on'],
  ['status', 'check that this still works'],
  ['list', 'see the latest sessions'],
  ['restore --missing', 'bring back the files that are gone'],
  ['help restore', 'read about one command'],
]

const EXIT_CODES = Object.entries(EXIT_MEANINGS).map(([code, meaning]) => `${code} ${meaning}`)

/** The parser of the command line. It throws instead of exiting, and leaves the reporting of errors to its caller. */
export function createProgram(run: (command: Command, operands: string[], flags: object) => Promise<void>): Program {
  const program = new Program('session-journal')
    .description(manifest.description)
    .option(
      '--journal <file>',
      'the journal: a file or a PostgreSQL URL (default: $SESSION_JOURNAL, else one in your data folder)',
      parseText,
    )
    .option('--json', 'print one JSON document on stdout')
    .version(manifest.version)
    .addHelpText('after', describeExamples(FIRST_STEPS))
    .addHelpText('afterAll', `\nExit codes: ${EXIT_CODES.join(', ')}.`)
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({ outputError: () => {} })
    .exitOverride()

  for (const [task, commands] of Object.entries(COMMAND_GROUPS)) {
    program.commandsGroup(`${task}:`)
    for (const command of commands) {
      const parser = program.command(command.name).summary(command.summary).description(describeInFull(command))
      for (const argument of command.arguments ?? []) parser.addArgument(argument)
      for (const option of command.options ?? []) parser.addOption(option)
      parser.addHelpText('after', describeExamples(command.examples))
      parser.action(() => run(command, parser.args, parser.opts()))
    }
  }
  program.commandsGroup('Help:').helpCommand('help [command]', "show a command's details, flags and examples")
  return program
}

function describeInFull({ summary, details = [], needsPerson }: Command): string {
  return [summary, ...details, ...(needsPerson ? [`It exits with 3 if ${needsPerson}.`] : [])]
    .join('\n\n')
    .replace(/\[([^\]]+)\]\([^)]+\)/g, '$1')
}

function describeExamples(examples: Example[]): string {
  const width = Math.max(...examples.map(([line]) => line.length))
  const lines = examples.map(([line, purpose]) => `  session-journal ${line.padEnd(width)}  # ${purpose}`)
  return `\nExamples:\n${lines.join('\n')}`
}
