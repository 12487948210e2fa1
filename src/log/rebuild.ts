import { core, PART_NAMES } from '../../projections/core.js'
import { DamagedProjection } from '../engines/sqlite/sqlite-error.js'
import { checkOptions, is, WORK_RULES } from '../model/check.js'
import { invalidInput } from '../model/journal-error.js'
import type { WorkOptions } from '../model/progress.js'
import type { Projection } from '../model/projection.js'
import { prepareCache } from './cache.js'
import { lastPosition } from './event-queries.js'
import type { Log } from './log.js'
import { Superseded } from './projection-mark.js'

/**
 * A rebuild fills new tables in short commits, and swaps them in. After a kill, the next boot or rebuild goes on from
 * where it got to. The `rebuild` command does not have a program's folds, so it rebuilds only the built-in projections.
 */
export interface RebuildOptions extends WorkOptions {
  /**
   * By default all that this process has. The name `core`, or that of one of its parts or tables, rebuilds all of those
   * together. Naming one that a newer version has taken over fails, without `downgrade`.
   */
  projections?: string[]
  /**
   * After a rollback: also replaces what a newer version of a projection has made. A newer program that still runs
   * takes it over again.
   */
  downgrade?: boolean
}

export interface RebuildReport {
  projections: string[]
  /** Those that were left to the newer version that has them. */
  superseded?: string[]
  /** How many events the log holds. */
  events: number
}

const CORE_NAMES = [core.name, ...PART_NAMES]

const namesOf = (projection: Projection): string[] =>
  projection === core ? core.tables.map(({ name }) => name) : [projection.name]

export async function rebuild(log: Log, options: RebuildOptions): Promise<RebuildReport> {
  checkOptions(options, { projections: is.texts, downgrade: is.boolean, ...WORK_RULES })
  log.checkWritable()
  const all = [core, ...log.followers.all]
  const names = all.flatMap(namesOf)
  const wanted = options.projections?.length ? options.projections : names
  const isNamed = (projection: Projection, name: string): boolean =>
    namesOf(projection).includes(name) || (projection === core && !names.includes(name) && CORE_NAMES.includes(name))
  const unknown = wanted.find((name) => !all.some((projection) => isNamed(projection, name)))
  if (unknown) throw invalidInput(`There is no projection "${unknown}". Use one of ${names.join(', ')}.`)
  const chosen = all.filter((projection) => wanted.some((name) => isNamed(projection, name)))

  return log.task(options.signal, async (signal) => {
    const superseded = new Set<Projection>()
    const replay = async (): Promise<void> => {
      for (const projection of chosen) {
        if (options.downgrade && projection !== core) await log.projector.forgetNewer(projection)
        await log.projector.rebuild(projection, { ...options, signal }).catch((error) => {
          if (!(error instanceof Superseded) || wanted !== names || options.downgrade) throw error
          superseded.add(projection)
        })
      }
      // So that the next sync holds every document against the new rows.
      if (chosen.includes(core))
        await log.engine.write(({ db }) => db.deleteFrom('cache').where('kind', '=', 'stamp').execute())
    }
    // Looking for damage reads the whole file, and a rebuild comes upon it anyway when it clears the old tables.
    await replay().catch(async (error) => {
      if (!(error instanceof DamagedProjection)) throw error
      await replaceDamaged(log)
      await replay()
    })
    return {
      projections: chosen.filter((projection) => !superseded.has(projection)).flatMap(namesOf),
      ...(superseded.size > 0 && { superseded: [...superseded].flatMap(namesOf) }),
      events: await lastPosition(log.db),
    }
  })
}

async function replaceDamaged({ engine, limits, projector, followers }: Log): Promise<void> {
  // A journal on PostgreSQL must not load SQLite's driver.
  const { discardDamaged } = await import('../engines/sqlite/vacuum.js')
  try {
    await discardDamaged(engine.location, limits.lockWaitMs)
  } finally {
    // Not to be aborted or left out: nothing can be written while one of the core's tables is missing.
    await projector.catchUp(core)
    await prepareCache(engine)
  }
  await followers.feedAll()
}
