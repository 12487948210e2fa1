import { listWatermarks, watermarks } from '../../../projections/watermarks.js'
import type { Log } from '../../log/log.js'
import { digestOf } from '../../model/ids.js'

/** A file as it was when it was last read whole. It is no event: without it, the file is only read again. */
export interface Stamp {
  stamp: string
  recognised: boolean
}

export async function knownStamps({ db, hostScope: host }: Log, path?: string): Promise<Map<string, Stamp>> {
  const rows = await listWatermarks<Stamp>(db, 'stamp', { host, path })
  return new Map(rows.map(({ path, detail }) => [path as string, detail]))
}

export function saveStamp(log: Log, path: string, detail: Stamp): Promise<void> {
  const key = `stamp:${digestOf(`${log.hostScope}\n${path}`)}`
  return log.submit({
    bytes: 0,
    decide: async ({ rows }) =>
      rows.put(watermarks<Stamp>(), { sessionId: '', key, kind: 'stamp', position: 0, host: log.host, path, detail }),
  })
}
