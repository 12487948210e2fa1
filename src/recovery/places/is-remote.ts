import { statSync } from 'node:fs'
import { MANIFEST } from '../backup/segment.js'
import { folderPlace } from './folder.js'
import { openPlace } from './open-place.js'
import { isBucket } from './place.js'

export const isMachineFolder = (name: string): boolean => /^[0-9a-f]{32}$/.test(name)

/** Whether a place is a remote, and not one backup. A folder needs no key to tell. */
export async function isRemote(location: string, signal: AbortSignal | undefined): Promise<boolean> {
  if (
    !isBucket(location) &&
    (location.includes('://') || !statSync(location, { throwIfNoEntry: false })?.isDirectory())
  )
    return false
  const { files, folders } = await (isBucket(location)
    ? await openPlace(location, { signal })
    : folderPlace(location)
  ).list()
  return folders.some(isMachineFolder) && !files.has(MANIFEST) && !files.has(`${MANIFEST}.age`)
}
