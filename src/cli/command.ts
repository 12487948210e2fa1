import type { Argument, Option } from 'commander'
import type { ExitCode } from './exit-code.js'
import type { Invocation } from './invocation.js'

/** What follows `session-journal` on the command line, and what it does. */
export type Example = [line: string, purpose: string]

/** One command. `Flags` are its options as commander parses them, in camel case. */
export interface Command<Flags = object> {
  name: string
  summary: string
  arguments?: Argument[]
  options?: Option[]
  examples: Example[]
  run(invocation: Invocation, operands: string[], flags: Flags): Promise<ExitCode>
}
