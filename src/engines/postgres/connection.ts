import type { Client } from 'pg'
import { codeOf, JournalError } from '../../model/journal-error.js'
import type { Address } from './address.js'
import { Pipeline, type Prepared, type Reply, type Statement } from './pipeline.js'
import { Interruption, postgresError, stateOf } from './postgres-error.js'

const CONNECT_TIMEOUT_MS = 5000
const LEAST_VERSION = 150_000

const ABOUT_SERVER = `select pg_is_in_recovery() as standby, pg_backend_pid() as pid,
  current_setting('server_version_num')::int as version, current_setting('server_encoding') as encoding`

/** The driver has these, but its types do not. */
type DriverClient = Client & { processID: number; ref(): void; unref(): void }

async function loadDriver(): Promise<typeof Client> {
  try {
    return (await import('pg')).default.Client
  } catch (error) {
    if (codeOf(error) !== 'ERR_MODULE_NOT_FOUND') throw error
    throw new JournalError(
      'journal_unavailable',
      'A journal on PostgreSQL needs the package "pg". Run: npm install pg',
      error,
    )
  }
}

/** One connection to a server. It keeps no state there that a transaction-mode pooler would lose. */
export class Connection {
  broken = false
  readonly #client: DriverClient
  readonly #location: string
  #prepared: Prepared | undefined
  #unconfirmed: Error | undefined

  /** Connects to the primary among the hosts, or with `readOnly`, failing that, to a standby. */
  static async open({ urls, location }: Address, readOnly: boolean): Promise<Connection> {
    const Driver = await loadDriver()
    let failure: unknown
    for (const mayBeStandby of readOnly ? [false, true] : [false]) {
      for (const connectionString of urls) {
        let connection: Connection | undefined
        try {
          const options = {
            connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
            keepAlive: true,
            fallback_application_name: 'session-journal',
          }
          connection = new Connection(new Driver({ connectionString, ...options }) as DriverClient, location)
          await connection.#greet(mayBeStandby)
          return connection
        } catch (error) {
          connection?.close()
          failure = postgresError(error, location)
          if (!(failure instanceof Interruption)) throw failure
        }
      }
    }
    throw failure
  }

  private constructor(client: DriverClient, location: string) {
    this.#client = client
    this.#location = location
    client.on('error', () => this.close())
    // A commit whose wait for the standby is cancelled succeeds, with only this warning to say that it is not safe.
    client.on('notice', ({ routine, message }) => {
      if (routine === 'SyncRepWaitForLSN') this.#unconfirmed = new Error(message)
    })
  }

  /** Gives the connection up after `timeoutMs`, since a host that has vanished never says so. */
  async send(statements: readonly Statement[], timeoutMs: number): Promise<Reply[]> {
    const pipeline = new Pipeline(statements, this.#prepared)
    // The timer is also what keeps the process alive while it waits: an idle connection does not.
    const timer = setTimeout(
      () => this.#client.connection.stream.destroy(new Error(`no answer in ${timeoutMs} ms`)),
      timeoutMs,
    )
    try {
      this.#client.query(pipeline)
      const replies = await pipeline.replies
      if (this.#unconfirmed) throw this.#unconfirmed
      return replies
    } catch (error) {
      const failure = postgresError(error, this.#location)
      if (stateOf(error) === '26000') this.#prepared = undefined
      else if (failure instanceof Interruption) this.close()
      throw failure
    } finally {
      clearTimeout(timer)
    }
  }

  close(): void {
    if (this.broken) return
    this.broken = true
    this.#client.end().catch(() => undefined)
  }

  async #greet(mayBeStandby: boolean): Promise<void> {
    await this.#client.connect()
    this.#client.unref()
    const [about] = await this.send([{ sql: ABOUT_SERVER }], CONNECT_TIMEOUT_MS)
    const { standby, pid, version, encoding } = about?.rows[0] ?? {}
    if (standby && !mayBeStandby) throw new Interruption(this.#location, 'it is a standby')
    if ((version as number) < LEAST_VERSION || encoding !== 'UTF8') {
      throw new JournalError(
        'journal_unavailable',
        `${this.#location} must be PostgreSQL 15 or later, with the encoding UTF8.`,
      )
    }
    // A pooler gives its clients ids of its own. Behind one, a statement that was prepared may not be there next time.
    if (pid === this.#client.processID) this.#prepared = new Map()
  }
}
