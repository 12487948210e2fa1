import { type CreateTableBuilder, sql } from 'kysely'
import { newId } from '../model/ids.js'
import { columnsOf, type Database, type Table } from '../model/projection.js'
import type { Engine } from './engine.js'

/** Makes a derived table and its indexes. */
export async function createTable({ dialect, types, textIndex }: Engine, db: Database, table: Table): Promise<void> {
  if (table.textIndex) return textIndex.create(db, table.name)
  const sqlTypes = { ...types, json: types.text, boolean: types.integer }
  let builder: CreateTableBuilder<string, string> = db.schema.createTable(table.name)
  for (const [name, type] of columnsOf(table)) builder = builder.addColumn(name, sqlTypes[type])

  // A table is renamed when a rebuild swaps it in, and its indexes are not, so each needs a name that is never reused.
  const prefix = `${table.name}_${newId().slice(-8).toLowerCase()}`
  const { clusterBy, indexes = [] } = table
  const index = (name: string | number, columns: string[], notNull?: string): Promise<void> => {
    const whole = db.schema.createIndex(`${prefix}_${name}`).on(table.name).columns(columns)
    return (notNull ? whole.where(sql.ref(notNull), 'is not', null) : whole).execute()
  }

  if (dialect === 'sqlite') {
    builder = builder.addPrimaryKeyConstraint(`${prefix}_order`, [
      'sessionId',
      ...(clusterBy ? [clusterBy] : []),
      'key',
    ])
    if (clusterBy) builder = builder.addUniqueConstraint(`${prefix}_key`, ['sessionId', 'key'])
    await builder.modifyEnd(sql`without rowid`).execute()
  } else {
    await builder.addPrimaryKeyConstraint(`${prefix}_key`, ['sessionId', 'key']).execute()
    // Partial, or the planner would also use it to find a key, and walk the whole session.
    if (clusterBy) await index('order', ['sessionId', clusterBy], clusterBy)
  }
  for (const [number, { columns, sparse }] of indexes.entries())
    await index(number, columns, sparse ? columns[0] : undefined)
}
