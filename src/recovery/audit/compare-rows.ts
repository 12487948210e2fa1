import { sql } from 'kysely'
import { canonicalJson, digestOf } from '../../model/ids.js'
import { asObject, tryParse } from '../../model/json.js'
import type { Database } from '../../model/projection.js'
import type { StoredRow, Table } from '../../model/table.js'
import type { Inspection } from './finding.js'

const PAGE_ROWS = 1000
/** These say how far work has got, or are a cache. No replay of the log can know them. */
const NOT_FROM_THE_LOG = ['projection', 'rebuild', 'purge', 'backup', 'stamp', 'pacing']

/**
 * The sessions, of all or of those `among`, whose rows differ between two databases. Equal rows cancel out of their
 * session's digest, so the engines need not sort alike.
 */
export async function differingSessions(
  { pause }: Inspection,
  databases: readonly [Database, Database],
  tables: readonly Table[],
  among?: readonly string[],
): Promise<string[]> {
  const balances = new Map<string, bigint>()
  for (const table of tables) {
    for (const db of databases) {
      for (
        let rows = await pageOf(db, table, among);
        rows.length > 0;
        rows = await pageOf(db, table, among, rows.at(-1))
      ) {
        for (const row of rows) {
          const sessionId = (row.sessionId ?? '') as string
          const digest = BigInt(`0x${digestOf(`${table.name} ${canonicalJson(withoutCache(table, row))}`)}`)
          balances.set(sessionId, (balances.get(sessionId) ?? 0n) ^ digest)
        }
        await pause()
      }
    }
  }
  return [...balances.keys()].filter((sessionId) => balances.get(sessionId) !== 0n)
}

function pageOf(
  db: Database,
  table: Table,
  among: readonly string[] | undefined,
  last?: StoredRow,
): Promise<StoredRow[]> {
  const page = db.selectFrom(table.name).limit(PAGE_ROWS)
  // Only its row numbers can be read, and it has no sessions.
  if (table.textIndex)
    return page
      .select('rowid')
      .where('rowid', '>', BigInt((last?.rowid ?? -1) as number))
      .orderBy('rowid')
      .execute()

  let query = page.selectAll().orderBy('sessionId').orderBy('key')
  if (last) query = query.where(sql`("sessionId", "key")`, '>', sql`(${last.sessionId}, ${last.key})`)
  if (among) query = query.where('sessionId', 'in', among)
  if (table.name === 'watermarks') query = query.where('kind', 'not in', NOT_FROM_THE_LOG)
  return query.execute()
}

function withoutCache({ name }: Table, row: StoredRow): StoredRow {
  return name === 'watermarks'
    ? { ...row, detail: { ...asObject(tryParse(row.detail as string)), stat: undefined } }
    : row
}
