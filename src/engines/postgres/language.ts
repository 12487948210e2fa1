import { PostgresAdapter, PostgresQueryCompiler } from 'kysely'
import type { Database } from '../../model/projection.js'
import { queryBuilder } from '../query-builder.js'
import type { Reply, Statement } from './pipeline.js'

const POSTGRES = { createAdapter: () => new PostgresAdapter(), createQueryCompiler: () => new PostgresQueryCompiler() }

export function postgresBuilder(run: (statement: Statement) => Promise<Reply>): Database {
  return queryBuilder(POSTGRES, async ({ sql, parameters }) => {
    const { rows, count } = await run({ sql, parameters })
    return { rows, numAffectedRows: BigInt(count) }
  })
}
