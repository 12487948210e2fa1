import { FORMAT_VERSION, MIGRATIONS } from '../../migrations/migrations.js'
import type { Engine } from '../engines/engine.js'
import { notFound, tooNew } from '../engines/open-errors.js'
import { newId } from '../model/ids.js'
import { JournalError } from '../model/journal-error.js'
import type { Database } from '../model/projection.js'

interface JournalRow {
  id: string
  version: number
}

async function readJournal(engine: Engine, db: Database): Promise<JournalRow | undefined> {
  const tables = await engine.tableNames(db)
  if (tables.length === 0) return undefined
  // The projector replaces tables by name, so it must never be let loose among somebody else's.
  if (!['journal', 'events', 'holders'].every((name) => tables.includes(name))) {
    throw new JournalError(
      'journal_corrupt',
      `${engine.location} holds tables that are not a journal's. It was left as it is; use a place of its own.`,
    )
  }
  const journal = (await db.selectFrom('journal').selectAll().executeTakeFirst()) as JournalRow | undefined
  if (journal && journal.version > FORMAT_VERSION) throw tooNew(engine.location, journal.version)
  return journal
}

/** Brings the log to this release's format, and gives the journal's id. */
export async function migrate(engine: Engine, create: boolean): Promise<string> {
  const found = await readJournal(engine, engine.reader)
  if (found?.version === FORMAT_VERSION) return found.id
  if (!found && !create) throw notFound(engine.location)

  return engine.write(async ({ db }) => {
    // Another process may have got the lock first.
    const { id, version } = (await readJournal(engine, db)) ?? { id: newId(), version: 0 }
    for (const migration of MIGRATIONS.slice(version))
      await migration({ db, dialect: engine.dialect, types: engine.types, journalId: id })
    await db.updateTable('journal').set({ version: FORMAT_VERSION }).execute()
    return id
  })
}
