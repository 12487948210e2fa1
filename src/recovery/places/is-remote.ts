import { MANIFEST } from '../backup/segment.js'
import { folderPlace, isFolder } from './folder.js'
import { openPlace } from './open-place.js'
import { isBucket } from './place.js'

export const isMachineFolder = (name: string): boolean => /^[0-9a-f]{32}$/.test(name)

/** Whether a place is a remote, and not one backup. A folder needs no key to tell. */
export async function isRemote(location: string, signal: AbortSignal | undefined): Promise<boolean> {
  if (!isBucket(location) && !isFolder(location)) return false
  const place = isBucket(location) ? await openPlace(location, { signal }) : folderPlace(location)
  const { files, folders } = await place.list()
  if (files.has(MANIFEST) || files.has(`${MANIFEST}.age`)) return false
  for (const folder of folders.filter(isMachineFolder)) {
    const names = [...(await place.within(folder).list()).files.keys()]
    if (names.some((name) => place.isEncrypted || name.endsWith('.age'))) return true
  }
  return false
}
