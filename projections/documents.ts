import type { DocumentChange, ItemMessage } from '../src/model/document.js'
import type { Family, LogEvent } from '../src/model/event.js'
import { keyFor } from '../src/model/ids.js'
import { type Database, decodeRow, type Row, type Table } from '../src/model/projection.js'
import { fullPath, type Location, locationOf } from '../src/model/source.js'
import type { CorePart, Fold, Folding } from './part.js'
import type { SessionRow } from './sessions.js'
import { type Watermark, watermarks } from './watermarks.js'

/** One row for each record that a document has or had, to tell what a save changed. */
export interface ItemRow extends Row {
  document: string
  item: string
  hash: string
  at: number | null
  removed: boolean
  message: ItemMessage | null
}

declare module '../src/model/projection.js' {
  interface Tables {
    items: Stored<ItemRow>
  }
}

export const items: Table<ItemRow> = {
  name: 'items',
  columns: { document: 'text', item: 'text', hash: 'text', at: 'integer', removed: 'boolean', message: 'json' },
}

/** What the journal holds of one session in one document. */
export interface DocumentState extends Location, Pick<DocumentChange, 'digest' | 'absent' | 'broken'> {
  document: string
  /** Counted with the session's other sources. */
  source: number
  generation: number
  lacksStart?: true
}

export type DocumentWatermark = Watermark<DocumentState>

export const documents: Table<DocumentWatermark> = watermarks<DocumentState>()

export const documentKey = (document: string): string => `document:${keyFor(document)}`

export async function itemsOf(db: Database, sessionId: string): Promise<ItemRow[]> {
  const rows = await db.selectFrom('items').selectAll().where('sessionId', '=', sessionId).orderBy('key').execute()
  return rows.map((row) => decodeRow(items, row))
}

/** `document.stored` only holds the values. */
const fold: Fold<Exclude<Family<'document'>, 'document.stored'>, Folding> = { 'document.changed': foldChange }

export const documentsPart: CorePart = {
  name: 'documents',
  version: 1,
  tables: [items],
  sessionEvents: fold,
  otherEvents: fold,
}

/** `session` is absent for the part of a file that belongs to no session. */
async function foldChange(
  { rows, session }: Folding & { session?: SessionRow },
  event: LogEvent<'document.changed'>,
): Promise<void> {
  const sessionId = session?.sessionId ?? ''
  const { document, generation, inherits } = event.header
  const change = event.body
  const keyOf = (item: string): string => keyFor(`${document} ${item}`)

  if (inherits !== undefined)
    for (const row of await rows.find(items, (eb) => eb.and({ sessionId, document: inherits })))
      rows.put(items, { ...row, key: keyOf(row.item), document })
  for (const { key: item, hash, at = null, message = null } of change.items ?? []) {
    rows.put(items, { sessionId, key: keyOf(item), document, item, hash, at, removed: false, message })
  }
  for (const item of change.removed ?? []) rows.want(items, sessionId, keyOf(item))
  for (const item of change.removed ?? []) {
    const row = await rows.get(items, sessionId, keyOf(item))
    // A message's row stays, so that the message is known when it comes back.
    if (row?.message) rows.put(items, { ...row, removed: true })
    else rows.delete(items, sessionId, keyOf(item))
  }

  const key = documentKey(document)
  const location = locationOf(event) as Location
  const known = (await rows.get(documents, sessionId, key))?.detail
  const source = known?.source ?? (session ? ++session.sourceCount : 0)
  const lacksStart = known?.lacksStart ?? event.header.lacksStart
  const broken = lacksStart ?? (change.digest ? undefined : (change.broken ?? known?.broken))
  const detail = {
    ...location,
    document,
    source,
    generation,
    digest: change.digest,
    absent: change.absent,
    broken,
    lacksStart,
  }
  rows.put(documents, {
    sessionId,
    key,
    kind: 'document',
    position: event.position,
    host: location.host,
    path: fullPath(location),
    detail,
  })
}
