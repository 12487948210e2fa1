import { existsSync } from 'node:fs'
import { isDeleted } from '../../../projections/session-queries.js'
import type { Agent } from '../../agents/agent.js'
import type { Log } from '../../log/log.js'
import type { Ingestion } from '../stores/store-kind.js'
import type { RestoreReport } from './restoration.js'
import { restore } from './restore.js'

/** Writes a session's missing files back in place, and changes no file that is there. */
export async function putBack(
  log: Log,
  ingestion: Ingestion,
  agents: readonly Agent[],
  sessionId: string,
  signal: AbortSignal,
): Promise<RestoreReport> {
  const ids = [sessionId, ...(await othersInLostDatabases(ingestion, sessionId))]
  return restore(log, ingestion, agents, { ids, missing: true, onlyCreates: true, signal })
}

/** A database must come back with all its sessions, since none can be added once it is there. */
async function othersInLostDatabases({ log, known, stores }: Ingestion, id: string): Promise<Set<string>> {
  const lost = (await known.documents({ sessionIds: [id] })).filter(({ path, detail }) => {
    const store = stores.ofDocument(detail.document)
    return store.kind === 'sqlite' && store.write && !existsSync(path as string)
  })
  const others = new Set<string>()
  for (const { sessionId, path, detail } of lost.length > 0 ? await known.documents() : []) {
    if (sessionId === '' || sessionId === id || detail.absent || !lost.some((own) => own.path === path)) continue
    if (!(await isDeleted(log.db, sessionId))) others.add(sessionId)
  }
  return others
}
