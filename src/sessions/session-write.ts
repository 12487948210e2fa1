import { getSession, type SessionRow } from '../../projections/sessions.js'
import type { Commit } from '../log/commit.js'
import { type Draft, eventId, type LogEvent, type Meta } from '../model/event.js'
import { sessionStream } from '../model/ids.js'

export interface WriteResult {
  /** The session's sequence after the write. */
  sequence: number
  /** Of the last event written, if any. */
  eventId?: string
}

/** What a decision about one session works with. */
export interface SessionWrite {
  commit: Commit
  sessionId: string
  session: SessionRow | undefined
  /** To the session's stream, unless the draft names one that belongs to it. */
  emit(draft: Omit<Draft, 'stream' | 'sessionId' | 'meta'> & { stream?: string }): Promise<LogEvent>
  result(): WriteResult
}

export async function sessionWrite(commit: Commit, sessionId: string, meta?: Meta): Promise<SessionWrite> {
  const own = sessionStream(sessionId)
  const session = await getSession(commit.rows, sessionId)
  const result: WriteResult = { sequence: session?.sequence ?? 0 }
  return {
    commit,
    sessionId,
    session,
    async emit(draft): Promise<LogEvent> {
      const event = await commit.emit({ stream: own, ...draft, sessionId, meta })
      if (event.stream === own) Object.assign(result, { sequence: event.sequence, eventId: eventId(event) })
      return event
    },
    result: () => ({ ...result }),
  }
}
