import { SNAPSHOT_FORMAT } from '../formats/snapshot.js'
import { scanEvents } from '../log/event-queries.js'
import { decodeEvent } from '../log/event-row.js'
import type { SliceHeader } from '../model/event.js'
import { sessionStream } from '../model/ids.js'
import { asObject, asText } from '../model/json.js'
import type { Message } from '../model/message.js'
import type { Database } from '../model/projection.js'
import type { Repair } from './repairs.js'

/** Finds the messages whose `parentUuid` names no record of the session, as after a damaged line. */
export async function findGaps(db: Database, sessionId: string, context: readonly Message[]): Promise<Repair[]> {
  const ids = new Set(context.map(({ id }) => id))
  // The first message may well go on from another session.
  const suspects = context.slice(1).flatMap(({ id, raw }) => {
    const parent = asText(asObject([raw].flat()[0]).parentUuid)
    return parent && !ids.has(parent) ? [{ id, parent }] : []
  })
  if (suspects.length === 0) return []

  // Most such parents are records that are not messages, which only the log has.
  const recorded = await recordedUuids(db, sessionId)
  return suspects
    .filter(({ id, parent }) => recorded.has(id) && !recorded.has(parent))
    .map(({ id }) => ({ kind: 'history_gap', messageId: id }))
}

/** Leaves out a fork's and an export's copies, which come without the records between the messages. */
async function recordedUuids(db: Database, sessionId: string): Promise<Set<unknown>> {
  const uuids = new Set<unknown>()
  for await (const row of scanEvents(db, { stream: sessionStream(sessionId), type: 'messages.appended', after: 0 })) {
    const { header, decoded } = decodeEvent(row)
    if ((header as SliceHeader).format === SNAPSHOT_FORMAT) continue
    for (const { record } of decoded?.entries ?? []) uuids.add(record.uuid)
  }
  return uuids
}
