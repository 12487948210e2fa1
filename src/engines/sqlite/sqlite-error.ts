import { codeOf, JournalError, messageOf, toJournalError } from '../../model/journal-error.js'

export function sqliteError(error: unknown, path: string): JournalError {
  if (error instanceof JournalError) return error
  const cause = messageOf(error)
  switch (/^SQLITE_([A-Z]+)/.exec(codeOf(error) ?? '')?.[1]) {
    case 'BUSY':
    case 'PROTOCOL':
      return new JournalError(
        'journal_busy',
        `Another process holds the lock on ${path}. Try again, or raise limits.lockWaitMs.`,
        error,
      )
    case 'FULL':
      return new JournalError('disk_full', `The disk of ${path} is full. Free some space and try again.`, error)
    case 'CORRUPT':
    case 'NOTADB':
      return corrupt(path, cause, error)
    case 'READONLY':
      return new JournalError('read_only', `${path} cannot be written. Check its permissions and its folder's.`, error)
    case 'CANTOPEN':
      return new JournalError(
        'io_error',
        `${path} cannot be opened. Check that it is a file, and its permissions.`,
        error,
      )
    case 'IOERR':
      return new JournalError(
        'io_error',
        `The disk failed on ${path} (${cause}). A write may or may not be stored; it is safe to repeat.`,
        error,
      )
    default:
      return toJournalError(error)
  }
}

export function corrupt(path: string, what: string, cause?: unknown): JournalError {
  const message = `${path} is damaged or is not a journal (${what}). It was left as it is; check the path, or put a copy back.`
  return new JournalError('journal_corrupt', message, cause)
}
