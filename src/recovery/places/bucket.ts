import { sha256 } from '../../log/event-row.js'
import { invalidInput } from '../../model/journal-error.js'
import { MIB } from '../../model/limits.js'
import { type Listing, MAX_FILE_BYTES, type Place } from './place.js'
import { elements, notS3, type Patience, s3Client, textOf } from './s3-client.js'

/** A thousand keys of the greatest length, escaped. */
const PAGE_BYTES = 8 * MIB
const MAX_PAGES = 1000

/** `s3://bucket/prefix`, where the prefix is plain text, as it is for the `aws` command. */
export function bucketPlace(location: string, signal?: AbortSignal, patience?: Patience): Place {
  const [bucket = '', ...parts] = location.slice('s3://'.length).split('/')
  if (!/^[a-z0-9][\w.-]*$/i.test(bucket))
    throw invalidInput('Name a bucket as s3://bucket/prefix. The login and the endpoint go in the AWS_ variables.')
  // A URL would resolve the dots, and XML cannot carry the others.
  if (parts.some((part) => /^\.\.?$|[\p{Cc}\p{Cs}]/u.test(part)))
    throw invalidInput('A prefix in a bucket cannot have a control character, or a part that is "." or "..".')
  const send = s3Client(bucket, signal, patience)

  const at = (prefix: string): Place => ({
    location: `s3://${bucket}/${prefix}`.slice(0, -1),
    isEncrypted: false,
    digest: sha256,
    within: (folder) => at(`${prefix}${folder}/`),
    get: (name, maxBytes = MAX_FILE_BYTES) => send({ method: 'GET', key: prefix + name, maxBytes }),
    put: async (name, body) => void (await send({ method: 'PUT', key: prefix + name, body })),
    delete: async (name) => void (await send({ method: 'DELETE', key: prefix + name })),

    async list() {
      const listing: Listing = { files: new Map(), folders: [] }
      const query: Record<string, string> = { 'list-type': '2', delimiter: '/', prefix }
      for (const tokens = new Set<string>(); tokens.size < MAX_PAGES; ) {
        const page = String(await send({ method: 'GET', key: '', query, maxBytes: PAGE_BYTES }))
        // To take anything else for an empty listing would be to take a backup for gone.
        if (!/<\/ListBucket\w*Result>\s*$/.test(page)) break
        for (const file of elements(page, 'Contents')) {
          const name = textOf(file, 'Key')?.split('/').at(-1)
          if (name) listing.files.set(name, Number(textOf(file, 'Size')))
        }
        for (const folder of elements(page, 'CommonPrefixes')) {
          const name = textOf(folder, 'Prefix')?.replace(/\/$/, '').split('/').at(-1)
          if (name && name !== '.' && name !== '..') listing.folders.push(name)
        }
        if (textOf(page, 'IsTruncated') !== 'true') return { ...listing, folders: [...new Set(listing.folders)] }
        const token = textOf(page, 'NextContinuationToken')
        if (!token || tokens.has(token)) break
        tokens.add(token)
        query['continuation-token'] = token
      }
      throw notS3(`The store gave no whole listing of s3://${bucket}/${prefix}`)
    },
  })
  return at(parts.map((part) => part && `${part}/`).join(''))
}
