interface ErrorCodes {
  /** An argument, option or record is wrong. Correct what the message names. */
  invalid_input: true
  /** A value or a call is past one of the {@link Limits}. Send less, or raise the limit. */
  limit_exceeded: true
  /** No session has the id. Take one from `sessions()`, or append first. */
  session_not_found: true
  /** A prefix fits several sessions. Give more of the id. */
  session_ambiguous: true
  /** The id is taken, or is an unfinished fork's. Use another id, or wait for the fork. */
  session_exists: true
  /** The write needs an active session. `unarchive()` it. */
  session_archived: true
  /** The session is deleted or purged. `undelete()` it. After a purge, use a new id. */
  session_deleted: true
  /** The session has no such message. Take an id from its transcript. */
  message_not_found: true
  /** It is not at `expectedSequence`. Read it again, and decide again. */
  sequence_conflict: true
  /** Another call used the key. Use a new key for each call. */
  idempotency_conflict: true
  /** The run's id was used before. Follow that run with `journal.run(id)`, or use a new id. */
  run_exists: true
  /** No run has the id. Take one from `runs()`. */
  run_not_found: true
  /** The run is over, or its input was rewound. Stop its work, and start another. */
  run_ended: true
  /** Another handle has the lease. Write through `lease.session`, or wait for its release. */
  lease_held: true
  /** The lease ran out or was released. Acquire a new one, and read the session again. */
  lease_lost: true
  /** There is no journal, database or backup there. Check the place. */
  journal_not_found: true
  /** Something is at a recovery's `to`. Choose a new place. */
  journal_exists: true
  /** The lock stayed taken, or too many writes wait. Try again, await earlier writes, or raise `limits.lockWaitMs`. */
  journal_busy: true
  /** The call came after `close()`. Open it again. */
  journal_closed: true
  /** The file is damaged, or is not a journal. Run what the message names: see docs/guides/recovery.md. */
  journal_corrupt: true
  /** A later release wrote it. Upgrade session-journal. */
  journal_too_new: true
  /**
   * A bucket is out of reach, PostgreSQL is or refuses the login, `pg` or SQLite's addon does not load, or the
   * database's version is unfit. Correct what the message names. Repeat a write under the same key.
   */
  journal_unavailable: true
  /** It was opened with `readOnly`, or may not be written. Open it without, or grant the right. */
  read_only: true
  /** There is no room. Free some, and try again. */
  disk_full: true
  /**
   * A file or a bucket cannot be used, or the disk failed. Check the path and its permissions. A write may be stored
   * all the same.
   */
  io_error: true
  /** A fold failed, or cannot be caught up. Correct the fold: no event is skipped, and each read tries again. */
  projection_stalled: true
  /** A signal aborted the work. Run it again. */
  aborted: true
  /** A bug. Report it, with its `cause`. */
  internal_error: true
}

export type ErrorCode = keyof ErrorCodes

/**
 * Every failure of the library. Programs branch on `code`. The message names the cause and the remedy, and `cause` has
 * any error behind it.
 */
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
