import type Sqlite from 'better-sqlite3'
import { isCorruption } from './sqlite-error.js'

/** What no rebuild makes again. The check of `sqlite_schema` takes in the list of free pages. */
const UNDERIVED = ['sqlite_schema', 'journal', 'events', 'holders']
/** The tables in which FTS5 keeps a text index. They are renamed and dropped with it. */
const TEXT_INDEX_PARTS = ['data', 'idx', 'docsize', 'config']

export function partsOfTextIndex(name: string): string[] {
  return TEXT_INDEX_PARTS.map((part) => `${name}_${part}`)
}

/** The derived tables that are damaged, with their parts. None if more than those is. It reads the whole file. */
export function damagedDerivedTables(handle: Sqlite.Database): string[] {
  if (!UNDERIVED.every((name) => isSound(handle, name))) return []
  const tables = handle.prepare("select name, rootpage from sqlite_schema where type = 'table'").all() as Listed[]
  const groups = tables.map(({ name, rootpage }) => (rootpage === 0 ? [...partsOfTextIndex(name), name] : [name]))
  const damaged = groups.filter((names) => names.some((name) => !UNDERIVED.includes(name) && !isSound(handle, name)))
  return [...new Set(damaged.flat())]
}

interface Listed {
  name: string
  rootpage: number
}

function isSound(handle: Sqlite.Database, table: string): boolean {
  try {
    return handle.pragma(`integrity_check('${table.replaceAll("'", "''")}')`, { simple: true }) === 'ok'
  } catch (error) {
    if (isCorruption(error)) return false
    throw error
  }
}
