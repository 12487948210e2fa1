import { isDeepStrictEqual } from 'node:util'
import type { SessionStoreEntry } from '@anthropic-ai/claude-agent-sdk'
import type { Journal, Session } from '../../index.js'
import { FORMAT } from './keys.js'
import { loadEntries, uuidOf } from './load-entries.js'

const MOST_IDS = 1000

/** Where in the session's entries a replay has got to, if the last batch was part of one. */
export type ReplayPoint = number | undefined

/**
 * Stores a batch. The journal leaves out a repeat that has a uuid. One that has none, such as a title, is a repeat only
 * within a replay: a retry, a second import, or a batch that a sync overtook. Stored again, it would undo a rename.
 */
export async function mirror(
  journal: Journal,
  session: Session,
  batch: SessionStoreEntry[],
  reached: ReplayPoint,
): Promise<ReplayPoint> {
  const ids = batch.flatMap((entry) => uuidOf(entry) ?? []).slice(0, MOST_IDS)
  const isReplay = reached !== undefined || (await session.transcript({ ids, limit: 1 })).items.length > 0
  if (!isReplay) return void (await session.append(batch, { format: FORMAT }))

  const stored = await loadEntries(journal, session.id)
  const places = new Map(stored.map((entry, index) => [uuidOf(entry), index]))
  let next = reached ?? 0
  // Until a uuid shows that this batch is a replay too, only an exact continuation counts as one.
  const mayLookAhead = ids.some((id) => places.has(id))
  const fresh = batch.filter((entry) => {
    const uuid = uuidOf(entry)
    const place = uuid ? places.get(uuid) : placeOf(entry, stored, next, mayLookAhead)
    if (place !== undefined) next = place + 1
    else if (uuid || !mayLookAhead) next = stored.length
    return uuid !== undefined || place === undefined
  })
  await session.append(fresh, { format: FORMAT })
  return next < stored.length ? next : undefined
}

function placeOf(
  entry: SessionStoreEntry,
  stored: SessionStoreEntry[],
  from: number,
  mayLookAhead: boolean,
): number | undefined {
  const end = mayLookAhead ? stored.length : from + 1
  for (let place = from; place < end; place++) if (isDeepStrictEqual(stored[place], entry)) return place
  return undefined
}
