import { type FileHandle, open, unlink } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { createGunzip } from 'node:zlib'
import { NEWLINE } from '../../../formats/split-records.js'
import { yieldWhenDue } from '../../../log/yield-when-due.js'
import { newId } from '../../../model/ids.js'
import { isSystemError, messageOf, throwIfAborted } from '../../../model/journal-error.js'
import { type Limits, MIB } from '../../../model/limits.js'
import { explainNoTemporaryFolder } from '../../write-file.js'
import { SourceFile } from './source-file.js'
import { loadZstd } from './zstd.js'

const HEAD_BYTES = MIB / 4

/** The lines of an encoded file. Only their head is decoded until the file turns out to be a transcript. */
export class DecodedText {
  /** Why the lines end before the file does. Known once they are read that far. */
  fault: string | undefined
  readonly #file: SourceFile
  readonly #signal: AbortSignal
  readonly #rest: AsyncGenerator<Buffer>
  #head: Buffer = Buffer.alloc(0)
  #whole: Promise<SourceFile> | undefined
  #spill: FileHandle | undefined

  /** The caller closes it. */
  static async open(file: SourceFile, limits: Limits, signal: AbortSignal): Promise<DecodedText> {
    const text = new DecodedText(file, limits, signal)
    await text.#readHead(limits.recordBytes)
    return text
  }

  private constructor(file: SourceFile, limits: Limits, signal: AbortSignal) {
    this.#file = file
    this.#signal = signal
    this.#rest = decode(file, limits, (message) => {
      this.fault = message
    })
  }

  get head(): SourceFile {
    return this.#file.withContent(this.#head)
  }

  whole(): Promise<SourceFile> {
    this.#whole ??= this.#readRest()
    return this.#whole
  }

  async close(): Promise<void> {
    await this.#rest.return(undefined)
    await this.#spill?.close()
  }

  async #readHead(mostBytes: number): Promise<void> {
    const chunks: Buffer[] = []
    for (let size = 0, hasLine = false; size < (hasLine ? HEAD_BYTES : mostBytes); ) {
      const { done, value } = await this.#rest.next()
      if (done) break
      chunks.push(value)
      size += value.length
      hasLine ||= value.includes(NEWLINE)
    }
    this.#head = Buffer.concat(chunks)
  }

  /** Slices are verified and cut by offset, so more than a head goes to a file. */
  async #readRest(): Promise<SourceFile> {
    let size = this.#head.length
    for await (const chunk of this.#rest) {
      throwIfAborted(this.#signal)
      const spill = this.#spill ?? (await this.#beginSpill())
      await spill.appendFile(chunk)
      size += chunk.length
    }
    return this.#spill ? this.#file.withContent({ descriptor: this.#spill.fd, size }) : this.head
  }

  /** The file loses its name before it has content, so that a kill leaves no copy of the text behind. */
  async #beginSpill(): Promise<FileHandle> {
    const path = join(tmpdir(), `session-journal-${newId()}`)
    this.#spill = await open(path, 'wx+', 0o600).catch(explainNoTemporaryFolder)
    await unlink(path)
    await this.#spill.appendFile(this.#head)
    return this.#spill
  }
}

/** Reads the start of a file as lines of UTF-8, however it is encoded. */
export function readHead<T>(
  path: string,
  limits: Limits,
  signal: AbortSignal,
  read: (head: SourceFile) => T,
): Promise<T> {
  return SourceFile.use(path, async (file) => {
    const text = isEncoded(file) ? await DecodedText.open(file, limits, signal) : undefined
    try {
      return read(text?.head ?? file)
    } finally {
      await text?.close()
    }
  })
}

const START_BYTES = 1024
const CHUNK_BYTES = MIB / 4
/** Transcripts shrink five to twenty times. */
const MOST_INFLATION = 100

type Chunks = AsyncGenerator<Buffer>

/** Whether a file is anything but lines of UTF-8 to begin with. */
export function isEncoded(file: SourceFile): boolean {
  const start = file.read(0, START_BYTES)
  return packingOf(start) !== undefined || byteOrderOf(start) !== undefined || isJsonArray(start)
}

export function isCompressed(file: SourceFile): boolean {
  return packingOf(file.read(0, START_BYTES)) !== undefined
}

/** The file as lines of UTF-8. Its encodings may be stacked, as in a gzip of an array in UTF-16. */
function decode(file: SourceFile, limits: Limits, onFault: (message: string) => void): Chunks {
  const mostBytes = Math.max(limits.writeBytes, MOST_INFLATION * file.size)
  const inflated = layer(chunksOf(file), (start, all) => {
    const packing = packingOf(start)
    return packing ? inflate(packing, all, mostBytes, onFault) : all
  })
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
export async function* layer(chunks: Chunks, choose: (start: Buffer, all: Chunks) => Chunks): Chunks {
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

export type ByteOrder = 'utf-16le' | 'utf-16be'

/** By the byte order mark, or by the zeros among JSON's first two characters. */
export function byteOrderOf(start: Buffer): ByteOrder | undefined {
  const hex = start.toString('hex', 0, 4)
  if (/^(fffe(?!0000)|((?!00)[0-7].00){2})/.test(hex)) return 'utf-16le'
  return /^(feff|(00(?!00)[0-7].){2})/.test(hex) ? 'utf-16be' : undefined
}

/** Half a character at the end is left for when the file has grown. */
export async function* toUtf8(chunks: Chunks, order: ByteOrder, { keepsMark = false } = {}): Chunks {
  const decoder = new TextDecoder(order, { ignoreBOM: keepsMark })
  for await (const chunk of chunks) yield Buffer.from(decoder.decode(chunk, { stream: true }))
}

const [QUOTE, BACKSLASH, COMMA, SPACE, OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] = Buffer.from('"\\, []{}')

function isJsonArray(start: Buffer): boolean {
  return /^\s*\[\s*[{\]]/.test(start.toString())
}

/** Writes each element on a line of its own, without indentation. An array that gains elements only gains lines. */
async function* toLines(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let depth = 0
  let inString = false
  let escaped = false
  for await (const chunk of chunks) {
    const lines = Buffer.allocUnsafe(2 * chunk.length)
    let length = 0
    for (const byte of chunk) {
      // No string holds a line break, so one whose quote was lost ends there.
      if (inString && byte !== NEWLINE) {
        inString = escaped || byte !== QUOTE
        escaped = !escaped && byte === BACKSLASH
        lines[length++] = byte
        continue
      }
      inString = byte === QUOTE
      if (depth === 0 ? isBetweenElements(byte) : byte <= (SPACE as number)) continue
      lines[length++] = byte
      if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) depth++
      else if (depth > 0 && (byte === CLOSE_OBJECT || byte === CLOSE_ARRAY) && --depth === 0) lines[length++] = NEWLINE
    }
    yield lines.subarray(0, length)
  }
}

/** The bytes over 127 are a byte order mark's. */
function isBetweenElements(byte: number): boolean {
  return byte <= (SPACE as number) || byte > 127 || byte === COMMA || byte === OPEN_ARRAY || byte === CLOSE_ARRAY
}

/** Deflate expands about a thousandfold at most, so this bounds what one step holds in memory. */
const STEP_BYTES = 8 * 1024

export function isGzip(start: Buffer): boolean {
  return start[0] === 0x1f && start[1] === 0x8b
}

type Packing = 'gzip' | 'zstd'

/** zstd may begin with a frame that is to be skipped. */
export function packingOf(start: Buffer): Packing | undefined {
  if (isGzip(start)) return 'gzip'
  return /^(28b52ffd|5.2a4d18)/.test(start.toString('hex', 0, 4)) ? 'zstd' : undefined
}

/** Gives all that inflates, up to `mostBytes`, and tells `onFault` why if that is not the whole. */
export async function* inflate(
  packing: Packing,
  chunks: AsyncIterable<Buffer>,
  mostBytes: number,
  onFault: (message: string) => void,
): AsyncGenerator<Buffer> {
  let left = mostBytes
  try {
    for await (const chunk of packing === 'gzip' ? gunzip(chunks) : unzstd(chunks)) {
      yield chunk.subarray(0, left)
      left -= chunk.length
      if (left < 0) return onFault(`It inflates to over ${mostBytes} bytes, and is read no further. Unpack it first.`)
    }
  } catch (error) {
    if (isSystemError(error)) throw error
    onFault(`Its ${packing} data is cut off or damaged (${messageOf(error)}), and is read no further.`)
  }
}

/** A stream that is read in the usual way drops what it has buffered when it fails. */
async function* gunzip(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const stream = createGunzip()
  const output: Buffer[] = []
  let wake = (): void => undefined
  stream.on('data', (chunk: Buffer) => output.push(chunk))
  stream.on('error', () => undefined).on('close', () => wake())

  async function* step(input?: Buffer): AsyncGenerator<Buffer> {
    await new Promise<void>((resolve) => {
      wake = resolve
      if (stream.closed) resolve()
      else if (input) stream.write(input, () => resolve())
      else stream.end()
    })
    yield* output.splice(0)
    if (stream.errored) throw stream.errored
  }

  try {
    for await (const chunk of chunks) {
      for (let at = 0; at < chunk.length; at += STEP_BYTES) yield* step(chunk.subarray(at, at + STEP_BYTES))
    }
    yield* step()
  } finally {
    stream.destroy()
  }
}

async function* unzstd(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const decode = (await loadZstd()).stream()
  for await (const chunk of chunks) {
    for (const block of decode(chunk, false)) {
      yield block
      await yieldWhenDue()
    }
  }
  yield* decode(Buffer.alloc(0), true)
}
