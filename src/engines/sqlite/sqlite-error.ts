import { codeOf, JournalError, messageOf, toJournalError } from '../../model/journal-error.js'
import { shellWord } from '../../model/shell-word.js'
import { diskFull, lockHeld } from '../open-errors.js'

export function sqliteError(error: unknown, path: string): JournalError {
  if (error instanceof JournalError) return error
  const cause = messageOf(error)
  switch (/^SQLITE_([A-Z]+)/.exec(codeOf(error) ?? '')?.[1]) {
    case 'BUSY':
    case 'PROTOCOL':
      return lockHeld(path, error)
    case 'FULL':
      return diskFull(path, error)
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

/** Says whether SQLite itself found damage. */
export function isCorruption(error: unknown): boolean {
  return codeOf(error)?.startsWith('SQLITE_CORRUPT') ?? false
}

export function corrupt(path: string, what: string, cause?: unknown): JournalError {
  const message = `${path} is damaged or is not a journal (${what}). It was left as it is. If the path is right, run: session-journal salvage ${shellWord(path)} --to <new journal>`
  return new JournalError('journal_corrupt', message, cause)
}

/** Damage to derived tables alone. */
export class DamagedProjection extends JournalError {
  constructor(path: string, cause: unknown) {
    const message = `A projection in ${path} is damaged, but the log is not. Run: session-journal rebuild --journal ${shellWord(path)}`
    super('journal_corrupt', message, cause)
  }
}
