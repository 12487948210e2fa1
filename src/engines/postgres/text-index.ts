import { type Expression, type SqlBool, sql } from 'kysely'
import type { TextIndex } from '../text-index.js'

/** An array under a GIN index. A `tsvector` would fail on a message of over a megabyte. */
export const postgresTextIndex: TextIndex = {
  async create(db, name): Promise<void> {
    await sql`create table ${sql.id(name)} (rowid bigint primary key, terms text[] collate "C" not null)`.execute(db)
    await sql`alter table ${sql.id(name)} alter column terms set storage external`.execute(db)
    await sql`create index on ${sql.id(name)} using gin (terms)`.execute(db)
  },

  hasAll(name, terms): Expression<SqlBool> {
    return sql`${sql.id(name, 'terms')} @> string_to_array(${terms.join(' ')}, ' ')`
  },

  /** Vacuuming does it. */
  sweep: async () => false,
}
