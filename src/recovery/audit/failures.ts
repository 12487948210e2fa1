import { isAbsence, JournalError, messageOf } from '../../model/journal-error.js'
import { type Finding, run, type Subject, unsafe } from './finding.js'
import { isUnreadable } from './read-json.js'

/** Damage is what an audit looks for, so meeting it is a finding, and the audit goes on. */
export async function* guarded(subject: Subject, findings: AsyncIterable<Finding>): AsyncGenerator<Finding> {
  try {
    yield* findings
  } catch (error) {
    // An agent may remove a file at any moment.
    if (!isAbsence(error)) yield findingOf(error, subject)
  }
}

export function findingOf(error: unknown, subject: Subject): Finding {
  const code = error instanceof JournalError ? error.code : undefined
  if (code === 'journal_corrupt')
    return unsafe(
      'damaged_event',
      subject,
      `${messageOf(error)} To save what is whole: ${run('restore', '--all', '--to', 'DIR')}`,
    )
  if (code === 'projection_stalled') return unsafe('stalled_projection', subject, messageOf(error))
  if (!isUnreadable(error)) throw error
  const advice = `It cannot be read (${messageOf(error)}). Mend it or move it away. ${run('audit')}`
  return unsafe('unreadable_source', subject, advice)
}
