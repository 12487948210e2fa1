import { asText, type JsonObject } from '../../../model/json.js'
import { type SessionRows, TABLES, type TableName } from '../../../sources/documents/hermes-rows.js'
import type { StagedRows } from './staged-rows.js'
import { TableReader } from './table-reader.js'

/** Gathers the staged rows of one session at a time, as a sync would have read them. */
export class SessionReader {
  readonly #staged: StagedRows
  readonly #readers: Record<TableName, TableReader>
  readonly #columns: SessionRows['columns']

  constructor(staged: StagedRows) {
    const readers = TABLES.map((table) => [table, new TableReader(table, staged)] as const)
    this.#staged = staged
    this.#readers = Object.fromEntries(readers) as Record<TableName, TableReader>
    this.#columns = Object.fromEntries(readers.map(([table, { columns }]) => [table, columns]))
  }

  read(id: string): SessionRows {
    const sessions = this.#select('sessions', id)
    return {
      columns: this.#columns,
      sessions,
      parent: this.#select('sessions', sessions[0]?.parent_session_id)[0],
      messages: this.#select('messages', id),
      session_model_usage: this.#select('session_model_usage', id),
      system_prompts: this.#select('system_prompts', sessions[0]?.system_prompt_hash),
    }
  }

  warnings(): string[] {
    return Object.values(this.#readers).flatMap((reader) => reader.warnings())
  }

  #select(table: TableName, key: unknown): JsonObject[] {
    return this.#staged.rowsOf(table, asText(key) ?? '').map((row) => this.#readers[table].read(row))
  }
}
