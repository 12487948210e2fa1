import type { LogEvent, SourceRef } from '../src/model/event.js'
import type { Rows } from '../src/model/projection.js'
import { locationOf, sourceKey } from '../src/model/source.js'
import { sources } from './sources.js'

export type OffloadType = 'source.offloaded' | 'source.returned'

export function isOffload({ type }: LogEvent): boolean {
  return type === 'source.offloaded' || type === 'source.returned'
}

/** Marks a file as gone on purpose, or as back. Any other event of its source takes the mark away too. */
export async function foldOffload(rows: Rows, event: LogEvent): Promise<void> {
  const location = locationOf(event)
  const known = location && (await rows.get(sources, event.sessionId ?? '', sourceKey(location)))
  if (!known || known.detail.source !== (event.header as SourceRef).source) return
  const offloaded = event.type === 'source.offloaded' || undefined
  rows.put(sources, { ...known, detail: { ...known.detail, offloaded } })
}
