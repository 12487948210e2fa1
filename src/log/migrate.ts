import { FORMAT_VERSION, MIGRATIONS } from '../../migrations/migrations.js'
import { core } from '../../projections/core.js'
import { type Engine, notFound, type Transaction, tooNew } from '../engines/engine.js'
import { newId } from '../model/ids.js'
import { JournalError } from '../model/journal-error.js'
import type { Database } from '../model/projection.js'
import { findMark, markAt, marks, UPGRADING } from './projection-mark.js'

/** A table that is there only while a recovery fills the journal. */
export const UNFINISHED = 'unfinished'

interface JournalRow {
  id: string
  version: number
}

async function readJournal(engine: Engine, db: Database, unfinished = false): Promise<JournalRow | undefined> {
  const tables = await engine.tableNames(db)
  if (tables.length === 0) return undefined
  // The projector replaces tables by name, so it must never be let loose among somebody else's.
  if (!['journal', 'events', 'holders'].every((name) => tables.includes(name))) {
    throw new JournalError(
      'journal_corrupt',
      `${engine.location} holds tables that are not a journal's. It was left as it is; use a place of its own.`,
    )
  }
  if (tables.includes(UNFINISHED) && !unfinished) {
    throw new JournalError(
      'journal_corrupt',
      `${engine.location} is a replay or salvage that has not finished. If it was stopped, remove it and run that again.`,
    )
  }
  const journal = (await db.selectFrom('journal').selectAll().executeTakeFirst()) as JournalRow | undefined
  if (journal && journal.version > FORMAT_VERSION) throw tooNew(engine.location, journal.version)
  return journal
}

/** Brings the log to this release's format, unless it is only read, and gives the journal's id. */
export async function migrate(
  engine: Engine,
  { create, readOnly, unfinished }: { create: boolean; readOnly?: boolean; unfinished?: boolean },
): Promise<string> {
  const found = await readJournal(engine, engine.reader, unfinished)
  if (found && (readOnly || found.version === FORMAT_VERSION)) return found.id
  if (!found && !create) throw notFound(engine.location)

  // Another process may have got the lock first.
  return engine.write(async (transaction) => {
    const journal = await readJournal(engine, transaction.db)
    const id = await upgrade(engine, transaction.db, journal)
    if (journal?.version === 1) await stopOlderWriters(engine, transaction)
    return id
  })
}

/** Makes programs of format 1 fail their next commit. During the upgrade's rebuild, their purges and rewinds would miss its tables. */
async function stopOlderWriters(engine: Engine, transaction: Transaction): Promise<void> {
  if (!(await engine.tableNames(transaction.db)).includes(marks.name)) return
  for (const kind of ['projection', 'rebuild'] as const) {
    const mark = await findMark(transaction.db, kind, core)
    if (mark?.detail.version !== 1) continue
    transaction.putRows(marks, [markAt(kind, core, mark.position, { version: UPGRADING })])
  }
}

/** Makes a journal for a recovery to fill. Says false, and changes nothing, if there is anything in its place. */
export function createUnfinished(engine: Engine): Promise<boolean> {
  return engine.write(async ({ db }) => {
    if ((await engine.tableNames(db)).length > 0) return false
    await upgrade(engine, db, undefined)
    await db.schema.createTable(UNFINISHED).addColumn('unused', engine.types.integer).execute()
    return true
  })
}

async function upgrade({ dialect, types }: Engine, db: Database, found: JournalRow | undefined): Promise<string> {
  const { id, version } = found ?? { id: newId(), version: 0 }
  for (const migration of MIGRATIONS.slice(version)) await migration({ db, dialect, types, journalId: id })
  await db.updateTable('journal').set({ version: FORMAT_VERSION }).execute()
  return id
}
