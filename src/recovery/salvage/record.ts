// The layout is that of https://sqlite.org/fileformat2.html#record_format

export type Value = null | number | bigint | string | Buffer

/** The bytes of a value, by its serial type. Types 10 and 11 are reserved. */
const FIXED_SIZES = [0, 1, 2, 3, 4, 6, 8, 8, 0, 0, Number.NaN, Number.NaN]
/** SQLite allows 2,000 columns, and each type takes at most five bytes. */
const LONGEST_HEADER_BYTES = 10_002

/** Where the bytes run out, the value is NaN, which fails every later comparison. */
export function readVarint(bytes: Buffer, start: number): { value: number; end: number } {
  let value = 0
  for (let at = start; at < bytes.length; at++) {
    if (at === start + 8) return { value: readLongestVarint(bytes.subarray(start, at + 1)), end: at + 1 }
    const byte = bytes[at] as number
    value = value * 128 + (byte & 0x7f)
    if (byte < 0x80) return { value, end: at + 1 }
  }
  return { value: Number.NaN, end: bytes.length }
}

/** Only this form can be negative, and its last byte counts whole. */
function readLongestVarint(bytes: Buffer): number {
  const bits = bytes.reduce(
    (sum, byte, at) => (at < 8 ? (sum << 7n) | BigInt(byte & 0x7f) : (sum << 8n) | BigInt(byte)),
    0n,
  )
  return Number(BigInt.asIntN(64, bits))
}

/** The types of a record's values, where they begin, and the size that the whole record must have. */
export function readRecordHeader(bytes: Buffer): { types: number[]; body: number; size: number } | undefined {
  let { value: body, end: at } = readVarint(bytes, 0)
  if (!(body <= Math.min(bytes.length, LONGEST_HEADER_BYTES))) return undefined
  const types: number[] = []
  while (at < body) {
    const { value, end } = readVarint(bytes, at)
    if (!(value >= 0)) return undefined
    types.push(value)
    at = end
  }
  return at === body ? { types, body, size: types.reduce((sum, type) => sum + sizeOf(type), body) } : undefined
}

/** `undefined` unless the values fill the bytes exactly. */
export function decodeRecord(bytes: Buffer): Value[] | undefined {
  const header = readRecordHeader(bytes)
  if (header?.size !== bytes.length) return undefined
  let end = header.body
  return header.types.map((type) => {
    const start = end
    end += sizeOf(type)
    return decodeValue(type, bytes, start, end)
  })
}

function sizeOf(type: number): number {
  return FIXED_SIZES[type] ?? Math.floor((type - 12) / 2)
}

function decodeValue(type: number, bytes: Buffer, start: number, end: number): Value {
  if (type === 0) return null
  if (type <= 5) return bytes.readIntBE(start, end - start)
  if (type === 6) {
    const integer = bytes.readBigInt64BE(start)
    return Number.isSafeInteger(Number(integer)) ? Number(integer) : integer
  }
  if (type === 7) return bytes.readDoubleBE(start)
  if (type <= 9) return type - 8
  return type % 2 === 0 ? bytes.subarray(start, end) : bytes.toString('utf8', start, end)
}
