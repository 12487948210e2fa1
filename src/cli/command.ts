import type { Argument, Option } from 'commander'
import type { Invocation } from './invocation.js'

/** What follows `session-journal` on the command line, and what it does. */
export type Example = [line: string, purpose: string]

/** What a command's help, the reference and the surface report are made from. */
export interface Definition {
  name: string
  summary: string
  /** Paragraphs of Markdown for `help <command>` and the reference, one to an item. Links start from docs/reference. */
  details?: string[]
  arguments?: Argument[]
  options?: Option[]
  examples: Example[]
}

interface Runs<Flags, Json, Outcome> {
  run(invocation: Invocation<Json>, operands: string[], flags: Flags): Outcome
}

/**
 * `Flags` are its options as commander parses them, in camel case, and `Json` is what it prints with `--json`.
 * It can exit with 3 only if `needsPerson` ends the sentence "It exits with 3 if".
 */
export type Command<Flags = object, Json = never> = Definition &
  (
    | ({ needsPerson: string } & Runs<Flags, Json, Promise<ExitCode>>)
    | ({ needsPerson?: undefined } & Runs<Flags, Json, Promise<DoneOrFailed> | Promise<void>>)
  )

export const EXIT = { done: 0, failed: 1, wrongUsage: 2, needsPerson: 3 } as const

export const EXIT_MEANINGS: Record<ExitCode, string> = {
  [EXIT.done]: 'done',
  [EXIT.failed]: 'failed',
  [EXIT.wrongUsage]: 'wrong usage',
  [EXIT.needsPerson]: 'done but something needs a person',
}

export type DoneOrFailed = typeof EXIT.done | typeof EXIT.failed

export type ExitCode = (typeof EXIT)[keyof typeof EXIT]

/** A failure outranks something that needs a person, which still says that the work was done. */
export function worstOf(...codes: ExitCode[]): ExitCode {
  return [EXIT.failed, EXIT.needsPerson].find((code) => codes.includes(code)) ?? EXIT.done
}
