import { realpathSync } from 'node:fs'
import { resolve } from 'node:path'
import { invalidInput } from '../model/journal-error.js'
import { withoutPassword } from '../model/journal-name.js'
import type { Program } from '../sources/hook/hook-command.js'

/** How a hook or the service finds this command and its journal again. */
export function thisProgram(target: string, user: 'A hook' | 'A service'): Program {
  if (target === ':memory:') throw invalidInput(`${user} needs a journal that lasts. Name a file or a database.`)
  return { node: process.execPath, script: realpathSync(process.argv[1] as string), journal: lastingName(target) }
}

export function lastingName(target: string): string {
  return target.includes('://') ? withoutPassword(target) : resolve(target)
}
