import { FORMAT_VERSION, MIGRATIONS } from '../../migrations/migrations.js'
import type { Engine } from '../engines/engine.js'
import { notFound, tooNew } from '../engines/open-errors.js'
import { newId } from '../model/ids.js'
import type { Database } from '../model/projection.js'

interface JournalRow {
  id: string
  version: number
}

async function readJournal(engine: Engine, db: Database): Promise<JournalRow | undefined> {
  if (!(await engine.tableNames(db)).includes('journal')) return undefined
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
    for (const migration of MIGRATIONS.slice(version)) await migration({ db, types: engine.types, journalId: id })
    await db.updateTable('journal').set({ version: FORMAT_VERSION }).execute()
    return id
  })
}
