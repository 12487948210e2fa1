// The layout is that of https://sqlite.org/fileformat2.html#the_database_header

const MAGIC = 'SQLite format 3\0'

/** No checksum covers it, so each field may be wrong. */
export interface FileHeader {
  pageSize: number
  reservedBytes: number
  pageCount: number
  firstFreelistPage: number
}

export function readFileHeader(page: Buffer | undefined): FileHeader | undefined {
  if (!page || page.length < 36 || page.toString('latin1', 0, MAGIC.length) !== MAGIC) return undefined
  const size = page.readUInt16BE(16)
  return {
    pageSize: size === 1 ? 65_536 : size,
    reservedBytes: page.readUInt8(20),
    pageCount: page.readUInt32BE(28),
    firstFreelistPage: page.readUInt32BE(32),
  }
}
