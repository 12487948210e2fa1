import { type Place, type Registration, sinkNameOf } from '../../../../projections/outbox.js'
import type { Pacing } from '../../../../projections/pacing.js'
import { listWatermarks } from '../../../../projections/watermarks.js'
import { type Check, note, run, unsafe } from '../finding.js'

/** Also those that only another program defines. A sink that was removed has no pacing. */
export const heldUpSinks: Check = async function* ({ log: { db } }) {
  const inUse = new Set((await listWatermarks<Registration>(db, 'outbox')).map(sinkNameOf))
  for (const pacing of await listWatermarks<Pacing>(db, 'pacing')) {
    const name = sinkNameOf(pacing)
    inUse.add(name)
    if (pacing.detail.error)
      yield note(
        'sink_paused',
        {},
        `The sink "${name}" is paused. ${pacing.detail.error} ${run('outbox', 'drain', name)}`,
      )
  }
  for (const place of await listWatermarks<Place>(db, 'sink')) {
    const name = sinkNameOf(place)
    for (const { slice, refused } of inUse.has(name) ? place.detail.open : []) {
      if (refused === undefined) continue
      yield unsafe(
        'slice_refused',
        { sessionId: place.sessionId },
        `The sink "${name}" refused ${slice} (${refused}). ${run('outbox', 'retry', name)}`,
      )
    }
  }
}
