import { closeSync, fsyncSync, openSync } from 'node:fs'
import { dirname } from 'node:path'
import { codeOf } from '../../model/journal-error.js'

/** The folder is somebody else's, or its system has no such call. */
const CANNOT_SYNC = ['EACCES', 'EPERM', 'EROFS', 'EISDIR', 'EINVAL', 'ENOTSUP', 'EBADF']

/** Puts the names in a folder on disk. A power cut can take a synced file away as long as its name is not. */
export function syncFolder(folder: string): void {
  let descriptor: number | undefined
  try {
    descriptor = openSync(folder, 'r')
    fsyncSync(descriptor)
  } catch (error) {
    if (!CANNOT_SYNC.includes(codeOf(error) ?? '')) throw error
  } finally {
    if (descriptor !== undefined) closeSync(descriptor)
  }
}

export function syncFoldersAbove(path: string): void {
  for (let child = path; child !== dirname(child); child = dirname(child)) syncFolder(dirname(child))
}
