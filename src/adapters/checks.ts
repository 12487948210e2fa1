import { JournalError, type JournalScope } from '../index.js'

/** The library has the same function, but not on the public surface, which the adapters keep to. */
export function invalidInput(message: string): JournalError {
  return new JournalError('invalid_input', message)
}

/** Catches a forgotten `await` at the line that has it. `adapter` is for the error message. */
export function checkJournal(journal: JournalScope, adapter: string): void {
  if (typeof journal?.route !== 'function')
    throw invalidInput(`${adapter} needs a journal. Pass the result of await openJournal(…).`)
}

export function requiredText(name: string, value: unknown, remedy = ''): string {
  if (typeof value === 'string' && value !== '') return value
  throw invalidInput(`${name} must be text that is not empty. ${remedy}`.trimEnd())
}
