import { matching } from '../../projections/session-queries.js'
import type { HostReader } from '../log/event-queries.js'
import { checkOptions } from '../model/check.js'
import { take } from '../model/page.js'
import { FILTER_RULES, type SessionFilters } from '../model/session-info.js'
import { scanSessions } from './list-sessions.js'

export async function listProjects(log: HostReader, filters: SessionFilters): Promise<string[]> {
  checkOptions(filters, FILTER_RULES)
  const rows =
    filters.missing === undefined
      ? await log.db.selectFrom('sessions').select('cwd').distinct().where(matching(filters)).execute()
      : await take(scanSessions(log, filters), Number.POSITIVE_INFINITY)
  return [...new Set(rows.flatMap(({ cwd }) => cwd || []))].sort()
}
