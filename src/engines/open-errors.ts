import { FORMAT_VERSION } from '../../migrations/migrations.js'
import { JournalError } from '../model/journal-error.js'

export function notFound(location: string): JournalError {
  return new JournalError('journal_not_found', `There is no journal at ${location}. Check the place.`)
}

export function tooNew(location: string, version: number): JournalError {
  const message = `${location} has format ${version}, and this release knows only ${FORMAT_VERSION}. Upgrade session-journal.`
  return new JournalError('journal_too_new', message)
}

export function readOnly(location: string): JournalError {
  return new JournalError('read_only', `${location} is open for reading only. Open it without readOnly to write.`)
}

export function lockHeld(location: string, cause: unknown): JournalError {
  const message = `Another process holds the lock on ${location}. Try again, or raise limits.lockWaitMs.`
  return new JournalError('journal_busy', message, cause)
}

export function diskFull(location: string, cause: unknown): JournalError {
  return new JournalError('disk_full', `The disk of ${location} is full. Free some space and try again.`, cause)
}
