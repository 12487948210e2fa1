import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { deserialize, serialize } from 'node:v8'
import { type Kysely, type SelectQueryBuilder, sql } from 'kysely'
import type { EventRow } from '../../engines/engine.js'
import { Connection } from '../../engines/sqlite/connection.js'
import { throwIfAborted } from '../../model/journal-error.js'
import { MIB } from '../../model/limits.js'
import { untyped } from '../../model/projection.js'
import { blanked, hasPayload, showsRemoval } from '../event-source.js'
import type { ScannedRecord } from './scan-records.js'
import { STANDING, type Standing } from './wal-history.js'

const BATCH_ROWS = 200
const BATCH_BYTES = MIB
/** Stands for the frame of a row that is in the file itself, which comes before the whole WAL. */
const IN_FILE = -1

interface StageTables {
  commits: StagedCommit & { frame: number; kept: number }
  events: Omit<EventRow, 'payload'> & { showsRemoval: number; blankedAs: EventRow['codec'] | null; row: Buffer }
}

type Stage = Kysely<StageTables>

/**
 * A temporary database for what a scan finds, so that memory does not grow with the journal. `events` has each row once,
 * and `commits` each commit that a row names. Only a commit that is `kept` reaches the new journal.
 */
export async function withStage<T>(folder: string, work: (stage: Stage) => Promise<T>): Promise<T> {
  const path = join(folder, 'stage')
  writeFileSync(path, '')
  const connection = new Connection(path, false, 0)
  try {
    const stage = untyped(connection.kysely()) as Stage
    await createTables(stage)
    // One transaction that is never committed: nothing here needs a sync, and SQLite spills it to disk as it grows.
    await sql`begin`.execute(stage)
    return await work(stage)
  } finally {
    connection.close()
  }
}

async function createTables(stage: Stage): Promise<void> {
  await sql`create table commits (id text primary key, start, end, frame, standing, kept) without rowid`.execute(stage)
  await sql`create index commits_by_start on commits (kept, start)`.execute(stage)
  await sql`create table events (position, commitId, stream, sequence, hash, previousHash, showsRemoval, blankedAs, row,
    unique (position, commitId))`.execute(stage)
  await sql`create index events_by_stream on events (stream, sequence)`.execute(stage)
}

/** One copy of an event. A WAL holds many. */
export interface FoundEvent extends Pick<ScannedRecord, 'standing' | 'frame'> {
  row: EventRow
}

/** Says whether there were any. */
export async function stageEvents(stage: Stage, events: AsyncIterable<FoundEvent>): Promise<boolean> {
  let found = false
  for await (const { row, standing, frame = IN_FILE } of events) {
    const { position, commitId, stream, sequence, hash, previousHash } = row
    found = true
    // A checkpoint moves nothing into the file that was not committed.
    const kept = Number(frame === IN_FILE)
    await sql`insert into commits values (${commitId}, ${row.commitStart}, ${row.commitEnd}, ${frame}, ${standing}, ${kept})
      on conflict do update set frame = min(frame, excluded.frame), standing = max(standing, excluded.standing),
        kept = max(kept, excluded.kept)`.execute(stage)
    const removal = [Number(showsRemoval(row)), hasPayload(row) ? null : row.codec]
    // Of a row that is found both whole and blanked, the payload is kept, and so is the fact.
    await sql`insert into events
      values (${sql.join([position, commitId, stream, sequence, hash, previousHash, ...removal, serialize(row)])})
      on conflict do update set showsRemoval = 1,
        blankedAs = iif(blankedAs = 'erased', blankedAs, coalesce(excluded.blankedAs, blankedAs)),
        row = iif(excluded.blankedAs is null, excluded.row, row)
        where blankedAs is not excluded.blankedAs`.execute(stage)
  }
  return found
}

function keptEvents(stage: Stage): SelectQueryBuilder<StageTables, 'events', object> {
  return stage
    .selectFrom('events')
    .where(({ exists, selectFrom }) =>
      exists(selectFrom('commits').select('id').whereRef('id', '=', 'commitId').where('kept', '=', 1)),
    )
}

/** The kept rows, in the order of their positions. */
export async function* stagedRows(stage: Stage): AsyncGenerator<EventRow> {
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

/** The kept rows that show a removal, in each form that they were found in. */
export async function* stagedRemovals(stage: Stage): AsyncGenerator<EventRow> {
  const signs = keptEvents(stage).where('showsRemoval', '=', 1)
  for (const { position } of await signs.select('position').execute()) {
    for (const found of await signs.select(['row', 'blankedAs']).where('position', '=', position).execute()) {
      const row: EventRow = deserialize(found.row)
      yield row
      if (found.blankedAs) yield blanked(row, found.blankedAs)
    }
  }
}

interface StagedCommit {
  id: string
  start: number
  end: number
  standing: Standing
}

/**
 * Decides which of the commits that only the WAL holds did complete, and returns those left in doubt. The positions of
 * one that did not are given out again, and the next commit overwrites it from the front: the earlier in the WAL wins.
 */
export async function keepCommits(stage: Stage, signal?: AbortSignal): Promise<StagedCommit[]> {
  const undecided = stage.selectFrom('commits').select(['id', 'start', 'end', 'standing']).where('kept', '=', 0)
  const doubtful: StagedCommit[] = []
  let fork = Number.POSITIVE_INFINITY
  for (const commit of await undecided.orderBy('frame').orderBy('start').execute()) {
    throwIfAborted(signal)
    // Whatever followed a commit whose positions went to another is of the same abandoned history.
    if (commit.end >= fork || (await hasLostItsPositions(stage, commit))) fork = Math.min(fork, commit.start)
    else if (await didComplete(stage, commit))
      await stage.updateTable('commits').set({ kept: 1 }).where('id', '=', commit.id).execute()
    else doubtful.push(commit)
  }
  return doubtful
}

async function hasLostItsPositions(stage: Stage, { start, end }: StagedCommit): Promise<boolean> {
  const before = stage.selectFrom('commits').select('end').where('kept', '=', 1).where('start', '<=', end)
  const nearest = await before.orderBy('start', 'desc').limit(1).executeTakeFirst()
  return nearest !== undefined && nearest.end >= start
}

async function didComplete(stage: Stage, { id, start, end, standing }: StagedCommit): Promise<boolean> {
  if (standing === STANDING.committed) return true
  const rows = await stage
    .selectFrom('events')
    .select(['stream', 'sequence', 'hash'])
    .where('position', '>=', start)
    .where('position', '<=', end)
    .where('commitId', '=', id)
    .execute()
  // The next event of a stream names the one that really came before it.
  for (const { stream, sequence, hash } of rows) {
    const next = keptEvents(stage)
      .select('previousHash')
      .where('stream', '=', stream)
      .where('sequence', '=', sequence + 1)
    const successor = await next.executeTakeFirst()
    if (successor) return hash === successor.previousHash
  }
  // Such a write may not have been acknowledged, but it is whole, and a retry of it is safe.
  return standing === STANDING.marked && rows.length === end - start + 1
}
