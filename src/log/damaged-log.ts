import { JournalError } from '../model/journal-error.js'

const REMEDY = 'Replay a backup, or for a SQLite journal run session-journal salvage on its file.'

/** For damage that is found in the log's own rows, by code that knows neither the journal's place nor its engine. */
export function damagedLog(problem: string, cause?: unknown): JournalError {
  return new JournalError('journal_corrupt', `${problem} ${REMEDY}`, cause)
}

export function damagedEvent(position: number, what: string, cause?: unknown): JournalError {
  return damagedLog(`The event at position ${position} ${what}.`, cause)
}
