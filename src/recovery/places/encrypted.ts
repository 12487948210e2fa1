import { createHmac, hkdfSync } from 'node:crypto'
import { Decrypter, Encrypter, identityToRecipient } from 'age-encryption'
import { JournalError, messageOf } from '../../model/journal-error.js'
import { type Key, WrongKey } from './key.js'
import { MAX_FILE_BYTES, type Place } from './place.js'

const SUFFIX = '.age'
/** After its header, an age file is chunks of this size, each with a tag. */
const CHUNK_BYTES = 64 * 1024
const TAG_BYTES = 16

/** Keeps each file as an age file, with `.age` after its name. Other files are not seen. */
export async function encrypted(outer: Place, { key, path }: Key): Promise<Place> {
  const [encrypter, decrypter] = [new Encrypter(), new Decrypter()]
  encrypter.addRecipient(await identityToRecipient(key))
  decrypter.addIdentity(key)
  const digestKey = Buffer.from(hkdfSync('sha256', key, '', 'session-journal digests', 32))
  const headerBytes = (await encrypter.encrypt('')).length - TAG_BYTES
  const storedSize = (bytes: number): number => headerBytes + bytes + TAG_BYTES * (Math.ceil(bytes / CHUNK_BYTES) || 1)
  const plainSize = (stored: number): number =>
    Math.max(0, stored - headerBytes - TAG_BYTES * Math.ceil((stored - headerBytes) / (CHUNK_BYTES + TAG_BYTES)))

  const wrap = (place: Place): Place => ({
    location: place.location,
    isEncrypted: true,
    digest: (content) => createHmac('sha256', digestKey).update(content).digest('hex'),
    within: (folder) => wrap(place.within(folder)),
    delete: (name) => place.delete(name + SUFFIX),
    put: async (name, content) => place.put(name + SUFFIX, asBuffer(await encrypter.encrypt(content))),

    async list() {
      const { files, folders } = await place.list()
      const own = [...files].filter(([name]) => name.endsWith(SUFFIX))
      return { files: new Map(own.map(([name, bytes]) => [name.slice(0, -SUFFIX.length), plainSize(bytes)])), folders }
    },

    async get(name, maxBytes = MAX_FILE_BYTES) {
      const stored = await place.get(name + SUFFIX, storedSize(maxBytes))
      try {
        return stored && asBuffer(await decrypter.decrypt(stored))
      } catch (error) {
        if (messageOf(error).startsWith('no identity matched')) throw new WrongKey(place.location, path)
        throw new JournalError('journal_corrupt', `${place.location}/${name}${SUFFIX} is damaged or incomplete.`, error)
      }
    },
  })
  return wrap(outer)
}

const asBuffer = ({ buffer, byteOffset, length }: Uint8Array): Buffer => Buffer.from(buffer, byteOffset, length)
