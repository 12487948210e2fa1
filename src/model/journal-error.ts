export type ErrorCode =
  | 'invalid_input'
  | 'limit_exceeded'
  | 'session_not_found'
  | 'session_ambiguous'
  | 'session_archived'
  | 'session_deleted'
  | 'session_exists'
  | 'message_not_found'
  | 'sequence_conflict'
  | 'idempotency_conflict'
  | 'run_exists'
  | 'run_not_found'
  | 'run_ended'
  | 'lease_held'
  | 'lease_lost'
  | 'journal_not_found'
  | 'journal_exists'
  | 'journal_busy'
  | 'journal_closed'
  | 'journal_corrupt'
  | 'journal_too_new'
  | 'journal_unavailable'
  | 'read_only'
  | 'disk_full'
  | 'io_error'
  | 'projection_stalled'
  | 'aborted'
  | 'internal_error'

/** Every failure of the library. Programs branch on `code`; the message names the cause and the remedy. */
export class JournalError extends Error {
  override readonly name = 'JournalError'
  readonly code: ErrorCode

  constructor(code: ErrorCode, message: string, cause?: unknown) {
    super(message, { cause })
    this.code = code
  }
}

export function invalidInput(message: string): JournalError {
  return new JournalError('invalid_input', message)
}

export function journalClosed(): JournalError {
  return new JournalError('journal_closed', 'The journal is closed. Open it again.')
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error)
}

/** The `code` of an error from Node or a database driver. */
export function codeOf(error: unknown): string | undefined {
  const code = (error as { code?: unknown } | null | undefined)?.code
  return typeof code === 'string' ? code : undefined
}

/** Whether a call to the operating system failed. */
export function isSystemError(error: unknown): boolean {
  return error instanceof Error && 'syscall' in error
}

/** Whether nothing is at the path. */
export function isAbsence(error: unknown): boolean {
  return codeOf(error) === 'ENOENT' || codeOf(error) === 'ENOTDIR'
}

export function toJournalError(error: unknown): JournalError {
  if (error instanceof JournalError) return error
  const cause = messageOf(error)
  const code = codeOf(error)
  if (code === 'ENOSPC' || code === 'EDQUOT') {
    return new JournalError('disk_full', `The disk is full (${cause}). Free some space and try again.`, error)
  }
  if (code === 'ABORT_ERR') return aborted(error)
  if (isSystemError(error)) {
    return new JournalError('io_error', `${cause}. Check the path and its permissions.`, error)
  }
  return new JournalError('internal_error', `Unexpected failure: ${cause}. Please report it.`, error)
}

export function throwIfAborted(signal: AbortSignal | undefined): void {
  if (signal?.aborted) throw aborted(signal.reason)
}

function aborted(cause: unknown): JournalError {
  return new JournalError('aborted', 'The work was aborted. It is safe to run it again.', cause)
}
