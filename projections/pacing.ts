import type { Rows } from '../src/model/projection.js'
import { watermarks } from './watermarks.js'

/** When a sink may next be called. It is shared by all processes, but is no event: losing it costs one early call. */
export interface Pacing {
  /** By the rate limit, or because the service asked. */
  notBefore: number
  /** By the journal's own back-off, which a drain that a person asks for does not wait out. */
  retryAt?: number
  failures: number
  error?: string
  /** The session that the failed call was for. Its text may be in the error. */
  failedOn?: string
  /** How often each slice has failed in a way that its content may have caused. */
  suspects?: Record<string, number>
}

export const pacings = watermarks<Pacing>()

export function afterPurge({ failedOn: _, ...pacing }: Pacing): Pacing {
  return { ...pacing, error: 'It failed on a session that has since been purged.' }
}

/** A pacing belongs to no session, so clearing a purged session's rows does not reach it. */
export async function forgetErrors(rows: Rows, sessionId: string): Promise<void> {
  for (const row of await rows.find(pacings, (eb) => eb.and({ sessionId: '', kind: 'pacing' })))
    if (row.detail.failedOn === sessionId) rows.put(pacings, { ...row, detail: afterPurge(row.detail) })
}
