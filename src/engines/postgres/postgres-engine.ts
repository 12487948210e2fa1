import { sql } from 'kysely'
import { digestOf } from '../../model/ids.js'
import { toJournalError } from '../../model/journal-error.js'
import { LONGEST_TIMER_MS } from '../../model/limits.js'
import type { Database } from '../../model/projection.js'
import type { Engine, EngineOptions, EventRow, Transaction, WriteScope } from '../engine.js'
import { readOnly } from '../open-errors.js'
import { type Address, readAddress } from './address.js'
import { Connection } from './connection.js'
import { postgresBuilder } from './language.js'
import { prepared, type Reply, type Statement } from './pipeline.js'
import { Pool } from './pool.js'
import { Interruption } from './postgres-error.js'
import { PostgresTransaction } from './postgres-transaction.js'
import { NOW, RowStatements, TYPES } from './row-statements.js'
import { postgresTextIndex } from './text-index.js'

const READERS = 3
/** A writer that is paused, or whose host is gone, loses the journal's lock after this long. */
const IDLE_IN_TRANSACTION_MS = 10_000
const SLOWEST_STATEMENT_MS = 60_000

// Every setting ends with its transaction, and so does the lock: a pooler lends a connection for no longer.
const SETTINGS =
  "set_config('search_path', quote_ident($1), true), set_config('bytea_output', 'hex', true), set_config('jit', 'off', true)"
const READ = prepared(`select ${SETTINGS}, set_config('transaction_read_only', 'on', true)`)
const BEGIN = prepared('begin isolation level read committed read write')
const ROLLBACK = { sql: 'rollback' }
const LOCK = prepared(`select ${SETTINGS},
  set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), true),
  set_config('idle_in_transaction_session_timeout', '${IDLE_IN_TRANSACTION_MS}', true),
  set_config('enable_seqscan', 'off', true), set_config('plan_cache_mode', 'force_generic_plan', true),
  set_config('lock_timeout', $2, true), pg_advisory_xact_lock($3)`)
const LOCK_TOO = prepared('select pg_advisory_xact_lock($1)')

export async function openPostgres(target: string, options: EngineOptions): Promise<Engine> {
  const address = readAddress(target, options.schema)
  // The first connection is not tried again: a wrong address should fail at once.
  const engine = new PostgresEngine(address, options, await Connection.open(address, options.readOnly))
  try {
    if (options.create) await engine.createSchema()
    return engine
  } catch (error) {
    await engine.close()
    throw error
  }
}

class PostgresEngine implements Engine {
  readonly dialect = 'postgres'
  readonly types = TYPES
  readonly textIndex = postgresTextIndex
  readonly location: string
  readonly reader: Database
  readonly #schema: string
  readonly #readers: Pool
  readonly #writers: Record<WriteScope, Pool> | undefined
  readonly #statements: RowStatements
  readonly #openings: Record<WriteScope | 'all', Statement[]>
  readonly #timeoutMs: number

  constructor(address: Address, { readOnly, lockWaitMs }: EngineOptions, first: Connection) {
    const { schema, location } = address
    const connect = (): Promise<Connection> => Connection.open(address, readOnly)
    this.location = location
    this.#schema = schema
    this.#timeoutMs = Math.min(lockWaitMs + SLOWEST_STATEMENT_MS, LONGEST_TIMER_MS)
    this.#readers = new Pool(READERS, connect, lockWaitMs, first)
    this.#writers = readOnly
      ? undefined
      : { log: new Pool(1, connect, lockWaitMs), followers: new Pool(1, connect, lockWaitMs) }
    const settings = { ...READ, parameters: [schema] }
    this.reader = postgresBuilder((statement) =>
      this.#readers.use(
        async (connection) => (await connection.send([settings, statement], this.#timeoutMs))[1] as Reply,
      ),
    )
    this.#statements = new RowStatements(this.reader)
    const keyOf = (scope: WriteScope): bigint =>
      BigInt.asIntN(64, BigInt(`0x${digestOf(`session-journal ${scope} ${schema}`)}`))
    const opening = (scope: WriteScope): Statement[] => [
      BEGIN,
      { ...LOCK, parameters: [schema, Math.min(lockWaitMs, LONGEST_TIMER_MS), keyOf(scope)] },
    ]
    // Work that needs both waits for the followers first, so that commits go on meanwhile.
    const all = [...opening('followers'), { ...LOCK_TOO, parameters: [keyOf('log')] }]
    this.#openings = { log: opening('log'), followers: opening('followers'), all }
  }

  async createSchema(): Promise<void> {
    // Asked first, since even `if not exists` takes a right that the owner of a schema need not have.
    const exists = (db: Database): Promise<unknown> =>
      db.selectFrom('pg_namespace').select('oid').where('nspname', '=', this.#schema).executeTakeFirst()
    if (await exists(this.reader)) return
    await this.write(async ({ db }) => (await exists(db)) ?? db.schema.createSchema(this.#schema).execute())
  }

  async write<T>(work: (transaction: Transaction) => Promise<T>, scope?: WriteScope): Promise<T> {
    if (!this.#writers) throw readOnly(this.location)
    let doubtful: { event: EventRow; result: T } | undefined

    return this.#writers[scope ?? 'followers'].use(async (connection) => {
      const transaction = new PostgresTransaction(this.#statements, this.#openings[scope ?? 'all'], (statements) =>
        connection.send(statements, this.#timeoutMs),
      )
      let isInDoubt = doubtful !== undefined
      try {
        // Under the lock, the attempt that was cut off is over: its events are there, or never will be.
        if (doubtful && !(await isStored(transaction.db, doubtful.event))) doubtful = undefined
        isInDoubt = doubtful !== undefined
        const result = doubtful ? doubtful.result : await work(transaction)
        if (transaction.lastEvent) doubtful = { event: transaction.lastEvent, result }
        await transaction.commit()
        return result
      } catch (error) {
        if (!connection.broken) await connection.send([ROLLBACK], this.#timeoutMs).catch(() => connection.close())
        // Any other error would tell the caller that nothing was stored.
        throw isInDoubt && !(error instanceof Interruption)
          ? new Interruption(this.location, error)
          : toJournalError(error)
      }
    })
  }

  async tableNames(db: Database): Promise<string[]> {
    const tables = await db.selectFrom('pg_tables').select('tablename').where('schemaname', '=', this.#schema).execute()
    return tables.map(({ tablename }) => tablename)
  }

  async now(): Promise<number> {
    return (await this.reader.selectNoFrom(NOW.as('now')).executeTakeFirstOrThrow()).now
  }

  /** Frees the dead rows for reuse. PostgreSQL offers no way to overwrite them, short of locking every table. */
  async scrub(): Promise<boolean> {
    const tables = (await this.tableNames(this.reader)).map((name) => sql.id(this.#schema, name))
    const vacuum = sql`vacuum (analyze, skip_locked, truncate false) ${sql.join(tables)}`.compile(this.reader)
    await this.#readers.use((connection) => connection.send([vacuum], LONGEST_TIMER_MS))
    return true
  }

  async storage(): Promise<{ bytes: number }> {
    const sizes = sql<number>`coalesce(sum(pg_total_relation_size(to_regclass(quote_ident(tablename)))), 0)`
    return this.reader
      .selectFrom('pg_tables')
      .select(sizes.as('bytes'))
      .where('schemaname', '=', this.#schema)
      .executeTakeFirstOrThrow()
  }

  async discard(): Promise<void> {
    try {
      await this.write(async ({ db }) => {
        for (const name of await this.tableNames(db)) await db.schema.dropTable(name).execute()
        await sql`drop function if exists guard_events`.execute(db)
      })
    } finally {
      await this.close()
    }
  }

  async close(): Promise<void> {
    await Promise.all([this.#readers, ...Object.values(this.#writers ?? {})].map((pool) => pool.close()))
  }
}

/** By the commit's own id: after a failover, another transaction can have the same number, and another event the position. */
async function isStored(db: Database, { position, commitId }: EventRow): Promise<boolean> {
  const stored = await db.selectFrom('events').select('commitId').where('position', '=', position).executeTakeFirst()
  return stored?.commitId === commitId
}
