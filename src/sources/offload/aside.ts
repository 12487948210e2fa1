import { existsSync, linkSync, renameSync, unlinkSync } from 'node:fs'
import { join } from 'node:path'
import { digestOf } from '../../model/ids.js'
import { codeOf } from '../../model/journal-error.js'
import { fullPath, type Location } from '../../model/source.js'

/** Where a file waits to be removed. Not beside it, where a sync would take it for a side file. */
export function asideOf({ root, path }: Location): string {
  return join(root, `.${digestOf(path)}.offloading`)
}

/** Undoes setting a file aside. Says false, and changes nothing, if a new file has taken its place. */
export function putBack(location: Location): boolean {
  const [aside, path] = [asideOf(location), fullPath(location)]
  if (!existsSync(aside)) return true
  try {
    // Unlike a rename, a link never replaces a file.
    linkSync(aside, path)
  } catch (error) {
    if (codeOf(error) === 'EEXIST' || existsSync(path)) return false
    // Some file systems have no links.
    renameSync(aside, path)
    return true
  }
  unlinkSync(aside)
  return true
}
