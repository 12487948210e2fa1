import type { JournalError } from '../model/journal-error.js'

export const EXIT = { done: 0, failed: 1, wrongUsage: 2, needsPerson: 3 } as const

export type ExitCode = (typeof EXIT)[keyof typeof EXIT]

/** Whatever a command gives the library comes from its arguments, so input that is refused is wrong usage. */
export function exitCodeOf(error: JournalError): ExitCode {
  return error.code === 'invalid_input' ? EXIT.wrongUsage : EXIT.failed
}

/** A failure outranks something that needs a person, which still says that the work was done. */
export function worstOf(...codes: ExitCode[]): ExitCode {
  return [EXIT.failed, EXIT.needsPerson].find((code) => codes.includes(code)) ?? EXIT.done
}
