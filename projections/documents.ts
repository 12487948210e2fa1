import type { DocumentChange, DocumentHeader, ItemMessage } from '../src/model/document.js'
import type { LogEvent } from '../src/model/event.js'
import { keyFor } from '../src/model/ids.js'
import { givenKey } from '../src/model/message-key.js'
import type { Database, Rows } from '../src/model/projection.js'
import { fullPath, type Location, locationOf } from '../src/model/source.js'
import { decodeRow, type Row, type Table } from '../src/model/table.js'
import { adoptFormat, adoptParent, type SessionRow } from './sessions.js'
import { counts, transcript } from './transcript.js'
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
}

export type DocumentWatermark = Watermark<DocumentState>

const documents = watermarks<DocumentState>()

const documentKey = (document: string): string => `document:${keyFor(document)}`

export async function itemsOf(db: Database, sessionId: string): Promise<ItemRow[]> {
  const rows = await db.selectFrom('items').selectAll().where('sessionId', '=', sessionId).orderBy('key').execute()
  return rows.map((row) => decodeRow(items, row))
}

/** `session` is absent for the part of a file that belongs to no session. */
export async function foldDocument(rows: Rows, session: SessionRow | undefined, event: LogEvent): Promise<void> {
  const sessionId = session?.sessionId ?? ''
  const { document, format, generation, parent } = event.header as DocumentHeader
  const change = event.body as DocumentChange
  const keyOf = (item: string): string => keyFor(`${document} ${item}`)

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
  const broken = change.digest ? undefined : (change.broken ?? known?.broken)
  const detail = { ...location, document, source, generation, digest: change.digest, absent: change.absent, broken }
  rows.put(documents, {
    sessionId,
    key,
    kind: 'document',
    position: event.position,
    host: location.host,
    path: fullPath(location),
    detail,
  })
  if (!session) return
  adoptFormat(session, format)
  // The web interface's sessions are in the agent's database too, and are the interface's.
  if (format === 'hermes-webui' && session.format === 'hermes') session.format = format
  adoptParent(session, parent)
  await arrange(rows, session, change)
}

async function arrange(rows: Rows, session: SessionRow, { states = [], order = [] }: DocumentChange): Promise<void> {
  for (const id of [...states.map(([id]) => id), ...order]) rows.want(transcript, session.sessionId, givenKey(id))
  for (const [id, state] of states) {
    const row = await rows.get(transcript, session.sessionId, givenKey(id))
    if (!row) continue
    session.messageCount += counts({ ...row, state }) - counts(row)
    rows.put(transcript, { ...row, state, born: state === 'rewound' ? null : row.born })
  }
  for (const id of order) {
    const row = await rows.get(transcript, session.sessionId, givenKey(id))
    if (row) rows.put(transcript, { ...row, ordinal: ++session.lastOrdinal })
  }
}
