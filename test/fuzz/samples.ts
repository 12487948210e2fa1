import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import Sqlite from 'better-sqlite3'
import { isObject, tryParse } from '../../src/model/json.js'

export const isDatabase = (path: string): boolean => /\.(db|sqlite)$/.test(path)

export function filesBelow(folder: string): string[] {
  const entries = readdirSync(folder, { recursive: true, withFileTypes: true })
  return entries.flatMap((entry) => (entry.isFile() ? join(entry.parentPath, entry.name) : [])).sort()
}

export function tablesOf(db: Sqlite.Database) {
  const names = db.prepare(
    "select name from pragma_table_list where type = 'table' and name not like 'sqlite%' order by 1",
  )
  const tables = names
    .pluck()
    .all()
    .map((name) => ({ name, rows: db.prepare(`select * from "${name}"`).all() }))
  return tables.filter(({ rows }) => rows.length > 0)
}

/** The lines, documents and rows of the samples, and the objects in their lists and columns. */
export function recordsBelow(folder: string): object[] {
  const inner = (value) =>
    Object.values(value).flatMap((field) => (typeof field === 'string' ? tryParse(field) : field))
  return filesBelow(folder)
    .flatMap((path) => {
      if (!isDatabase(path)) return readFileSync(path, 'utf8').split('\n').flatMap(tryParse)
      const db = new Sqlite(path)
      const rows = tablesOf(db).flatMap(({ rows }) => rows)
      db.close()
      return JSON.parse(JSON.stringify(rows))
    })
    .filter(isObject)
    .flatMap((record) => [record, ...inner(record).filter(isObject)])
}
