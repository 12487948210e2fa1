import { join } from 'node:path'
import { sql } from 'kysely'
import { FOLDED_KINDS } from '../../../projections/watermarks.js'
import { createTable } from '../../engines/create-table.js'
import type { Engine } from '../../engines/engine.js'
import { openEngine } from '../../engines/open-engine.js'
import { eventsAfter, foldInto, prepare } from '../../log/fold-page.js'
import { RowCache } from '../../log/row-cache.js'
import { canonicalJson, digestOf } from '../../model/ids.js'
import { isSystemError, toJournalError } from '../../model/journal-error.js'
import { asObject, tryParse } from '../../model/json.js'
import { type Database, type Projection, type StoredRow, type Table, untyped } from '../../model/projection.js'
import { inPrivateFolder } from '../../sources/write-file.js'
import type { Inspection } from './finding.js'

/** A projection, folded afresh into a private file. The log itself is not copied. */
export class Replay {
  readonly #inspection: Inspection
  readonly #projection: Projection
  readonly #engine: Engine
  #position = 0

  static async use<T>(
    inspection: Inspection,
    projection: Projection,
    work: (replay: Replay) => Promise<T>,
  ): Promise<T> {
    const { lockWaitMs } = inspection.log.limits
    return inPrivateFolder(async (folder) => {
      const engine = await openEngine(join(folder, 'replay.db'), { readOnly: false, create: true, lockWaitMs })
      try {
        for (const table of projection.tables) await engine.write(({ db }) => createTable(engine, db, table))
        return await work(new Replay(inspection, projection, engine))
      } finally {
        await engine.close()
      }
    }).catch((error) => {
      // As it is, an audit would take it for an agent's file that is gone or unreadable.
      throw isSystemError(error) ? toJournalError(error) : error
    })
  }

  private constructor(inspection: Inspection, projection: Projection, engine: Engine) {
    this.#inspection = inspection
    this.#projection = projection
    this.#engine = engine
  }

  get db(): Database {
    return this.#engine.reader
  }

  async advanceTo(position: number): Promise<void> {
    const { log, pause } = this.#inspection
    while (this.#position < position) {
      const events = await eventsAfter(log, this.#position, position + 1)
      await prepare(this.#projection, events)
      await this.#engine.write((transaction) =>
        foldInto(new RowCache(transaction), this.#projection, events, log.formats),
      )
      this.#position = events.at(-1)?.position ?? position
      await pause(this.#position / position)
    }
  }
}

const PAGE_ROWS = 1000

/**
 * The sessions, of all or of those `among`, whose rows differ between two databases. Equal rows cancel out of their
 * session's digest, so the engines need not sort alike.
 */
export async function differingSessions(
  { pause }: Inspection,
  databases: readonly [Database, Database],
  tables: readonly Table[],
  among?: readonly string[],
): Promise<string[]> {
  const balances = new Map<string, bigint>()
  for (const table of tables) {
    for (const db of databases) {
      for (
        let rows = await pageOf(db, table, among);
        rows.length > 0;
        rows = await pageOf(db, table, among, rows.at(-1))
      ) {
        for (const row of rows) {
          const sessionId = (row.sessionId ?? '') as string
          const digest = BigInt(`0x${digestOf(`${table.name} ${canonicalJson(withoutOldNotes(table, row))}`)}`)
          balances.set(sessionId, (balances.get(sessionId) ?? 0n) ^ digest)
        }
        await pause()
      }
    }
  }
  return [...balances.keys()].filter((sessionId) => balances.get(sessionId) !== 0n)
}

function pageOf(
  db: Database,
  table: Table,
  among: readonly string[] | undefined,
  last?: StoredRow,
): Promise<StoredRow[]> {
  const page = untyped(db).selectFrom(table.name).limit(PAGE_ROWS)
  // Only its row numbers can be read, and it has no sessions.
  if (table.textIndex)
    return page
      .select('rowid')
      .where('rowid', '>', BigInt((last?.rowid ?? -1) as number))
      .orderBy('rowid')
      .execute()

  let query = page.selectAll().orderBy('sessionId').orderBy('key')
  if (last) query = query.where(sql`("sessionId", "key")`, '>', sql`(${last.sessionId}, ${last.key})`)
  if (among) query = query.where('sessionId', 'in', among)
  if (table.name === 'watermarks') query = query.where('kind', 'in', FOLDED_KINDS)
  return query.execute()
}

/** Version 0.1 notes a touched file's `stat` and inode in its watermark, and its journals are audited as they are. */
function withoutOldNotes({ name }: Table, row: StoredRow): StoredRow {
  return name === 'watermarks'
    ? { ...row, detail: { ...asObject(tryParse(row.detail as string)), stat: undefined, inode: undefined } }
    : row
}
