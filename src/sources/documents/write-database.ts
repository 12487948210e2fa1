import { createReadStream } from 'node:fs'
import { mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import type Sqlite from 'better-sqlite3'
import type { JsonObject } from '../../model/json.js'
import type { Stored } from './document-kind.js'
import { type Column, columnsOf, type SessionRows, TABLES, type TableName, toCell } from './hermes-rows.js'
import { loadSqlite } from './open-database.js'

const PLAIN_TYPE = /^[a-z ]*$/i
const PLAIN_DEFAULT = /^(-?[\d.]+|'[^']*')$/

const quote = (name: string): string => `"${name.replaceAll('"', '""')}"`

/** A new `state.db` of the four tables. The sessions come newest first, so that its keys are the latest. */
export async function* writeDatabase(parts: AsyncIterable<Stored[]>): AsyncGenerator<Buffer> {
  const folder = await mkdtemp(join(tmpdir(), 'session-journal-'))
  try {
    const path = join(folder, 'state.db')
    const db = new (await loadSqlite())(path)
    try {
      db.exec('pragma synchronous = off; begin')
      for await (const items of parts) insert(db, items)
      db.exec('create index if not exists messages_by_session on messages (session_id); commit')
    } finally {
      db.close()
    }
    yield* createReadStream(path)
  } finally {
    await rm(folder, { recursive: true, force: true })
  }
}

function insert(db: Sqlite.Database, items: Stored[]): void {
  const declared = (items.find(({ key }) => key === 'columns')?.value ?? {}) as SessionRows['columns']
  for (const table of TABLES) {
    const columns = declared[table]
    if (!columns) continue
    widen(db, table, columns)
    const names = columns.map(({ name }) => name)
    // Sessions share prompts.
    const verb = table === 'system_prompts' ? 'insert or ignore' : 'insert'
    const statement = db.prepare(
      `${verb} into ${table} (${names.map(quote).join()}) values (${names.map(() => '?').join()})`,
    )
    const values = items.filter(({ key }) => key.split(' ')[0] === table).map(({ value }) => value as JsonObject)
    const rows = table === 'sessions' && values.length > 0 ? [Object.assign({}, ...values)] : values
    for (const row of table === 'messages' ? withFreeIds(db, rows) : rows)
      statement.run(names.map((name) => toCell(row[name])))
  }
}

/** A store that was made anew gives out the row ids of sessions that only the journal still has. Their order is what counts. */
function withFreeIds(db: Sqlite.Database, rows: JsonObject[]): JsonObject[] {
  const taken = db.prepare('select 1 from messages where id = ?')
  const ordered = rows.toSorted((a, b) => Number(a.id) - Number(b.id))
  return ordered.some(({ id }) => taken.get(toCell(id))) ? ordered.map((row) => ({ ...row, id: null })) : ordered
}

/** Makes the table, or adds the columns that it lacks: its sessions were read at different points of its history. */
function widen(db: Sqlite.Database, table: TableName, columns: Column[]): void {
  const define = ({ name, type, dflt_value: fallback }: Column): string =>
    `${quote(name)} ${PLAIN_TYPE.test(type) ? type : ''}${fallback && PLAIN_DEFAULT.test(fallback) ? ` default ${fallback}` : ''}`
  const existing = columnsOf(db)[table]?.map(({ name }) => name)
  if (existing) {
    for (const column of columns)
      if (!existing.includes(column.name)) db.exec(`alter table ${table} add column ${define(column)}`)
  } else {
    const key = columns
      .filter(({ pk }) => pk > 0)
      .sort((a, b) => a.pk - b.pk)
      .map(({ name }) => quote(name))
    db.exec(
      `create table ${table} (${[...columns.map(define), ...(key.length > 0 ? [`primary key (${key.join()})`] : [])].join()})`,
    )
  }
}
