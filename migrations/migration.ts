import type { Expression, Kysely } from 'kysely'

/** How an engine spells each type of column. */
export type SqlTypes = Record<'text' | 'integer' | 'real' | 'bytes', Expression<unknown>>

export interface Target {
  // biome-ignore lint/suspicious/noExplicitAny: a migration must not depend on today's schema
  db: Kysely<any>
  dialect: 'sqlite' | 'postgres'
  types: SqlTypes
  /** The id to give the journal, if it is new. */
  journalId: string
}

/** Runs inside the transaction that holds the journal's lock. */
export type Migration = (target: Target) => Promise<void>
