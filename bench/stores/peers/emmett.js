import { deepStrictEqual } from 'node:assert/strict'
import { once } from 'node:events'
import { join } from 'node:path'
import { getSQLiteEventStore, sqliteConnection } from '@event-driven-io/emmett-sqlite'

/** Emmett has no call that lists streams, so this asks its table. */
const NEWEST = 'select stream_id from emt_messages group by stream_id order by max(global_position) desc limit ?'

/** A stream for each session, on one shared connection: by default Emmett opens one for every call. */
export async function open(folder) {
  const fileName = join(folder, 'emmett.db')
  const connection = sqliteConnection({ fileName })
  const store = getSQLiteEventStore({ fileName, connectionOptions: { singleton: true, connection } })
  await connection.query('pragma journal_mode = WAL')
  await store.schema.migrate()
  await connection.command('pragma synchronous = FULL')
  await connection.command('pragma fullfsync = ON')
  deepStrictEqual(await connection.querySingle('select * from pragma_journal_mode, pragma_synchronous'), {
    journal_mode: 'wal',
    synchronous: 2,
  })

  return {
    // Calls that overlap on a connection nest in one transaction, and all but the last return before its commit.
    async appendAtOnce(appends) {
      for (const { sessionId, message } of appends)
        await store.appendToStream(sessionId, [{ type: 'MessageAdded', data: message }])
    },

    messages: async (sessionId) => (await store.readStream(sessionId)).events.map(({ data }) => data),

    newest: async (limit) => (await connection.query(NEWEST, [limit])).map((row) => row.stream_id),

    // The connection's `close` takes no callback, but the database that it returns emits an event.
    close: () => once(connection.close(), 'close'),
  }
}
