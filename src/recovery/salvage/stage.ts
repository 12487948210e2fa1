import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { deserialize, serialize } from 'node:v8'
import { type SelectQueryBuilder, sql } from 'kysely'
import type { EventRow } from '../../engines/engine.js'
import { Connection } from '../../engines/sqlite/connection.js'
import { MIB } from '../../model/limits.js'
import type { AnySchema, Database } from '../../model/projection.js'
import { purgedBy } from '../event-source.js'
import type { Sighting } from './sight-events.js'

const BATCH_ROWS = 200
const BATCH_BYTES = MIB
/** Stands for the frame of a row that is in the file itself, which comes before the whole WAL. */
const IN_FILE = -1

/**
 * A temporary database for what a scan finds, so that memory does not grow with the journal. `events` has each row once,
 * and `commits` each commit that a row names. Only a commit that is `kept` reaches the new journal.
 */
export async function withStage<T>(folder: string, work: (stage: Database) => Promise<T>): Promise<T> {
  const path = join(folder, 'stage')
  writeFileSync(path, '')
  const connection = new Connection(path, false, 0)
  try {
    const stage = connection.kysely()
    await createTables(stage)
    // One transaction that is never committed: nothing here needs a sync, and SQLite spills it to disk as it grows.
    await sql`begin`.execute(stage)
    return await work(stage)
  } finally {
    connection.close()
  }
}

async function createTables(stage: Database): Promise<void> {
  await sql`create table commits (id text primary key, start, end, frame, standing, kept) without rowid`.execute(stage)
  await sql`create index commits_by_start on commits (kept, start)`.execute(stage)
  await sql`create table events (position, commitId, stream, sequence, hash, previousHash, purged, row,
    unique (position, commitId))`.execute(stage)
  await sql`create index events_by_stream on events (stream, sequence)`.execute(stage)
}

/** Says whether there were any. */
export async function stageEvents(stage: Database, sightings: AsyncIterable<Sighting>): Promise<boolean> {
  let found = false
  for await (const { row, standing, frame = IN_FILE } of sightings) {
    const { position, commitId, stream, sequence, hash, previousHash } = row
    found = true
    // A checkpoint moves nothing into the file that was not committed.
    const kept = Number(frame === IN_FILE)
    await sql`insert into commits values (${commitId}, ${row.commitStart}, ${row.commitEnd}, ${frame}, ${standing}, ${kept})
      on conflict do update set frame = min(frame, excluded.frame), standing = max(standing, excluded.standing),
        kept = max(kept, excluded.kept)`.execute(stage)
    await sql`insert into events
      values (${sql.join([position, commitId, stream, sequence, hash, previousHash, purgedBy(row) ?? null, serialize(row)])})
      on conflict do update set purged = excluded.purged, row = excluded.row
        where purged is null and excluded.purged is not null`.execute(stage)
  }
  return found
}

export function keptEvents(stage: Database): SelectQueryBuilder<AnySchema, 'events', object> {
  return stage
    .selectFrom('events')
    .where(({ exists, selectFrom }) =>
      exists(selectFrom('commits').select('id').whereRef('id', '=', 'commitId').where('kept', '=', 1)),
    )
}

/** The kept rows, in the order of their positions. */
export async function* stagedRows(stage: Database): AsyncGenerator<EventRow> {
  for (let after = 0; ; ) {
    const ahead = await keptEvents(stage)
      .select(['position', sql<number>`length(row)`.as('bytes')])
      .where('position', '>', after)
      .orderBy('position')
      .limit(BATCH_ROWS)
      .execute()
    if (ahead.length === 0) return
    let [last, bytes] = [after, 0]
    for (const event of ahead) {
      if (bytes >= BATCH_BYTES) break
      last = event.position
      bytes += event.bytes
    }
    const batch = keptEvents(stage).select('row').where('position', '>', after).where('position', '<=', last)
    for (const { row } of await batch.orderBy('position').execute()) yield deserialize(row)
    after = last
  }
}
