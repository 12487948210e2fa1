import type { QueryCompiler, SelectQueryBuilder } from 'kysely'
import { queryBuilder } from '../engines/query-builder.js'
import { codeOf, invalidInput, JournalError, messageOf } from '../model/journal-error.js'
import type { Projection } from '../model/projection.js'
import { decodeRow, type StoredRow, type Table } from '../model/table.js'
import type { Columns, ProjectedRow, UserProjection } from '../model/user-projection.js'
import type { Log } from './log.js'
import { selectedTable } from './selected-table.js'

/** SQLite's one code for a statement that makes no sense, and PostgreSQL's classes for bad data and bad syntax. */
const BAD_QUERY = /^(SQLITE_ERROR|22...|42...)$/

export type ProjectionQuery<C extends Columns> = SelectQueryBuilder<
  { rows: ProjectedRow<C> },
  'rows',
  Record<never, never>
>

export function projectionOf(given: UserProjection): Projection {
  if (!given?.projection) throw invalidInput('A projection must come from defineProjection.')
  return given.projection
}

/** A query that catches its projection up each time it runs. */
export function readProjection<C extends Columns>(log: Log, given: UserProjection<C>): ProjectionQuery<C> {
  const projection = projectionOf(given)
  const table = projection.tables[0] as Table
  log.followers.add(projection)

  const executor = log.db.getExecutor()
  const compiler: QueryCompiler = {
    compileQuery: (node, id) => executor.compileQuery(executor.transformQuery(node, id), id),
  }
  const db = queryBuilder({ createAdapter: () => executor.adapter, createQueryCompiler: () => compiler }, (query) =>
    log.task(undefined, async (signal) => {
      await log.followers.catchUp(projection, signal)
      const parameters = query.parameters.map((value) => (typeof value === 'boolean' ? Number(value) : value))
      const { rows } = await log.db.executeQuery<StoredRow>({ ...query, parameters }).catch(blameQuery)
      const selected = selectedTable(table, query.query)
      return { rows: rows.map((row) => decodeRow(selected, row)) }
    }),
  )
  return db.selectFrom(`${table.name} as rows`) as ProjectionQuery<C>
}

function blameQuery(error: unknown): never {
  const cause = error instanceof JournalError && error.code === 'internal_error' ? error.cause : undefined
  if (!BAD_QUERY.test(codeOf(cause) ?? '')) throw error
  const message = `The query was refused (${messageOf(cause)}). Check it against the projection's columns.`
  throw new JournalError('invalid_input', message, cause)
}
