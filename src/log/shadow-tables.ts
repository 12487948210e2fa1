import { setImmediate as yieldToEventLoop } from 'node:timers/promises'
import { sql } from 'kysely'
import { FOLDED_KINDS } from '../../projections/watermarks.js'
import { createTable } from '../engines/create-table.js'
import type { Engine } from '../engines/engine.js'
import { ensure } from '../model/ensure.js'
import { newId } from '../model/ids.js'
import { type Database, type Projection, type Table, untyped } from '../model/projection.js'

const RETIRED = 'retired_'
const RETIRED_TEXT = `${RETIRED}text_`
/** Dropping a large table at once would hold the lock for seconds. */
const CLEAR_BATCH_ROWS = 2000

function prefixed(prefix: string): (table: Table) => Table {
  const made = new WeakMap<Table, Table>()
  return (table) => ensure(made, table, () => ({ ...table, name: prefix + table.name }))
}

/** The table that a rebuild fills, while the table itself stays in use. */
export const shadowOf: (table: Table) => Table = prefixed('next_')

export const STAGING_PREFIX = 'refold_'
/** The table in which a refold gathers one session's new rows. */
export const stagingOf: (table: Table) => Table = prefixed(STAGING_PREFIX)

/** Moves the tables that exist out of the way, to be cleared later. */
export async function retire(engine: Engine, db: Database, tables: readonly Table[]): Promise<void> {
  const existing = await engine.tableNames(db)
  for (const { name, textIndex } of tables.filter((table) => existing.includes(table.name))) {
    await db.schema
      .alterTable(name)
      .renameTo(`${textIndex ? RETIRED_TEXT : RETIRED}${newId().toLowerCase()}`)
      .execute()
  }
}

export async function replaceWithEmpty(engine: Engine, db: Database, tables: readonly Table[]): Promise<void> {
  await retire(engine, db, tables)
  for (const table of tables) await createTable(engine, db, table)
}

export async function swapIn(engine: Engine, db: Database, { tables }: Projection): Promise<void> {
  const ownWatermarks = tables.find(({ name }) => name === 'watermarks')
  if (ownWatermarks) {
    // The replay has marked every purge as unfinished. How far work has got is known only to the table in use.
    const { name } = shadowOf(ownWatermarks)
    await untyped(db).deleteFrom(name).where('kind', 'not in', FOLDED_KINDS).execute()
    const progress = db.selectFrom('watermarks').selectAll().where('kind', 'not in', FOLDED_KINDS)
    await untyped(db).insertInto(name).expression(progress).execute()
  }
  await retire(engine, db, [...tables, ...tables.map(stagingOf)])
  for (const table of tables) await db.schema.alterTable(shadowOf(table).name).renameTo(table.name).execute()
}

export async function dropRetired(engine: Engine, signal?: AbortSignal): Promise<void> {
  const retired = async (db: Database): Promise<string | undefined> =>
    (await engine.tableNames(db)).find((name) => name.startsWith(RETIRED))

  while (!signal?.aborted && (await retired(engine.reader))) {
    await engine.write(async ({ db }) => {
      const name = await retired(db)
      if (!name) return
      const key = name.startsWith(RETIRED_TEXT) ? ['rowid'] : ['sessionId', 'key']
      const some = untyped(db).selectFrom(name).select(key).limit(CLEAR_BATCH_ROWS)
      const { numDeletedRows } = await untyped(db)
        .deleteFrom(name)
        .where(sql`(${sql.join(key.map((column) => sql.id(column)))})`, 'in', some)
        .executeTakeFirstOrThrow()
      if (numDeletedRows < CLEAR_BATCH_ROWS) await db.schema.dropTable(name).execute()
    })
    await yieldToEventLoop()
  }
}
