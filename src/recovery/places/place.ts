import { JournalError } from '../../model/journal-error.js'
import { MIB } from '../../model/limits.js'

/** Above any segment: the largest record and its replacement. */
export const MAX_FILE_BYTES = 1024 * MIB

export interface Listing {
  /** The size of each file, by its name. */
  files: Map<string, number>
  folders: string[]
}

/** A folder of files, on a disk or in a bucket. It need not exist until something is put there. */
export interface Place {
  /** As a person would type it. */
  readonly location: string
  readonly isEncrypted: boolean
  /** What is directly in it. */
  list(): Promise<Listing>
  /** `undefined` if there is no such file. One that is too large, or does not decrypt, is `journal_corrupt`. */
  get(name: string, maxBytes?: number): Promise<Buffer | undefined>
  /** Whole or not at all, and durable once it resolves. */
  put(name: string, content: Buffer): Promise<void>
  delete(name: string): Promise<void>
  within(folder: string): Place
  /** 64 hex digits that are fit for a name. Where the place is encrypted, only the key's holder can compute them. */
  digest(content: Buffer | string): string
}

export const isBucket = (location: string): boolean => /^s3:\/\//i.test(location)

export function tooLarge(location: string, maxBytes: number): JournalError {
  return new JournalError('journal_corrupt', `${location} is larger than ${maxBytes} bytes, which it should not be.`)
}
