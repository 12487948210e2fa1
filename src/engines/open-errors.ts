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
