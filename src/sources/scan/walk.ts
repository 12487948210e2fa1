import { type Dirent, existsSync, readdirSync, realpathSync, statSync } from 'node:fs'
import { sep } from 'node:path'
import { isAbsence } from '../../model/journal-error.js'
import { unreadable, type Warning } from '../report.js'
import { isUnfinished } from '../write-file.js'

const NEVER_SESSIONS = new Set(['.git', 'node_modules', 'site-packages', '__pycache__'])
const NOT_UTF8 = 'Its name is not UTF-8, so it cannot be journaled. Rename it, and sync again.'

export function realPathOf(path: string, warnings?: Warning[]): string | undefined {
  try {
    // Most agents' folders are not there, and an exception costs more than the look.
    return statSync(path, { throwIfNoEntry: false }) && realpathSync(path)
  } catch (error) {
    if (!isAbsence(error)) warnings?.push(unreadable(path, error))
    return undefined
  }
}

export function isPassedOver(name: string): boolean {
  return NEVER_SESSIONS.has(name) || isUnfinished(name)
}

/**
 * The full path of each file below a folder. Links are not followed: a restore through one would land outside.
 * What cannot be followed gets a warning if it is a folder or `isWanted`.
 */
export function* walk(
  folder: string,
  warnings: Warning[],
  isWanted: (path: string) => boolean,
  isSkipped?: (folder: string) => boolean,
): Generator<string> {
  let entries: Dirent[] = []
  try {
    entries = readdirSync(folder, { withFileTypes: true })
  } catch (error) {
    if (!isAbsence(error)) warnings.push(unreadable(folder, error))
  }
  for (const entry of entries) {
    const path = folder.endsWith(sep) ? folder + entry.name : folder + sep + entry.name
    if (isPassedOver(entry.name) || (!entry.isFile() && isSkipped?.(path))) continue
    if (hasUndecodableName(entry, path)) warnings.push(...aboutName(path, entry.isDirectory() || isWanted(path)))
    else if (entry.isDirectory()) yield* walk(path, warnings, isWanted, isSkipped)
    else if (entry.isFile()) yield path
    else if (entry.isSymbolicLink()) warnings.push(...aboutLink(path, isWanted(path)))
  }
}

/** Node reads a byte that is not UTF-8 as U+FFFD, and then finds nothing under that name. */
function hasUndecodableName({ name }: Dirent, path: string): boolean {
  return name.includes('\uFFFD') && !existsSync(path)
}

function aboutName(path: string, isWanted: boolean): Warning[] {
  return isWanted ? [{ kind: 'unreadable', path, message: NOT_UTF8 }] : []
}

function aboutLink(path: string, isWanted: boolean): Warning[] {
  try {
    if (!statSync(path).isDirectory() && !isWanted) return []
    return [
      {
        kind: 'link',
        path,
        message: 'It is a link, which sync does not follow. Sync the link itself to journal its target.',
      },
    ]
  } catch (error) {
    return isWanted ? [unreadable(path, error)] : []
  }
}
