import { type CreateTableBuilder, type Expression, sql } from 'kysely'
import type { Migration, Target } from './migration.js'

/** What a purge leaves as it is: every column but the codec and the payload. */
const ENVELOPE = [
  ...['position', 'version', 'journalId', 'commitId', 'commitStart', 'commitEnd', 'stream', 'sequence', 'owner'],
  ...['type', 'slice', 'digest', 'recordedAt', 'header', 'meta', 'size', 'payloadHash', 'previousHash', 'hash'],
]

/** The log. docs/storage.md describes each column. All other tables are derived, and the projector makes them. */
export const createLog: Migration = async (target) => {
  const { db, types } = target
  await db.schema
    .createTable('journal')
    .addColumn('id', types.text, (column) => column.notNull())
    .addColumn('version', types.integer, (column) => column.notNull())
    .execute()
  await db.insertInto('journal').values({ id: target.journalId, version: 0 }).execute()

  await eventColumns(target).execute()
  await db.schema.createIndex('events_by_stream').on('events').columns(['stream', 'position']).execute()
  await db.schema
    .createIndex('events_by_owner')
    .on('events')
    .columns(['owner', 'position'])
    .where('owner', 'is not', null)
    .execute()
  await createHolders(target)
  await (target.dialect === 'sqlite' ? guardSqlite(target) : guardPostgres(target))
}

function eventColumns({ db, types }: Target): CreateTableBuilder<'events', string> {
  const { integer, text, bytes } = types
  const columns = { version: integer, journalId: text, commitId: text, commitStart: integer, commitEnd: integer }
  const envelope = { stream: text, sequence: integer, owner: text, type: text, slice: text, digest: text }
  const facts = { recordedAt: integer, header: text, meta: text, size: integer }
  // The payload comes last, so that reading an envelope never walks its overflow pages.
  const content = { payloadHash: text, previousHash: text, hash: text, codec: text, payload: bytes }
  const optional = ['owner', 'slice', 'header', 'meta', 'previousHash']

  let table: CreateTableBuilder<'events', string> = db.schema
    .createTable('events')
    .addColumn('position', integer, (column) => column.primaryKey())
  for (const [name, type] of Object.entries({ ...columns, ...envelope, ...facts, ...content })) {
    table = table.addColumn(name, type, (column) => (optional.includes(name) ? column : column.notNull()))
  }
  return table
}

/** Who holds a lease or a run now. It is live coordination, the one thing that is not in the log. */
async function createHolders({ db, types: { text, integer } }: Target): Promise<void> {
  await db.schema
    .createTable('holders')
    .addColumn('sessionId', text)
    .addColumn('key', text)
    .addColumn('holderId', text)
    .addColumn('process', text)
    .addColumn('expiresAt', integer)
    .addPrimaryKeyConstraint('holders_key', ['sessionId', 'key'])
    .execute()
}

const envelopeOf = (row: string): Expression<unknown> => sql.join(ENVELOPE.map((column) => sql.id(row, column)))

async function guardSqlite({ db }: Target): Promise<void> {
  const refuse = sql`begin select raise(abort, 'events are immutable'); end`

  await sql`create trigger events_stay before delete on events ${refuse}`.execute(db)
  // INSERT OR REPLACE deletes a row without firing the trigger above.
  await sql`create trigger events_are_new before insert on events
    when exists (select 1 from events where position = new.position) ${refuse}`.execute(db)
  await sql`create trigger events_are_only_erased before update on events
    when new.codec <> 'erased' or length(new.payload) > 0 or (${envelopeOf('new')}) is not (${envelopeOf('old')})
      or (select type from events where stream = coalesce(old.owner, old.stream) order by position desc limit 1)
        is not 'session.purged'
    ${refuse}`.execute(db)
}

async function guardPostgres({ db }: Target): Promise<void> {
  // The codec has compressed what is worth it, and the server's own attempt would be made under the journal's lock.
  await sql`alter table events alter column payload set storage external`.execute(db)
  await sql`create function guard_events() returns trigger language plpgsql set search_path from current as $$
    begin
      if tg_op = 'UPDATE' then
        if new.codec = 'erased' and length(new.payload) = 0 and (${envelopeOf('new')}) is not distinct from (${envelopeOf('old')})
          and (select type from events where stream = coalesce(old.owner, old.stream) order by position desc limit 1)
            = 'session.purged'
        then return new; end if;
      end if;
      raise exception 'events are immutable';
    end $$`.execute(db)
  const guard = sql`execute function guard_events()`
  await sql`create trigger events_stay before delete or truncate on events for each statement ${guard}`.execute(db)
  await sql`create trigger events_are_only_erased before update on events for each row ${guard}`.execute(db)
}
