import { type Database, decodeRow, type Row, type Table } from '../src/model/projection.js'
import { type HostScope, PULLED_PREFIX } from '../src/model/source.js'

/** The kinds that a replay of the log gives again. */
export const FOLDED_KINDS = ['root', 'source', 'retired', 'document', 'outbox', 'sink'] as const

/** How far something has followed something else. It moves only in the commit that makes its claim true. */
export interface Watermark<Detail = unknown> extends Row {
  /** The kinds that are not folded say how far some work has got, which a replay of the log cannot tell. */
  kind:
    | (typeof FOLDED_KINDS)[number]
    | 'projection'
    | 'rebuild'
    | 'refold'
    | 'backup'
    | 'remote'
    | 'purge'
    | 'erasure'
    | 'replaced'
    | 'vacuum'
    | 'pulled'
    | 'merge'
  /** The last event that it covers. */
  position: number
  /** For what is on a disk: the machine and the full path. */
  host: string | null
  path: string | null
  detail: Detail
}

declare module '../src/model/projection.js' {
  interface Tables {
    watermarks: Stored<Watermark>
  }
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
  const query = db.selectFrom('watermarks').where((eb) => eb.and({ sessionId, key }))
  const row = await query.selectAll().executeTakeFirst()
  return row && decodeRow(watermarks<Detail>(), row)
}

export interface WatermarkQuery {
  /** Only what is on this machine. */
  here?: HostScope
  path?: string | readonly string[]
  sessionIds?: readonly string[]
}

export async function listWatermarks<Detail>(
  db: Database,
  kind: Watermark['kind'] | Watermark['kind'][],
  { here, path, sessionIds }: WatermarkQuery = {},
): Promise<Watermark<Detail>[]> {
  if (sessionIds?.length === 0) return []
  let query = db.selectFrom('watermarks').selectAll().where('kind', 'in', [kind].flat())
  if (here?.hostScope !== undefined) query = query.where('host', '=', here.hostScope)
  else if (here) query = query.where('host', 'not like', `${PULLED_PREFIX}%`)
  if (path !== undefined) query = query.where('path', 'in', [path].flat())
  if (sessionIds) query = query.where('sessionId', 'in', sessionIds)
  const rows = (await query.execute()).map((row) => decodeRow(watermarks<Detail>(), row))
  return rows.sort((a, b) => a.position - b.position)
}
