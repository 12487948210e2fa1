import { CommanderError } from 'commander'
import { invalidInput, type JournalError, toJournalError } from '../model/journal-error.js'
import { EXIT, type ExitCode } from './command.js'
import { createProgram } from './create-program.js'
import { Invocation } from './invocation.js'
import { locateJournal } from './locate-journal.js'
import { Output } from './output/output.js'

/** Runs one command line to its end. Every failure is reported here, once. */
export async function runProgram(args: string[]): Promise<ExitCode> {
  let exitCode: ExitCode = EXIT.done
  // Read ahead of the parser, which may give up before it reaches the flag.
  const output = new Output<object>(flagsOf(args).includes('--json'))

  const program = createProgram(async (command, operands, flags) => {
    const invocation = new Invocation(locateJournal(program.opts().journal), output)
    try {
      exitCode = (await command.run(invocation, operands, flags)) ?? EXIT.done
    } finally {
      await invocation.close()
    }
  })

  try {
    await program.parseAsync(args, { from: 'user' })
    await output.flush()
    return exitCode
  } catch (error) {
    if (error instanceof CommanderError && error.exitCode === 0) return EXIT.done
    const failure = error instanceof CommanderError ? wrongUsage(error) : toJournalError(error)
    await output.fail(failure)
    // Whatever a command gives the library comes from its arguments, so input that is refused is wrong usage.
    return failure.code === 'invalid_input' ? EXIT.wrongUsage : EXIT.failed
  }
}

function flagsOf(args: string[]): string[] {
  return args.includes('--') ? args.slice(0, args.indexOf('--')) : args
}

function wrongUsage(error: CommanderError): JournalError {
  const problem = error.code === 'commander.help' ? 'name a command' : error.message.replace(/^error: /, '')
  const sentence = problem.replace(/\n\((Did you mean .*)\)$/, '. $1').replace(/(?<![.?])$/, '.')
  return invalidInput(`${sentence.charAt(0).toUpperCase()}${sentence.slice(1)} Add --help to see the usage.`)
}
