import { type SelectQueryBuilder, sql } from 'kysely'
import { digestOf } from '../../model/ids.js'
import { LONGEST_TIMER_MS } from '../../model/limits.js'
import { type AnySchema, type Database, untyped } from '../../model/projection.js'
import {
  type Engine,
  type EngineOptions,
  readOnly,
  type Transaction,
  type TransactionOptions,
  type WriteScope,
} from '../engine.js'
import { type Address, Connection, Pool, readAddress } from './connection.js'
import { type Guess, Guesser } from './guess.js'
import { postgresBuilder, prepared, type Reply, type Statement } from './pipeline.js'
import { PostgresTransaction, Write } from './postgres-transaction.js'
import { MAY_WRITE, NOW, postgresTextIndex, RowStatements, TYPES } from './row-statements.js'

const READERS = 3
/** A writer that is paused, or whose host is gone, loses the journal's lock after this long. */
const IDLE_IN_TRANSACTION_MS = 10_000
const SLOWEST_STATEMENT_MS = 60_000

// Every setting ends with its transaction, and so does the lock: a pooler lends a connection for no longer.
const SETTINGS =
  "set_config('search_path', quote_ident($1), true), set_config('bytea_output', 'hex', true), set_config('jit', 'off', true)"
const READ = prepared(`select ${SETTINGS}, set_config('transaction_read_only', 'on', true)`)
const BEGIN = prepared('begin isolation level read committed read write')
const LOCK = prepared(`select ${SETTINGS},
  set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), true),
  set_config('idle_in_transaction_session_timeout', '${IDLE_IN_TRANSACTION_MS}', true),
  set_config('enable_seqscan', 'off', true), set_config('plan_cache_mode', 'force_generic_plan', true),
  set_config('${MAY_WRITE}', 'true', true), set_config('lock_timeout', $2, true), pg_advisory_xact_lock($3)`)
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
  readonly #guesser = new Guesser()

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
      untyped(db).selectFrom('pg_namespace').select('oid').where('nspname', '=', this.#schema).executeTakeFirst()
    if (await exists(this.reader)) return
    await this.write(async ({ db }) => (await exists(db)) ?? db.schema.createSchema(this.#schema).execute())
  }

  async write<T>(
    work: (transaction: Transaction) => Promise<T>,
    { scope, mayGuess }: TransactionOptions = {},
  ): Promise<T> {
    if (!this.#writers) throw readOnly(this.location)
    const begin = (connection: Connection, guess?: Guess): PostgresTransaction => {
      const send = (statements: Statement[]): Promise<Reply[]> => connection.send(statements, this.#timeoutMs)
      return new PostgresTransaction(this.#statements, this.#openings[scope ?? 'all'], send, guess)
    }
    const write = new Write(work, begin, this.location, scope === 'log' ? this.#guesser : undefined)
    return this.#writers[scope ?? 'followers'].use((connection) => write.run(connection, mayGuess))
  }

  async tableNames(db: Database): Promise<string[]> {
    return (await this.#tables(db).select('relname').execute()).map(({ relname }) => relname)
  }

  /** Through the index of what depends on the schema. `pg_tables` would read the tables of every journal. */
  #tables(db: Database): SelectQueryBuilder<AnySchema, string, object> {
    return untyped(db)
      .selectFrom('pg_depend')
      .innerJoin('pg_class', 'pg_class.oid', 'objid')
      .where(sql<boolean>`classid = 'pg_class'::regclass and refclassid = 'pg_namespace'::regclass`)
      .where('refobjid', '=', untyped(db).selectFrom('pg_namespace').select('oid').where('nspname', '=', this.#schema))
      .where('relkind', 'in', ['r', 'p'])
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
    const sizes = sql<number>`coalesce(sum(pg_total_relation_size(objid)), 0)`
    return this.#tables(this.reader).select(sizes.as('bytes')).executeTakeFirstOrThrow()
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
