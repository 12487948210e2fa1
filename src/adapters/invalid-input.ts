import { JournalError } from '../index.js'

/** Adapters use only the public surface, which does not have the library's own. */
export function invalidInput(message: string): JournalError {
  return new JournalError('invalid_input', message)
}
