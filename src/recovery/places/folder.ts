import { readdirSync, rmSync, statSync } from 'node:fs'
import { readFile } from 'node:fs/promises'
import { join } from 'node:path'
import { sha256 } from '../../log/event-row.js'
import { codeOf, JournalError } from '../../model/journal-error.js'
import { currentStamp, syncFolder, writeFileSafely } from '../../sources/write-file.js'
import { type Listing, MAX_FILE_BYTES, type Place, tooLarge } from './place.js'

/** `lastCheck` may throw just before a file appears or goes. */
export function folderPlace(folder: string, lastCheck?: () => void): Place {
  return {
    location: folder,
    isEncrypted: false,
    digest: sha256,
    within: (name) => folderPlace(join(folder, name), lastCheck),

    async list() {
      const listing: Listing = { files: new Map(), folders: [] }
      for (const name of statSync(folder, { throwIfNoEntry: false }) ? readdirSync(folder) : []) {
        const stats = statSync(join(folder, name), { throwIfNoEntry: false })
        if (stats?.isDirectory()) listing.folders.push(name)
        else if (stats?.isFile()) listing.files.set(name, stats.size)
      }
      return listing
    },

    async get(name, maxBytes = MAX_FILE_BYTES) {
      const path = join(folder, name)
      try {
        const stats = statSync(path)
        // Reading a pipe would never end.
        if (!stats.isFile()) return undefined
        if (stats.size > maxBytes) throw tooLarge(path, maxBytes)
        return await readFile(path)
      } catch (error) {
        if (codeOf(error) === 'ENOENT') return undefined
        throw error
      }
    },

    async put(name, content) {
      const path = join(folder, name)
      if (await writeFileSafely(path, [content], currentStamp(path), lastCheck)) return
      throw new JournalError('journal_busy', `Something else is writing ${path}. Stop it, and back up again.`)
    },

    async delete(name) {
      lastCheck?.()
      rmSync(join(folder, name), { force: true })
      await syncFolder(folder)
    },
  }
}

export function isFolder(location: string): boolean {
  return !location.includes('://') && statSync(location, { throwIfNoEntry: false })?.isDirectory() === true
}
