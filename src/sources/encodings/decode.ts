import { type Limits, MIB } from '../../model/limits.js'
import type { SourceFile } from '../source-file.js'
import { inflate, isGzip } from './inflate.js'
import { isJsonArray, toLines } from './json-array.js'
import { byteOrderOf, toUtf8 } from './utf-16.js'

const START_BYTES = 1024
const CHUNK_BYTES = MIB / 4
/** Transcripts shrink five to twenty times. */
const MOST_INFLATION = 100

type Chunks = AsyncGenerator<Buffer>

/** Whether a file is anything but lines of UTF-8 to begin with. */
export function isEncoded(file: SourceFile): boolean {
  const start = file.read(0, START_BYTES)
  return isGzip(start) || byteOrderOf(start) !== undefined || isJsonArray(start)
}

/** The file as lines of UTF-8. Its encodings may be stacked, as in a gzip of an array in UTF-16. */
export function decode(file: SourceFile, limits: Limits, onFault: (message: string) => void): Chunks {
  const mostBytes = Math.max(limits.writeBytes, MOST_INFLATION * file.size)
  const inflated = layer(chunksOf(file), (start, all) => (isGzip(start) ? inflate(all, mostBytes, onFault) : all))
  const utf8 = layer(inflated, (start, all) => {
    const order = byteOrderOf(start)
    return order ? toUtf8(all, order) : all
  })
  return layer(utf8, (start, all) => (isJsonArray(start) ? toLines(all) : all))
}

async function* chunksOf(file: SourceFile): Chunks {
  for (let offset = 0; offset < file.size; offset += CHUNK_BYTES) yield file.read(offset, CHUNK_BYTES)
}

/** Lets `choose` see how the bytes start, and gives what it makes of them all. */
async function* layer(chunks: Chunks, choose: (start: Buffer, all: Chunks) => Chunks): Chunks {
  let start = Buffer.alloc(0)
  while (start.length < START_BYTES) {
    const { done, value } = await chunks.next()
    if (done) break
    start = Buffer.concat([start, value])
  }
  async function* all(): Chunks {
    yield start
    yield* chunks
  }
  try {
    yield* choose(start.subarray(0, START_BYTES), all())
  } finally {
    await chunks.return(undefined)
  }
}
