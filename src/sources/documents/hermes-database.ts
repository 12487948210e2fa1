import type { JsonObject } from '../../model/json.js'
import type { DocumentKind } from './document-kind.js'
import { columnsOf, partOfRows, type SessionRows, type TableName, toCell, toJsonRow } from './hermes-rows.js'
import { openHermesDatabase } from './open-database.js'
import { writeDatabase } from './write-database.js'

/** Hermes changes and deletes rows in place, so each sync reads them all, and the journal takes those that differ. */
export const hermesDatabase: DocumentKind = {
  name: 'hermes-database',
  format: 'hermes',
  considers: (path) => /\/state[^/]*\.db$/.test(path),

  read: ({ path }, take) =>
    openHermesDatabase(path, async (db) => {
      const columns = columnsOf(db)
      const has = (table: TableName, name: string): boolean =>
        columns[table]?.some((column) => column.name === name) === true
      if (!has('sessions', 'id') || !has('messages', 'session_id') || !has('messages', 'role')) return false

      const select = (table: TableName, column: string, value: unknown): JsonObject[] => {
        if (value === undefined || !has(table, column)) return []
        const statement = db.prepare(
          `select * from ${table} where ${column} = ?${table === 'messages' ? ' order by id' : ''}`,
        )
        return (statement.safeIntegers().all(toCell(value)) as JsonObject[]).map(toJsonRow)
      }
      // One short transaction for each session: a long one would keep Hermes from checkpointing.
      const rowsOf = db.transaction((id: unknown): SessionRows => {
        const sessions = select('sessions', 'id', id)
        return {
          columns,
          sessions,
          parent: select('sessions', 'id', sessions[0]?.parent_session_id)[0],
          messages: select('messages', 'session_id', id),
          session_model_usage: select('session_model_usage', 'session_id', id),
          system_prompts: select('system_prompts', 'hash', sessions[0]?.system_prompt_hash),
        }
      })
      const ids = db.prepare('select id from sessions union select session_id from messages order by 1').pluck().all()
      for (const id of ids.filter((value) => value !== null)) {
        const rows = rowsOf(id)
        if (rows.sessions.length > 0 || rows.messages.length > 0) await take(partOfRows(String(id), rows))
      }
      return true
    }),

  write: writeDatabase,
}
