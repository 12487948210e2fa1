import type { Database } from '../src/model/projection.js'
import { decodeRow, type Row, type Table } from '../src/model/table.js'

/** How far something has followed something else. It moves only in the commit that makes its claim true. */
export interface Watermark<Detail = unknown> extends Row {
  kind:
    | 'projection'
    | 'rebuild'
    | 'root'
    | 'source'
    | 'retired'
    | 'document'
    | 'stamp'
    | 'backup'
    | 'outbox'
    | 'sink'
    | 'pacing'
    | 'purge'
  /** The last event that it covers. */
  position: number
  /** For what is on a disk: the machine and the full path. */
  host: string | null
  path: string | null
  detail: Detail
}

const table: Table<Watermark> = {
  name: 'watermarks',
  columns: { kind: 'text', position: 'integer', host: 'text', path: 'text', detail: 'json' },
  indexes: [{ columns: ['path'], sparse: true }],
}

/** The one table, typed for one kind of row. */
export function watermarks<Detail = unknown>(): Table<Watermark<Detail>> {
  return table
}

export async function findWatermark<Detail>(
  db: Database,
  sessionId: string,
  key: string,
): Promise<Watermark<Detail> | undefined> {
  const row = await db
    .selectFrom('watermarks')
    .selectAll()
    .where('sessionId', '=', sessionId)
    .where('key', '=', key)
    .executeTakeFirst()
  return row && decodeRow(watermarks<Detail>(), row)
}

export interface WatermarkQuery {
  host?: string
  path?: string
  sessionIds?: readonly string[]
}

export async function listWatermarks<Detail>(
  db: Database,
  kind: Watermark['kind'] | Watermark['kind'][],
  { host, path, sessionIds }: WatermarkQuery = {},
): Promise<Watermark<Detail>[]> {
  if (sessionIds?.length === 0) return []
  let query = db.selectFrom('watermarks').selectAll().where('kind', 'in', [kind].flat())
  if (host !== undefined) query = query.where('host', '=', host)
  if (path !== undefined) query = query.where('path', '=', path)
  if (sessionIds) query = query.where('sessionId', 'in', sessionIds)
  const rows = (await query.execute()).map((row) => decodeRow(watermarks<Detail>(), row))
  return rows.sort((a, b) => a.position - b.position)
}
