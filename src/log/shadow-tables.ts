import { setImmediate as yieldToEventLoop } from 'node:timers/promises'
import { sql } from 'kysely'
import { createTable } from '../engines/create-table.js'
import type { Engine } from '../engines/engine.js'
import { newId } from '../model/ids.js'
import type { Database, Projection } from '../model/projection.js'
import type { Table } from '../model/table.js'

const RETIRED = 'retired_'
const RETIRED_TEXT = `${RETIRED}text_`
/** Dropping a large table at once would hold the lock for seconds. */
const CLEAR_BATCH_ROWS = 2000

const shadows = new WeakMap<Table, Table>()

/** The table that a rebuild fills, while the table itself stays in use. */
export function shadowOf(table: Table): Table {
  const shadow = shadows.get(table) ?? { ...table, name: `next_${table.name}` }
  shadows.set(table, shadow)
  return shadow
}

/** Moves the tables that exist out of the way, to be cleared later. */
async function retire(engine: Engine, db: Database, tables: readonly Table[]): Promise<void> {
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
    // These tell how far other tables, the backups and the purges are, which no replay of the log can know.
    await db.deleteFrom(shadowOf(ownWatermarks).name).where('kind', '=', 'purge').execute()
    const marks = db
      .selectFrom('watermarks')
      .selectAll()
      .where('kind', 'in', ['projection', 'rebuild', 'backup', 'pacing', 'purge'])
    await db.insertInto(shadowOf(ownWatermarks).name).expression(marks).execute()
  }
  await retire(engine, db, tables)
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
      const some = db.selectFrom(name).select(key).limit(CLEAR_BATCH_ROWS)
      const { numDeletedRows } = await db
        .deleteFrom(name)
        .where(sql`(${sql.join(key.map((column) => sql.id(column)))})`, 'in', some)
        .executeTakeFirstOrThrow()
      if (numDeletedRows < CLEAR_BATCH_ROWS) await db.schema.dropTable(name).execute()
    })
    await yieldToEventLoop()
  }
}
