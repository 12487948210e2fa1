import type { EventRow } from '../engines/engine.js'
import type { EventRef, Origin } from '../model/event.js'
import { asObject, tryParse } from '../model/json.js'
import type { Database } from '../model/projection.js'
import { withoutViews } from './views.js'

/** Of a row that was pulled from another journal, `meta.origin`. */
export function pulledOrigin({ meta }: Pick<EventRow, 'meta'>): Origin | undefined {
  return meta?.includes('"origin":') ? (asObject(tryParse(meta)).origin as Origin | undefined) : undefined
}

/** Names a row's event as every machine does. */
export function originOf(row: Pick<EventRow, 'journalId' | 'position' | 'hash' | 'meta'>): EventRef {
  const { journalId, position, hash } = pulledOrigin(row) ?? row
  return { journalId, position, hash }
}

/** Where this journal has an event, pulled or as its own. */
export async function localPositionOf(
  db: Database,
  { position, hash }: Omit<EventRef, 'journalId'>,
): Promise<number | undefined> {
  const whole = withoutViews(db)
  const pulled = whole.selectFrom('origins').select('position').where('sessionId', '=', '').where('key', '=', hash)
  const own = whole.selectFrom('events').select('position').where('position', '=', position).where('hash', '=', hash)
  return (await pulled.unionAll(own).executeTakeFirst())?.position
}
