import { stampOf } from '../model/source.js'
import { statsOf } from '../sources/paths.js'
import { LAUNCHER_VARIABLE } from './launcher.js'

const CHECK_MS = 3000

export function isService(): boolean {
  return !!process.env[LAUNCHER_VARIABLE]
}

/**
 * Aborts once the launcher, Node or the command has been replaced or removed, so that the service ends and is started
 * anew. Old code would miss the files that it loads on first use, and refuse a journal that new code has migrated.
 */
export function whenReplaced(): AbortSignal {
  const paths = [process.env[LAUNCHER_VARIABLE], process.execPath, process.argv[1]] as string[]
  const stamps = (): string => String(paths.map(statsOf).map((stats) => stats && stampOf(stats)))
  const [first, replaced] = [stamps(), new AbortController()]
  setInterval(() => stamps() === first || replaced.abort(), CHECK_MS).unref()
  return replaced.signal
}
