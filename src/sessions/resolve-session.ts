import { findSession, sessionsStartingWith } from '../../projections/session-queries.js'
import type { SessionRow } from '../../projections/sessions.js'
import { check, is, isName } from '../model/check.js'
import { JournalError } from '../model/journal-error.js'
import type { Database } from '../model/projection.js'
import { isShared } from '../model/source.js'

const NAMED_IN_ERROR = 5

/** The exact id, else the one id equal but for case, else the one id with that prefix. A parent's part may be one too. */
export async function resolveSession(db: Database, text: string): Promise<SessionRow> {
  check('The session id', text, is.text)
  if (!isName(text)) throw sessionNotFound(text)
  const exact = await findSession(db, text)
  if (exact) return exact

  // No list shows shared files, so they must not get in the way of a short prefix.
  const similar = (await sessionsStartingWith(db, text)).filter((row) => !isShared(row.sessionId) || isShared(text))
  const [first, ...others] =
    [
      similar.filter((row) => row.sessionId.length === text.length),
      withoutOwnSubagents(similar.filter((row) => row.sessionId.startsWith(text))),
      withoutOwnSubagents(similar),
    ].find((rows) => rows.length > 0) ?? (await subagentsFitting(db, text))
  if (!first) throw sessionNotFound(text)
  if (others.length === 0) return first
  const names = [first, ...others].slice(0, NAMED_IN_ERROR).map((row) => row.sessionId)
  throw new JournalError(
    'session_ambiguous',
    `"${text}" fits ${others.length + 1} sessions, such as ${names.join(', ')}. Give more of the id.`,
  )
}

/** For a text such as `3f2a:agent-a1`. */
async function subagentsFitting(db: Database, text: string): Promise<SessionRow[]> {
  const colon = text.indexOf(':')
  if (colon < 1) return []
  const rows = (await sessionsStartingWith(db, text.slice(0, colon))).filter((row) => row.relation === 'subagent')
  return withoutOwnSubagents(rows.filter(({ sessionId: id }) => id.startsWith(text.slice(colon), id.indexOf(':'))))
}

function withoutOwnSubagents(rows: SessionRow[]): SessionRow[] {
  const ids = new Set<string | null>(rows.map((row) => row.sessionId))
  return rows.filter((row) => !(row.relation === 'subagent' && ids.has(row.parentId)))
}

export function sessionNotFound(id: string): JournalError {
  return new JournalError(
    'session_not_found',
    `There is no session "${id}". To see the ids, run: session-journal list --status all`,
  )
}
