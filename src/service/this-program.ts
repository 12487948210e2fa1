import { existsSync, realpathSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { fileURLToPath } from 'node:url'
import { invalidInput, JournalError } from '../model/journal-error.js'
import { withoutPassword } from '../model/journal-name.js'
import type { Program } from '../sources/hook/hook-command.js'

/** How a hook or the service finds this command and its journal again. */
export function thisProgram(target: string, user: 'A hook' | 'A service'): Program {
  if (target === ':memory:') throw invalidInput(`${user} needs a journal that lasts. Name a file or a database.`)
  return { node: process.execPath, script: commandFile(), journal: lastingName(target) }
}

/** The built library is beside the command, and the command's own parts are one folder down. */
function commandFile(): string {
  for (const up of ['.', '..']) {
    const folder = fileURLToPath(new URL(up, import.meta.url))
    // A program that has bundled the library may have a cli.cjs of its own.
    if (['cli.cjs', 'run-program.js'].every((name) => existsSync(join(folder, name))))
      return realpathSync(join(folder, 'cli.cjs'))
  }
  throw new JournalError(
    'io_error',
    'The session-journal command is not beside the library. Leave the package unbundled.',
  )
}

export function lastingName(target: string): string {
  return target.includes('://') ? withoutPassword(target) : resolve(target)
}
