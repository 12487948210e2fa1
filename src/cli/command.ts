import type { Argument, Option } from 'commander'
import type { Invocation } from './invocation.js'

/** What follows `session-journal` on the command line, and what it does. */
export type Example = [line: string, purpose: string]

/** One command. `Flags` are its options as commander parses them, in camel case. */
export interface Command<Flags = object> {
  name: string
  summary: string
  /** Paragraphs of Markdown for `help <command>` and the reference, one to an item. Links start from docs/reference. */
  details?: string[]
  arguments?: Argument[]
  options?: Option[]
  examples: Example[]
  /** Gives no exit code where it can only succeed or throw. */
  run(invocation: Invocation, operands: string[], flags: Flags): Promise<ExitCode> | Promise<void>
}

export const EXIT = { done: 0, failed: 1, wrongUsage: 2, needsPerson: 3 } as const

export type ExitCode = (typeof EXIT)[keyof typeof EXIT]

/** A failure outranks something that needs a person, which still says that the work was done. */
export function worstOf(...codes: ExitCode[]): ExitCode {
  return [EXIT.failed, EXIT.needsPerson].find((code) => codes.includes(code)) ?? EXIT.done
}
