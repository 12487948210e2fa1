import { type Dirent, readdirSync, statSync } from 'node:fs'
import { sep } from 'node:path'
import { codeOf, messageOf } from '../model/journal-error.js'
import { isConsidered } from './layouts/layouts.js'
import type { Warning } from './report.js'

const NEVER_SESSIONS = new Set(['.git', 'node_modules'])

/** Ends the name of a file that restore has not finished. */
export const UNFINISHED_SUFFIX = '.restoring'

export function isAbsence(error: unknown): boolean {
  return codeOf(error) === 'ENOENT' || codeOf(error) === 'ENOTDIR'
}

export function unreadable(path: string, error: unknown): Warning {
  return {
    kind: 'unreadable',
    path,
    message: `It cannot be read (${messageOf(error)}). Check its permissions, and sync again.`,
  }
}

/** The full path of each file below a folder. Links are not followed: a restore through one would land outside. */
export function* walk(folder: string, warnings: Warning[]): Generator<string> {
  let entries: Dirent[] = []
  try {
    entries = readdirSync(folder, { withFileTypes: true })
  } catch (error) {
    if (!isAbsence(error)) warnings.push(unreadable(folder, error))
  }
  for (const entry of entries) {
    const path = folder.endsWith(sep) ? folder + entry.name : folder + sep + entry.name
    if (NEVER_SESSIONS.has(entry.name) || entry.name.endsWith(UNFINISHED_SUFFIX)) continue
    if (entry.isDirectory()) yield* walk(path, warnings)
    else if (entry.isFile()) yield path
    else if (entry.isSymbolicLink()) warnings.push(...aboutLink(path))
  }
}

function aboutLink(path: string): Warning[] {
  try {
    if (!statSync(path).isDirectory() && !isConsidered(path)) return []
    return [
      {
        kind: 'link',
        path,
        message: 'It is a link, which sync does not follow. Sync the link itself to journal its target.',
      },
    ]
  } catch (error) {
    return isConsidered(path) ? [unreadable(path, error)] : []
  }
}
