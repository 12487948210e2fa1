import { closeSync, fstatSync, openSync, readSync } from 'node:fs'
import { endianness } from 'node:os'
import { codeOf } from '../../model/journal-error.js'

// The layout is that of https://sqlite.org/fileformat2.html#the_write_ahead_log

export const FRAME_HEADER_BYTES = 24
const HEADER_BYTES = 32
/** Its lowest bit is set when the checksums add big-endian words. */
const MAGIC = 0x377f0682
const SECTOR_BYTES = 512
/** All that SQLite allows, its default first. */
export const PAGE_SIZES = [4096, 512, 1024, 2048, 8192, 16_384, 32_768, 65_536]

type Checksum = readonly [number, number]

export interface WalLayout {
  pageSize: number
  bigEndian: boolean
  /** Changes each time that SQLite starts the file again. Frames with another are left over from before. */
  salt: bigint
}

export interface WalFrame {
  index: number
  offset: number
  pageNumber: number
  endsCommit: boolean
  salt: bigint
  /** Whether its checksum follows from its bytes and the frame before. That covers all of it but the salt. */
  verifies: boolean
  /** Valid until the next frame is read. */
  page: Buffer
}

/** Reads a WAL without SQLite. Unlike the database and its `-shm`, it carries no locks that closing it would drop. */
export class WalFile {
  /** `undefined` when the header is damaged or not there. */
  readonly header: WalLayout | undefined
  readonly #descriptor: number
  readonly #size: number
  readonly #headerBytes = Buffer.alloc(HEADER_BYTES)

  /** Reads the file, if there is one, and closes it. */
  static use<T>(path: string, read: (wal: WalFile) => T): T | undefined {
    let descriptor: number
    try {
      descriptor = openSync(path, 'r')
    } catch (error) {
      if (codeOf(error) === 'ENOENT') return undefined
      throw error
    }
    try {
      return read(new WalFile(descriptor))
    } finally {
      closeSync(descriptor)
    }
  }

  private constructor(descriptor: number) {
    this.#descriptor = descriptor
    this.#size = fstatSync(descriptor).size
    readSync(descriptor, this.#headerBytes, 0, HEADER_BYTES, 0)
    this.header = parseHeader(this.#headerBytes)
  }

  /** For a file with no header: the layout of the first frame that verifies. */
  guessLayout(): WalLayout | undefined {
    const bigEndian = endianness() === 'BE'
    for (const pageSize of PAGE_SIZES) {
      for (const { verifies, salt } of this.frames({ pageSize, bigEndian })) {
        if (verifies) return { pageSize, bigEndian, salt }
      }
    }
    return undefined
  }

  /** Every whole frame. SQLite stops at the first bad one; here each is judged against its neighbour alone. */
  *frames({ pageSize, bigEndian }: Omit<WalLayout, 'salt'>): Generator<WalFrame> {
    const bytes = Buffer.alloc(FRAME_HEADER_BYTES + pageSize)
    const page = bytes.subarray(FRAME_HEADER_BYTES)
    const sumAfter = (seed: Checksum): Checksum => sum(page, sum(bytes.subarray(0, 8), seed, bigEndian), bigEndian)
    // Either a frame's bytes or its stored checksum may be what is damaged, so the next may follow from either.
    let seeds = [checksumAt(this.#headerBytes, 24)]
    for (let index = 0, offset = HEADER_BYTES; offset < this.#size; index++, offset += bytes.length) {
      if (readSync(this.#descriptor, bytes, 0, bytes.length, offset) < bytes.length) return
      const stored = checksumAt(bytes, 16)
      const computed = seeds.map(sumAfter)
      const pageNumber = bytes.readUInt32BE(0)
      // There is no page 0, and a run of zeros would otherwise verify.
      const verifies = pageNumber > 0 && computed.some((checksum) => agree(checksum, stored))
      seeds = verifies ? [stored] : [stored, ...computed.slice(0, 1)]
      const endsCommit = bytes.readUInt32BE(4) > 0
      yield { index, offset, pageNumber, endsCommit, salt: bytes.readBigUInt64BE(8), verifies, page }
    }
  }
}

/** Where a frame's header spans two sectors, a power cut can leave it with the commit mark of an older frame. */
export function mayBeTorn(frameOffset: number): boolean {
  return (frameOffset % SECTOR_BYTES) + FRAME_HEADER_BYTES > SECTOR_BYTES
}

function parseHeader(bytes: Buffer): WalLayout | undefined {
  const magic = bytes.readUInt32BE(0)
  const layout = { pageSize: bytes.readUInt32BE(8), bigEndian: magic === MAGIC + 1, salt: bytes.readBigUInt64BE(16) }
  const known = (magic === MAGIC || layout.bigEndian) && PAGE_SIZES.includes(layout.pageSize)
  return known && agree(sum(bytes.subarray(0, 24), [0, 0], layout.bigEndian), checksumAt(bytes, 24))
    ? layout
    : undefined
}

function sum(bytes: Buffer, [first, second]: Checksum, bigEndian: boolean): Checksum {
  const words = new DataView(bytes.buffer, bytes.byteOffset, bytes.length)
  for (let at = 0; at < bytes.length; at += 8) {
    first = (first + words.getInt32(at, !bigEndian) + second) | 0
    second = (second + words.getInt32(at + 4, !bigEndian) + first) | 0
  }
  return [first, second]
}

function checksumAt(bytes: Buffer, offset: number): Checksum {
  return [bytes.readInt32BE(offset), bytes.readInt32BE(offset + 4)]
}

function agree(a: Checksum, b: Checksum): boolean {
  return a[0] === b[0] && a[1] === b[1]
}
