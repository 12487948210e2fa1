import { join } from 'node:path'
import { findSession } from '../../../projections/session-queries.js'
import { listWatermarks } from '../../../projections/watermarks.js'
import type { Log } from '../../log/log.js'
import { asObject } from '../../model/json.js'
import { TOMBSTONES } from '../../sources/documents/hermes-webui.js'
import { lastSynced, readJson } from './read-json.js'

/** Whether the journal's user deleted or purged it. A subagent goes with its parent. */
export async function isDeleted({ db }: Log, sessionId: string): Promise<boolean> {
  const session = await findSession(db, sessionId)
  const parent = session?.relation === 'subagent' ? await findSession(db, session.parentId as string) : undefined
  return [session, parent].some((row) => row?.status === 'deleted' || row?.status === 'purged')
}

export async function isOffloaded({ db, hostScope: host }: Log, path: string): Promise<boolean> {
  const known = await listWatermarks<{ offloaded?: unknown }>(db, ['source', 'document'], { host, path })
  return known.some(({ detail }) => detail.offloaded)
}

/** The ids that hermes-webui lists as deleted. A list that cannot be read throws, since any session may be on it. */
export async function tombstonesIn(log: Log, folder: string): Promise<Set<unknown>> {
  const path = join(folder, TOMBSTONES)
  const { ids } = asObject((await readJson(log, path)) ?? (await lastSynced(log, path)) ?? { ids: [] })
  if (!Array.isArray(ids)) throw new SyntaxError('it holds no list of ids')
  return new Set(ids)
}
