import { type Journal, JournalError } from '../index.js'

/** Catches a forgotten `await` at the line that has it. `adapter` is for the error message. */
export function checkJournal(journal: Journal, adapter: string): void {
  if (typeof journal?.route !== 'function')
    throw new JournalError('invalid_input', `${adapter} needs a journal. Pass the result of await openJournal(…).`)
}
