import { sql } from 'kysely'
import type { SourceState, SourceWatermark } from '../../projections/sources.js'
import { listWatermarks, type WatermarkQuery, watermarks } from '../../projections/watermarks.js'
import { createTable } from '../engines/create-table.js'
import type { Engine } from '../engines/engine.js'
import { type Database, decodeRow, type Row, type Rows, type Stored, type Table, untyped } from '../model/projection.js'
import { inodeOf } from '../model/source.js'
import type { LogStorage } from './event-queries.js'

/** What is worth remembering but is no event. Losing a row costs one more read of a file, or one early call of a sink. */
export interface CacheRow<Detail = unknown> extends Row {
  kind: 'stamp' | 'marks' | 'pacing' | 'confirmed' | 'offload' | 'purged' | 'removals' | 'claims'
  host: string | null
  path: string | null
  detail: Detail
}

declare module '../model/projection.js' {
  interface Tables {
    cache: Stored<CacheRow>
  }
}

const table: Table<CacheRow> = {
  name: 'cache',
  columns: { kind: 'text', host: 'text', path: 'text', detail: 'json' },
  indexes: [{ columns: ['path'], sparse: true }],
}

const COLUMNS = ['sessionId', 'key', 'kind', 'host', 'path', 'detail'] as const

/** The one table, typed for one kind of row. */
export function cache<Detail>(): Table<CacheRow<Detail>> {
  return table
}

/** Makes the table, and takes over the rows that version 0.1 keeps among the watermarks. */
export async function prepareCache(engine: Engine): Promise<void> {
  const isOld = sql<boolean>`"sessionId" = '' and kind in ('stamp', 'pacing')`
  const old = (db: Database): Promise<Stored<Row>[]> =>
    db.selectFrom('watermarks').select(COLUMNS).where(isOld).execute()
  if ((await engine.tableNames(engine.reader)).includes(table.name) && (await old(engine.reader)).length === 0) return
  await engine.write(async (transaction) => {
    const { db } = transaction
    if (!(await engine.tableNames(db)).includes(table.name)) await createTable(engine, db, table)
    const rows = (await old(db)).map((row) => decodeRow(table, row))
    transaction.putRows(table, rows)
    transaction.deleteRows(watermarks(), rows)
  })
}

export async function listCached<Detail>(
  { engine, readOnly }: LogStorage,
  { path, ...where }: Pick<CacheRow, 'kind'> & Pick<WatermarkQuery, 'path'> & { host?: string; key?: string },
): Promise<CacheRow<Detail>[]> {
  const isPrepared = !readOnly || (await engine.tableNames(engine.reader)).includes(table.name)
  const rows = await untyped(engine.reader)
    .selectFrom(isPrepared ? table.name : 'watermarks')
    .select(COLUMNS)
    .where((eb) => eb.and({ sessionId: '', ...where }))
    .$if(path !== undefined, (query) => query.where('path', 'in', [path].flat()))
    .execute()
  return rows.map((row) => decodeRow(cache<Detail>(), row))
}

/** A file was read again and held nothing new. `position` and `inode` are those of its watermark at that time. */
export type Confirmed = [stat: string, position: number, inode: string | null]

/** The watermarks of files, each with the `stat` under which the file was last found to match it. */
export async function listSources(
  { db, engine, readOnly }: LogStorage,
  query: WatermarkQuery,
): Promise<SourceWatermark[]> {
  const sources = await listWatermarks<SourceState>(db, 'source', query)
  if (sources.length === 0 || (readOnly && !(await engine.tableNames(db)).includes(table.name))) return sources
  let notes = db.selectFrom('cache').select(['sessionId', 'key', 'detail']).where('kind', '=', 'confirmed')
  if (query.path !== undefined) notes = notes.where('path', 'in', [query.path].flat())
  if (query.sessionIds) notes = notes.where('sessionId', 'in', query.sessionIds)
  const byKey = new Map((await notes.execute()).map(({ sessionId, key, detail }) => [key + sessionId, detail]))
  for (const { sessionId, key, position, detail } of byKey.size > 0 ? sources : []) {
    const note = byKey.get(key + sessionId)
    if (!note) continue
    const [stat, at, inode]: Confirmed = JSON.parse(note as string)
    if (at === position) detail.stat = stat
    // The events of a quick sync have no `stat`, so the note still knows the inode best.
    if (at === position || (!detail.stat && (detail.inode ?? null) === inode)) detail.inode = inodeOf(stat)
  }
  return sources
}

/** When a sink may next be called. All processes share it. */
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

export function afterPurge({ failedOn: _, ...pacing }: Pacing): Pacing {
  return { ...pacing, error: 'It failed on a session that has since been purged.' }
}

/** A sink's last error may quote what an erasure has masked in one of these sessions. */
export async function forgetErasedErrors(rows: Rows, sessionIds: ReadonlySet<string>): Promise<void> {
  const error = 'It failed on a session that text has since been erased from.'
  for (const row of await rows.find(cache<Pacing>(), (eb) => eb.and({ sessionId: '', kind: 'pacing' }))) {
    const { failedOn } = row.detail
    if (failedOn !== undefined && sessionIds.has(failedOn))
      rows.put(cache(), { ...row, detail: { ...row.detail, error } })
  }
}

/** A sink's last error may quote a purged session. Its row belongs to no session, so the purge does not clear it. */
export async function forgetErrors(rows: Rows, sessionId: string): Promise<void> {
  for (const row of await rows.find(cache<Pacing>(), (eb) => eb.and({ sessionId: '', kind: 'pacing' })))
    if (row.detail.failedOn === sessionId) rows.put(cache(), { ...row, detail: afterPurge(row.detail) })
}
