import type { Family, LogEvent } from '../src/model/event.js'
import { fullPath, locationOf, sourceKey } from '../src/model/source.js'
import type { CorePart, Fold, Folding, SessionFolding } from './part.js'
import { advanceSource, type FileEvent, type OffloadType, rootKey, roots, sources } from './sources.js'

export const sourcesPart: CorePart = {
  name: 'sources',
  version: 1,
  tables: [],
  want(rows, sessionId, event): void {
    const location = locationOf(event)
    if (location) rows.want(sources, sessionId, sourceKey(location))
  },
  sessionEvents: {
    'messages.appended': foldFile,
    'source.opened': foldFile,
    'source.stored': foldFile,
    'source.moved': foldFile,
    'source.released': foldFile,
    'source.retired': foldFile,
  } satisfies Fold<FileEvent>,
  otherEvents: {
    'source.registered'({ rows }, { meta: { host = '', root: path = '' } = {}, position, body }) {
      rows.put(roots, { sessionId: '', key: rootKey(host, path), kind: 'root', position, host, path, detail: body })
    },
    'source.offloaded': foldOffload,
    'source.returned': foldOffload,
  } satisfies Fold<Exclude<Family<'source'>, FileEvent>, Folding>,
}

async function foldFile(folding: SessionFolding, event: LogEvent<FileEvent>): Promise<void> {
  const location = locationOf(event)
  if (!location) return
  const { rows, session } = folding
  const { sessionId } = session
  const { position, meta } = event
  const key = sourceKey(location)
  const oldKey = meta?.movedFrom ?? key
  let known = await rows.get(sources, sessionId, meta?.inheritsFrom ?? oldKey)
  if (known && meta?.inheritsFrom) {
    const { source = 0, sourceThere } = event.header
    known = { ...known, detail: { ...known.detail, source, sourceThere } }
    session.sourceCount = Math.max(session.sourceCount, source)
  }
  folding.sourceBefore = known?.detail
  const detail = advanceSource(known?.detail, event)
  if (key !== oldKey || !detail) rows.delete(sources, sessionId, oldKey)
  if (detail) {
    const { host } = location
    rows.put(sources, { sessionId, key, kind: 'source', position, host, path: fullPath(location), detail })
  }
  // Under a key of its own, since the session may come to have another source at that path.
  if (known && event.type === 'source.retired') {
    const retired = { ...known.detail, broken: event.header.broken }
    rows.put(sources, { ...known, key: `retired:${known.detail.source}`, kind: 'retired', position, detail: retired })
  }
}

/** Marks a file as gone on purpose, or as back. Any other event of its source takes the mark away too. */
async function foldOffload({ rows }: Folding, event: LogEvent<OffloadType>): Promise<void> {
  const location = locationOf(event)
  const known = location && (await rows.get(sources, event.sessionId ?? '', sourceKey(location)))
  if (!known || known.detail.source !== event.header.source) return
  const offloaded = event.type === 'source.offloaded' || undefined
  rows.put(sources, { ...known, detail: { ...known.detail, offloaded } })
}
