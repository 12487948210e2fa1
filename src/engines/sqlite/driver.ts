import { createRequire } from 'node:module'
import Sqlite from 'better-sqlite3'
import { codeOf, JournalError, messageOf } from '../../model/journal-error.js'
import { orNothing } from '../../model/or-nothing.js'

const majorOf = (version = ''): number => Number.parseInt(version, 10)

const REMEDIES = {
  npm: {
    olderDriver:
      'run: npm install better-sqlite3@12. For a global install, install session-journal again with this Node',
    build:
      'Run: npm rebuild better-sqlite3 (with -g for a global install). If npm blocks its script, first run: npm approve-scripts better-sqlite3',
  },
  pnpm: {
    olderDriver: 'put "overrides: { better-sqlite3: ^12 }" in pnpm-workspace.yaml, and run: pnpm install',
    build: 'Run: pnpm approve-builds better-sqlite3. If it is approved already, run: pnpm rebuild better-sqlite3',
  },
}

/** Every database is opened here, since the first one loads the driver's addon. */
export function openHandle(path: string, options?: Sqlite.Options): Sqlite.Database {
  // This pair crashes the process. A lockfile that was made on a later Node brings it about.
  if (majorOf(process.versions.node) < 22 && majorOf(driverVersion()) >= 13)
    throw unusable(`This version needs Node 22. Use that, or ${remedies().olderDriver}`)
  try {
    return new Sqlite(path, options)
  } catch (error) {
    if (!isAddonFailure(error)) throw error
    throw unusable(`Its addon is missing, or was built for another Node. ${remedies().build}`, error)
  }
}

/** Unknown in an application that has bundled the driver. */
function driverVersion(): string | undefined {
  return orNothing(() => createRequire(import.meta.url)('better-sqlite3/package.json').version)
}

function remedies(): (typeof REMEDIES)['npm'] {
  const path = orNothing(() => createRequire(import.meta.url).resolve('better-sqlite3'))
  return /[\\/]\.?pnpm[\\/]/.test(path ?? '') ? REMEDIES.pnpm : REMEDIES.npm
}

function isAddonFailure(error: unknown): boolean {
  const code = codeOf(error)
  return code === 'ERR_DLOPEN_FAILED' || code === 'MODULE_NOT_FOUND' || /locate the bindings/.test(messageOf(error))
}

function unusable(advice: string, cause?: unknown): JournalError {
  const message = `better-sqlite3 cannot be loaded on Node ${process.versions.node}. ${advice}`
  return new JournalError('journal_unavailable', message, cause)
}
