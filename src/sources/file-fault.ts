import { toJournalError } from '../model/journal-error.js'

/** The message of an error that concerns one file or its events, and so need not stop the others. Throws any other. */
export function faultOfFile(error: unknown): string {
  const { code, message } = toJournalError(error)
  if (code === 'io_error' || code === 'journal_corrupt') return message
  throw error
}
