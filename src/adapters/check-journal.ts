import type { Journal } from '../index.js'
import { invalidInput } from './invalid-input.js'

/** Catches a forgotten `await` at the line that has it. `adapter` is for the error message. */
export function checkJournal(journal: Journal, adapter: string): void {
  if (typeof journal?.route !== 'function')
    throw invalidInput(`${adapter} needs a journal. Pass the result of await openJournal(…).`)
}
