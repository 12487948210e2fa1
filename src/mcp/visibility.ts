import { findSession, sessionsStartingWith } from '../../projections/session-queries.js'
import type { SessionRow } from '../../projections/sessions.js'
import { MASK, redact } from '../formats/redact.js'
import { type LogReader, scanDecoded } from '../log/event-queries.js'
import { ensure } from '../model/ensure.js'
import { changeOf } from '../model/event.js'
import { sessionStream, storable } from '../model/ids.js'
import { JournalError } from '../model/journal-error.js'
import { isShared } from '../model/source.js'

/** The positions of the events that made a session private, and public again. */
type PrivatePeriod = [after: number, before: number]

const CHANGES = ['session.created', 'session.fork_started', 'session.updated']

/** A tenant's session is a customer's and not the user's, and what an agent reads goes to its model's provider. */
const isOut = ({ private: isPrivate, status, tenant }: SessionRow): boolean =>
  isPrivate || status === 'deleted' || status === 'purged' || tenant !== null

/** Which sessions an agent may know of. It remembers its answers, so it serves one call. */
export class Visibility {
  readonly #log: LogReader
  readonly #sessions = new Map<string, Promise<SessionRow | undefined>>()

  constructor(log: LogReader) {
    this.#log = log
  }

  /** The session, unless it or one that it draws on is deleted, private or a tenant's, or was written to in private. */
  find(sessionId: string): Promise<SessionRow | undefined> {
    return ensure(this.#sessions, sessionId, async () => {
      const lineage = await this.#lineageOf(sessionId)
      if (isShared(sessionId) || lineage.some(isOut)) return undefined
      return (await this.#wasWrittenInPrivate(lineage)) ? undefined : lineage[0]
    })
  }

  /** By the id as an agent is shown it, or its start. A hidden session fails as an absent one does, and rivals none. */
  async resolve(text: string): Promise<SessionRow> {
    const [start = ''] = text.split(MASK)
    const exact = await findSession(this.#log.db, storable(text))
    const rows = exact ? [exact] : []
    const isExact = exact && (await redact(text)) === text && (await this.find(exact.sessionId))
    if (isExact) return isExact
    rows.push(...(await sessionsStartingWith(this.#log.db, storable(start))))
    const shown = await redact(rows.map((row) => row.sessionId))
    const fitting = new Map<string | null, SessionRow>()
    for (const [at, row] of rows.entries()) {
      const fits = shown[at]?.toLowerCase().startsWith(text.toLowerCase())
      if (fits && (await this.find(row.sessionId))) fitting.set(row.sessionId, row)
    }
    const [first, second] = [...fitting.values()].filter(
      (row) => !(row.relation === 'subagent' && fitting.has(row.parentId)),
    )
    if (!first) throw new JournalError('session_not_found', 'No session has this id. Take one from list_sessions.')
    if (second)
      throw new JournalError('session_ambiguous', 'Several sessions have an id that starts so. Give more of it.')
    return first
  }

  /** A subagent, a fork and a continuation repeat what their parent was told. A reset begins with nothing. */
  async #lineageOf(sessionId: string): Promise<SessionRow[]> {
    const lineage: SessionRow[] = []
    for (let id: string | null = sessionId; id !== null && !lineage.some((row) => row.sessionId === id); ) {
      const session: SessionRow | undefined = await findSession(this.#log.db, id)
      if (session) lineage.push(session)
      id = session && session.relation !== 'reset' ? session.parentId : null
    }
    return lineage
  }

  /** Later answers, summaries and titles may repeat a private message, so leaving out only that one would not do. */
  async #wasWrittenInPrivate(lineage: SessionRow[]): Promise<boolean> {
    const streams = lineage.map(({ sessionId }) => sessionStream(sessionId))
    for (const [at, stream] of streams.entries()) {
      for (const [after, before] of await this.#privatePeriodsOf(stream)) {
        const written = await this.#log.db
          .selectFrom('events')
          .select('position')
          .where('stream', 'in', streams.slice(0, at + 1))
          .where('type', '=', 'messages.appended')
          .where('position', '>', after)
          .where('position', '<', before)
          .limit(1)
          .executeTakeFirst()
        if (written) return true
      }
    }
    return false
  }

  async #privatePeriodsOf(stream: string): Promise<PrivatePeriod[]> {
    const switches: [position: number, isPrivate: boolean][] = []
    for (const type of CHANGES) {
      for await (const event of scanDecoded(this.#log, { stream, type })) {
        const isPrivate = changeOf(event)?.private
        if (typeof isPrivate === 'boolean') switches.push([event.position, isPrivate])
      }
    }
    return switches
      .sort(([a], [b]) => a - b)
      .flatMap(([position, isPrivate], at): PrivatePeriod[] =>
        isPrivate ? [[position, switches[at + 1]?.[0] ?? Number.MAX_SAFE_INTEGER]] : [],
      )
  }
}
