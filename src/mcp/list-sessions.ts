import { z } from 'zod'
import type { SessionCursor } from '../../projections/session-queries.js'
import type { Log } from '../log/log.js'
import { scanSessions, sessionCursors } from '../sessions/list-sessions.js'
import { argumentsOf, CURSOR, FILTERS, Filters, TEXT } from './filters.js'
import { briefly, maskSession, timesOf } from './masked-session.js'
import { goOnWith, Reply } from './reply.js'
import { Visibility } from './visibility.js'

export const LIST_ARGUMENTS = argumentsOf({
  ...FILTERS,
  parent: TEXT.optional().describe("A session's id: list its subagents and forks"),
  limit: z.int().min(1).max(1000).optional().describe('20 by default'),
  cursor: CURSOR,
})

export async function listSessions(log: Log, args: z.infer<typeof LIST_ARGUMENTS>): Promise<string> {
  const filters = new Filters(args)
  const visibility = new Visibility(log)
  const parent = args.parent && (await visibility.resolve(args.parent)).sessionId
  const reply = new Reply()
  let left = args.limit ?? 20
  let last: SessionCursor | undefined
  for await (const row of scanSessions(log, { ...filters.stored, parent }, sessionCursors.read(args.cursor))) {
    if (row.messageCount === 0 || !filters.overlaps(row.createdAt, row.updatedAt)) continue
    const session = await maskSession(row)
    if (!filters.hasProject(session) || !(await visibility.find(row.sessionId))) continue
    const record = { ...briefly(session), ...timesOf(row), messages: row.messageCount }
    if ((left-- === 0 || !reply.add(record)) && last) return reply.end(goOnWith({ cursor: sessionCursors.write(last) }))
    last = [row.updatedAt, row.updatedBy]
  }
  return reply.end(last ? 'No more sessions match.' : 'No sessions match.')
}
