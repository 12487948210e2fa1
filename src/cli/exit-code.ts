import type { JournalError } from '../model/journal-error.js'

export const EXIT = { done: 0, failed: 1, wrongUsage: 2, needsPerson: 3 } as const

export type ExitCode = (typeof EXIT)[keyof typeof EXIT]

/** Whatever a command gives the library comes from its arguments, so input that is refused is wrong usage. */
export function exitCodeOf(error: JournalError): ExitCode {
  return error.code === 'invalid_input' ? EXIT.wrongUsage : EXIT.failed
}
