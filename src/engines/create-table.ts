import { type CreateTableBuilder, sql } from 'kysely'
import { newId } from '../model/ids.js'
import type { Database } from '../model/projection.js'
import { columnsOf, type Index, type Table } from '../model/table.js'
import type { Engine } from './engine.js'

/** Makes a derived table and its indexes. */
export async function createTable({ dialect, types, textIndex }: Engine, db: Database, table: Table): Promise<void> {
  if (table.textIndex) return textIndex.create(db, table.name)
  const sqlTypes = { ...types, json: types.text, boolean: types.integer }
  let builder: CreateTableBuilder<string, string> = db.schema.createTable(table.name)
  for (const [name, type] of columnsOf(table)) builder = builder.addColumn(name, sqlTypes[type])

  // A table is renamed when a rebuild swaps it in, and its indexes are not, so each needs a name that is never reused.
  const prefix = `${table.name}_${newId().slice(-8).toLowerCase()}`
  // Only SQLite stores rows in the order of their primary key. PostgreSQL gets an index in that order.
  const order = table.clusterBy && dialect === 'sqlite' ? [table.clusterBy] : []
  const ordering = table.clusterBy && order.length === 0 ? [{ columns: ['sessionId', table.clusterBy] }] : []
  const indexes: Index[] = [...ordering, ...(table.indexes ?? [])]
  builder = builder.addPrimaryKeyConstraint(`${prefix}_order`, ['sessionId', ...order, 'key'])
  if (order.length > 0) builder = builder.addUniqueConstraint(`${prefix}_key`, ['sessionId', 'key'])
  await (dialect === 'sqlite' ? builder.modifyEnd(sql`without rowid`) : builder).execute()

  for (const [number, { columns, sparse }] of indexes.entries()) {
    const index = db.schema.createIndex(`${prefix}_${number}`).on(table.name).columns(columns)
    await (sparse ? index.where(columns[0] as string, 'is not', null) : index).execute()
  }
}
