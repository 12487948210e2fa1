import { type DocumentState, documentKey, documents, items } from '../../projections/documents.js'
import { getSession } from '../../projections/sessions.js'
import { sources } from '../../projections/sources.js'
import type { DocumentChange, DocumentHeader, ItemChange } from '../model/document.js'
import type { Draft, Meta, SourceRef } from '../model/event.js'
import { storable } from '../model/ids.js'
import { defined } from '../model/json.js'
import type { Rows } from '../model/projection.js'
import { fullPath, isPulled, type Location, machineOf, pulledHost, pulledTag, sourceKey } from '../model/source.js'
import { digestOfHashes } from './stores/documents/plan-change.js'

/**
 * Another journal's event about a file, as it is stored here. Each journal numbers a session's sources and names its
 * documents by itself, and machines can have the same name and paths. So the file gets a host, a number and a name that
 * no other has here. `writer` names the backup that the event came in.
 */
export async function asLocalSource<D extends Draft>(rows: Rows, draft: D, writer: string): Promise<D> {
  const { header, meta, sessionId = '' } = draft
  const path = (header as Partial<SourceRef> | undefined)?.path
  if (path === undefined) return draft
  const [given, root] = [storableText(meta?.host), storableText(meta?.root)]
  const host = isPulled(given) ? given : pulledHost(writer, given)
  const location = { host, root, path: storableText(path) }
  const local =
    draft.type === 'document.changed'
      ? { header: await documentHeader(rows, sessionId, location, draft.header, draft.body) }
      : await sourceFields(rows, sessionId, location, draft)
  return {
    ...draft,
    header: defined({ ...header, ...local.header, path: location.path }),
    meta: defined({ ...meta, ...('meta' in local && local.meta), host, root }),
  }
}

const storableText = (value: unknown): string => (typeof value === 'string' ? storable(value) : '')

async function sourceFields(
  rows: Rows,
  sessionId: string,
  location: Location,
  { type, header, meta }: Draft,
): Promise<{ header: Omit<SourceRef, 'path'>; meta: Meta }> {
  const { source: given, sourceThere = given } = header as SourceRef
  const fields = (source: number, links: Meta = {}, inherits?: number): Awaited<ReturnType<typeof sourceFields>> => ({
    header: { source, sourceThere, inherits },
    meta: { movedFrom: undefined, inheritsFrom: undefined, ...links },
  })
  const known = meta?.movedFrom === undefined && (await rows.get(sources, sessionId, sourceKey(location)))
  if (known) return fields(known.detail.source)
  const next = ((await getSession(rows, sessionId))?.sourceCount ?? 0) + 1
  if (type === 'source.opened' && header.generation === 1) return fields(next)

  const namesakes = (await rows.find(sources, (eb) => eb.and({ sessionId, kind: 'source' })))
    .filter(({ host }) => machineOf(host) === machineOf(location.host))
    .filter(({ detail }) => (detail.sourceThere ?? detail.source) === sourceThere)
    .filter(({ path }) => type === 'source.moved' || path === fullPath(location))
    .sort((a, b) => b.position - a.position)
  const moved = namesakes.find(({ host }) => host === location.host)
  if (moved) return fields(moved.detail.source, { movedFrom: moved.key })
  // A journal that was recovered or copied goes on with its files in another backup.
  const [before] = namesakes
  const goesOn = ['messages.appended', 'source.stored', 'source.opened', 'source.moved'].includes(type)
  return before && goesOn ? fields(next, { inheritsFrom: before.key }, before.detail.source) : fields(next)
}

const PULLED_NAME = /(?<=^[^/]*\/)@[0-9a-f]{16}:/

/** The store's name stays in front, and a copy's number at the end. */
async function documentHeader(
  rows: Rows,
  sessionId: string,
  location: Location,
  header: DocumentHeader,
  change: DocumentChange,
): Promise<Partial<DocumentHeader>> {
  const name = storableText(header.document).replace(PULLED_NAME, '')
  const document = name.includes('/') ? name.replace('/', `/@${pulledTag(location.host)}:`) : `/${name}`
  const fresh = { document, inherits: undefined, lacksStart: undefined }
  const gives = (held: readonly Pick<ItemChange, 'key' | 'at' | 'hash'>[]): boolean =>
    digestOfHashes(held) === change.digest
  if (await rows.get(documents, sessionId, documentKey(document))) return fresh
  if (change.digest ? gives(change.items ?? []) : !change.absent) return fresh

  // It only says what has changed, so it began in another backup.
  const isNamesake = (other: DocumentState): boolean =>
    other.document.replace(PULLED_NAME, '') === name && machineOf(other.host) === machineOf(location.host)
  const before = (await rows.find(documents, (eb) => eb.and({ sessionId, kind: 'document' })))
    .sort((a, b) => b.position - a.position)
    .map(({ detail }) => detail)
    .filter(isNamesake)
  for (const other of before) {
    const stored = await rows.find(items, (eb) => eb.and({ sessionId, document: other.document }))
    const held = new Map<string, Pick<ItemChange, 'key' | 'at' | 'hash'>>()
    for (const { item, at, hash, removed } of stored)
      if (!removed) held.set(item, { key: item, at: at ?? undefined, hash })
    for (const item of change.items ?? []) held.set(item.key, item)
    for (const key of change.removed ?? []) held.delete(key)
    if (change.absent || gives([...held.values()])) return { ...fresh, inherits: other.document }
  }
  return before.length > 0 ? { ...fresh, lacksStart: true } : fresh
}
