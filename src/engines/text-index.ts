import type { Expression, SqlBool } from 'kysely'
import type { Database } from '../model/projection.js'

/**
 * A table that finds rows by their terms, and knows nothing of words, phrases or ranks. `putRows` adds `TextRow`s to
 * it. Its one readable column is the integer `rowid`, by which plain SQL orders, bounds and deletes rows.
 */
export interface TextIndex {
  create(db: Database, name: string): Promise<void>
  /** The condition that a row has all of these terms, of which there is at least one. */
  hasAll(name: string, terms: readonly string[]): Expression<SqlBool>
  /** Does a short piece of the work of dropping deleted rows' terms from storage. Says whether any is left. */
  sweep(db: Database, name: string): Promise<boolean>
}
