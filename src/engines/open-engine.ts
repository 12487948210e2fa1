import { invalidInput } from '../model/journal-error.js'
import type { Engine, EngineOptions } from './engine.js'

const SCHEME = /^([a-z][a-z\d+.-]+):\/\//i

const MISTYPED_ADDRESS = /:\/\/|^\s*postgres(ql)?:|(^|[\s;])(host|server|dbname|password)=/i

/** Loads only the engine that the target needs. */
export async function openEngine(target: string, options: EngineOptions): Promise<Engine> {
  const scheme = SCHEME.exec(target.trim())?.[1]?.toLowerCase()
  if (scheme === 'postgres' || scheme === 'postgresql') {
    return (await import('./postgres/postgres-engine.js')).openPostgres(target.trim(), options)
  }
  // It would become a file's name, password and all.
  if (MISTYPED_ADDRESS.test(target))
    throw invalidInput('A journal is the path of a file, :memory:, or a URL that starts with postgres://.')
  return (await import('./sqlite/sqlite-engine.js')).openSqlite(target, options)
}
