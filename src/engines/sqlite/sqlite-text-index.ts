import { type Expression, type SqlBool, sql } from 'kysely'
import type { Database } from '../../model/projection.js'
import type { TextIndex } from '../text-index.js'

const SWEEP_PAGES = 200
/** FTS5 numbers the pages that list deleted rows from here, in its `_data` table. */
const FIRST_TOMBSTONE_PAGE = 2n ** 53n

/** FTS5 without content or positions. Its `ascii` tokenizer only splits the terms at their spaces. */
export const sqliteTextIndex: TextIndex = {
  async create(db, name): Promise<void> {
    await sql`create virtual table ${sql.id(name)}
      using fts5(terms, content='', contentless_delete=1, detail=none, tokenize='ascii')`.execute(db)
  },

  hasAll(name, terms): Expression<SqlBool> {
    return sql`${sql.id(name)} match ${terms.map((term) => `"${term}"`).join(' ')}`
  },

  /** A delete only leaves a tombstone, even under `secure-delete`. The terms go when their segment is merged. */
  async sweep(db, name): Promise<boolean> {
    const tombstones = db.selectFrom(`${name}_data`).select('id').where('id', '>=', FIRST_TOMBSTONE_PAGE)
    if (!(await tombstones.limit(1).executeTakeFirst())) return false
    // A negative count begins a merge of all segments. While others write, doing so at each step would never end one.
    if (!(await merge(db, name, SWEEP_PAGES))) await merge(db, name, -SWEEP_PAGES)
    return true
  },
}

/** Says whether there was anything to merge. The command itself counts as one change. */
async function merge(db: Database, name: string, pages: number): Promise<boolean> {
  const before = await totalChanges(db)
  await sql`insert into ${sql.id(name)} (${sql.id(name)}, rank) values ('merge', ${sql.lit(pages)})`.execute(db)
  return (await totalChanges(db)) - before > 1
}

async function totalChanges(db: Database): Promise<number> {
  return (await db.selectNoFrom(sql<number>`total_changes()`.as('count')).executeTakeFirstOrThrow()).count
}
