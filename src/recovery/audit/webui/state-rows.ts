import { existsSync, readdirSync } from 'node:fs'
import { join } from 'node:path'
import type { DocumentState } from '../../../../projections/documents.js'
import { listWatermarks } from '../../../../projections/watermarks.js'
import type { Log } from '../../../log/log.js'
import { hermesDatabase } from '../../../sources/documents/hermes-database.js'
import { kindOf } from '../../../sources/documents/kinds.js'
import { openHermesDatabase } from '../../../sources/documents/open-database.js'
import { isUnreadable } from '../read-json.js'

/** Of some sessions, those that Hermes certainly has no row for: all its databases can be read, and there is one. */
export async function withoutStateRow(log: Log, folder: string, ids: readonly string[]): Promise<Set<string>> {
  const databases = ids.length > 0 ? await databasesFor(log, folder) : []
  const lacking = new Set(databases.length > 0 ? ids : [])
  for (const path of databases) {
    await openHermesDatabase(path, (db) => {
      const row = db.prepare('select 1 from sessions where id = ?')
      for (const id of lacking) if (row.get(id)) lacking.delete(id)
    }).catch((error) => {
      if (!isUnreadable(error)) throw error
      lacking.clear()
    })
  }
  return lacking
}

/** Those of the home that the folder is in. If it was put elsewhere, those that the journal follows. */
async function databasesFor({ db, hostScope: host }: Log, folder: string): Promise<string[]> {
  const homes = [join(folder, '..'), join(folder, '..', '..')].flatMap((home) => {
    const profiles = join(home, 'profiles')
    return [home, ...(existsSync(profiles) ? readdirSync(profiles).map((name) => join(profiles, name)) : [])]
  })
  const near = homes.map((home) => join(home, 'state.db')).filter(existsSync)
  if (near.length > 0) return near
  const known = await listWatermarks<DocumentState>(db, 'document', { host })
  const paths = known
    .filter(({ detail }) => kindOf(detail.document) === hermesDatabase)
    .map(({ path }) => path as string)
  return [...new Set(paths)].filter(existsSync)
}
