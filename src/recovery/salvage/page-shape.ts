import { PAGE_SIZES } from '../../engines/sqlite/wal-file.js'
import type { ByteFile } from './byte-file.js'
import { endOf, FILE_HEADER_BYTES, isSound, tableCells } from './cells.js'
import { readFileHeader } from './file-header.js'

/** Every page size divides it. */
const BLOCK_BYTES = 65_536
const LARGEST_FIRST = PAGE_SIZES.toSorted((a, b) => b - a)
const SAMPLED_BLOCKS = 128
/** Apple's build of SQLite reserves 12 bytes of each page. */
const USUAL_RESERVED_BYTES = [0, 12]
const LEAST_USABLE_BYTES = 480

export interface PageShape {
  pageSize: number
  /** Less what the file reserves at the end of each page. */
  usableBytes: number
}

/** The shape that the most pages fit. A WAL's page size is under a checksum; the file header only breaks a tie. */
export function inferPageShape(file: ByteFile, walPageSize: number | undefined): PageShape {
  const header = readFileHeader(file.read(0, FILE_HEADER_BYTES))
  const sizes = walPageSize
    ? [walPageSize]
    : [...LARGEST_FIRST.filter((size) => size === header?.pageSize), ...LARGEST_FIRST]
  const reserves = new Set([header?.reservedBytes ?? 0, ...USUAL_RESERVED_BYTES])
  const shapes = sizes
    .flatMap((pageSize) => [...reserves].map((reserved) => ({ pageSize, usableBytes: pageSize - reserved, votes: 0 })))
    .filter(({ usableBytes }) => usableBytes >= LEAST_USABLE_BYTES)

  const step = BLOCK_BYTES * Math.ceil(file.size / BLOCK_BYTES / SAMPLED_BLOCKS)
  for (let offset = 0; offset < file.size; offset += step) {
    const block = file.read(offset, BLOCK_BYTES)
    for (const shape of shapes) {
      for (let at = 0; at < BLOCK_BYTES; at += shape.pageSize) {
        if (fits(block.subarray(at, at + shape.usableBytes), (offset + at) / shape.pageSize + 1)) shape.votes++
      }
    }
  }
  return shapes.reduce((best, shape) => (shape.votes > best.votes ? shape : best))
}

/** SQLite fills a leaf from its end, so with the right size a cell ends exactly there. */
function fits(page: Buffer, pageNumber: number): boolean {
  return tableCells(page, pageNumber).some((cell) => endOf(cell) === page.length && isSound(page, cell))
}
