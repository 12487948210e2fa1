import { invalidInput } from '../../model/journal-error.js'
import { withoutPassword } from '../../model/journal-name.js'
import { MANIFEST } from '../backup/segment.js'
import { folderPlace } from './folder.js'
import { currentKey } from './key.js'
import { isBucket, type Place } from './place.js'

interface PlaceOptions {
  /** A bucket is always encrypted, and so is a folder that holds an encrypted backup. */
  encrypt?: boolean
  /** Ends the requests to a bucket. */
  signal?: AbortSignal
}

/** Writes nothing, and makes no request. The code for S3 and for age is loaded only where it is needed. */
export async function openPlace(location: string, { encrypt, signal }: PlaceOptions = {}): Promise<Place> {
  if (!isBucket(location) && /^(s3:|[a-z][a-z0-9+]+:\/\/)/i.test(location))
    throw invalidInput(`${withoutPassword(location)} is neither a folder nor s3://bucket/prefix.`)
  const place = isBucket(location) ? (await import('./bucket.js')).bucketPlace(location, signal) : folderPlace(location)
  if (!encrypt && !isBucket(location) && !(await holdsEncrypted(place))) return place
  const { encrypted } = await import('./encrypted.js')
  return encrypted(place, await currentKey())
}

async function holdsEncrypted(place: Place): Promise<boolean> {
  const { files } = await place.list()
  if (files.has(MANIFEST)) return false
  return [...files.keys()].some((name) => name === `${MANIFEST}.age` || name.endsWith('.segment.age'))
}
