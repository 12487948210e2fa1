import { type Dirent, existsSync, readdirSync, realpathSync, type Stats, statSync } from 'node:fs'
import { sep } from 'node:path'
import { isAbsence, messageOf } from '../model/journal-error.js'
import { orNothing } from '../model/or-nothing.js'
import { isConsidered } from './layouts/layouts.js'
import type { Warning } from './report.js'
import { isUnfinished } from './unfinished-files.js'

const NEVER_SESSIONS = new Set(['.git', 'node_modules', 'site-packages', '__pycache__'])
const NOT_UTF8 = 'Its name is not UTF-8, so it cannot be journaled. Rename it, and sync again.'

export function unreadable(path: string, error: unknown): Warning {
  return {
    kind: 'unreadable',
    path,
    message: `It cannot be read (${messageOf(error)}). Check its permissions, and sync again.`,
  }
}

/** For a guess at a path, which may be wrong in any way. */
export function statsOf(path: string): Stats | undefined {
  return orNothing(() => statSync(path, { throwIfNoEntry: false }))
}

export function realPathOf(path: string, warnings?: Warning[]): string | undefined {
  try {
    return realpathSync(path)
  } catch (error) {
    if (!isAbsence(error)) warnings?.push(unreadable(path, error))
    return undefined
  }
}

export function isPassedOver(name: string): boolean {
  return NEVER_SESSIONS.has(name) || isUnfinished(name)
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
    if (isPassedOver(entry.name)) continue
    if (isMisspelt(entry, path)) warnings.push(...aboutName(entry, path))
    else if (entry.isDirectory()) yield* walk(path, warnings)
    else if (entry.isFile()) yield path
    else if (entry.isSymbolicLink()) warnings.push(...aboutLink(path))
  }
}

/** Node reads a byte that is not UTF-8 as U+FFFD, and then finds nothing under that name. */
function isMisspelt({ name }: Dirent, path: string): boolean {
  return name.includes('\uFFFD') && !existsSync(path)
}

function aboutName(entry: Dirent, path: string): Warning[] {
  return entry.isDirectory() || isConsidered(path) ? [{ kind: 'unreadable', path, message: NOT_UTF8 }] : []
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
