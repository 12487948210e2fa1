import { sql } from 'kysely'
import { core } from '../../projections/core.js'
import type { Engine, EventRow } from '../engines/engine.js'
import { openEngine } from '../engines/open-engine.js'
import { lastPosition, scanStored } from '../log/event-queries.js'
import { noneIfDamaged } from '../log/event-row.js'
import { migrate } from '../log/migrate.js'
import { findMark, marks } from '../log/projection-mark.js'
import { check, is } from '../model/check.js'
import { toJournalError } from '../model/journal-error.js'
import { DEFAULT_LIMITS } from '../model/limits.js'
import { backupSource } from './backup/backup-source.js'
import { type EventSource, purgedBy, REMOVAL_CODECS, REMOVAL_TYPES, verifies } from './event-source.js'
import { isFolder } from './places/folder.js'
import { openPlace } from './places/open-place.js'
import { isBucket } from './places/place.js'

const REMOVALS_PER_READ = 50

/** Opens backups and journals for reading, and closes them when `work` is done. */
export async function withSources<T>(
  paths: readonly string[],
  work: (sources: EventSource[]) => Promise<T>,
  signal?: AbortSignal,
): Promise<T> {
  const engines: Engine[] = []
  try {
    const sources: EventSource[] = []
    for (const path of paths) {
      check('A backup or journal', path, is.name)
      if (isBucket(path) || isFolder(path)) sources.push(await backupSource(await openPlace(path, { signal })))
      else {
        const engine = await openEngine(path, { readOnly: true, create: false, lockWaitMs: DEFAULT_LIMITS.lockWaitMs })
        engines.push(engine)
        sources.push(await journalSource(engine))
      }
    }
    return await work(sources)
  } catch (error) {
    throw toJournalError(error)
  } finally {
    for (const engine of engines) await engine.close()
  }
}

function noneIfMarkDamaged(error: unknown): undefined {
  return error instanceof SyntaxError ? undefined : noneIfDamaged(error)
}

/** Reads the log alone, so the journal's other tables may be in any state. */
async function journalSource(engine: Engine): Promise<EventSource> {
  const { reader: db, location: name } = engine
  await migrate(engine, { create: false, readOnly: true })
  const hasMarks = (await engine.tableNames(db)).includes(marks.name)
  const marked = hasMarks ? await findMark(db, 'projection', core).catch(noneIfMarkDamaged) : undefined
  const last = await lastPosition(db)
  const warnings: string[] = []
  return {
    name,
    end: Math.max(last, marked?.position ?? 0),
    endIsCertain: true,
    warnings,
    async *removals(): AsyncGenerator<EventRow> {
      const found = await db
        .selectFrom('events')
        .select((eb) => eb.fn.min('position').as('position'))
        .where((eb) => eb.or([eb('type', 'in', REMOVAL_TYPES), eb('codec', 'in', REMOVAL_CODECS)]))
        // A purged stream gives one row, and each other row is a group of its own.
        .groupBy(['stream', 'owner', sql`case when codec = 'erased' then 0 else position end`])
        .execute()
      while (found.length > 0) {
        const positions = found.splice(0, REMOVALS_PER_READ).map(({ position }) => Number(position))
        for (const row of await db.selectFrom('events').selectAll().where('position', 'in', positions).execute())
          if (purgedBy(row) !== undefined || verifies(row)) yield row
      }
    },
    async *rows(): AsyncGenerator<EventRow> {
      let damaged = 0
      for await (const row of scanStored(db, { before: last + 1 })) {
        if (verifies(row)) yield row
        else damaged++
      }
      if (damaged > 0)
        warnings.push(`${damaged} of the events in ${name} do not match their hashes, and were left out.`)
    },
  }
}
