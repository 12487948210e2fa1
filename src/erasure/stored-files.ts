import { NEWLINE } from '../formats/split-records.js'
import { type Envelope, unpack } from '../log/event-row.js'
import { yieldWhenDue } from '../log/yield-when-due.js'
import { ensure } from '../model/ensure.js'
import type { FileOffset, OpenedHeader } from '../model/event.js'
import { throwIfAborted } from '../model/journal-error.js'
import type { Mask, Span } from '../model/mask.js'
import type { Database } from '../model/projection.js'
import { type ByteOrder, byteOrderOf, inflate, layer, packingOf, toUtf8 } from '../sources/stores/files/decoded-text.js'
import { shifted, spansWithin } from './find-text.js'
import { loadInTurn } from './load-in-turn.js'
import { PASSAGE_BYTES, type Passage } from './passage.js'
import { sizeInUtf16, spansInUtf16 } from './utf16-spans.js'

const START_BYTES = 4
const BLANKED = '*'.repeat(START_BYTES)

/** The bytes of a file that one event holds. */
interface Piece extends Pick<Envelope, 'position' | 'size' | 'type'> {
  offset: number
  /** How many of them are in this generation. */
  length: number
}

/** One generation of a file's own bytes, or of its decoded text. */
interface Generation {
  path: string
  /** How many bytes of the one before it begins with. */
  keeps: number
  /** Its own. A line that was unfinished is in several of them. */
  pieces: Piece[]
}

type Source = Record<'bytes' | 'text', Map<number, Generation>>

type Chunks = AsyncGenerator<Buffer>

export function isFileEvent({ type, header }: Envelope): boolean {
  if (type === 'messages.appended') return header?.includes('"source":') === true && 'source' in JSON.parse(header)
  return type === 'source.opened' || type === 'source.stored'
}

/** Reads each generation of a session's files as one text, however it is cut into events and encoded. */
export class StoredFiles {
  readonly #db: Database
  readonly #sessionId: string | undefined
  readonly #overlapBytes: number
  readonly #sources = new Map<number, Source>()

  constructor(db: Database, sessionId: string | undefined, overlapBytes: number) {
    this.#db = db
    this.#sessionId = sessionId
    this.#overlapBytes = overlapBytes
  }

  add({ position, size, type, header }: Envelope): void {
    const place: FileOffset & Partial<OpenedHeader> = JSON.parse(header as string)
    const { path, generation, offset, inText } = place
    const source = ensure(this.#sources, place.source, () => ({ bytes: new Map(), text: new Map() }))
    const generationOf = (of: keyof Source, keeps: number): Generation =>
      ensure(source[of], generation, () => ({ path, keeps, pieces: [] }))
    if (type === 'source.opened') {
      // One that borrowed its bytes is opened again to store them.
      generationOf('bytes', 0).keeps = place.keeps ?? 0
      if (place.keepsText !== undefined) generationOf('text', place.keepsText)
    } else generationOf(inText ? 'text' : 'bytes', offset).pieces.push({ position, size, type, offset, length: size })
  }

  async *passages(signal: AbortSignal | undefined): AsyncGenerator<Passage> {
    for (const source of this.#sources.values()) {
      // Compressed bytes cannot be masked in part, so all of them go.
      const packed = new Map<number, Mask>()
      const blanks = (): Mask[] => [...packed.values()]

      let start = Buffer.alloc(0)
      for (const [number, generation, pieces] of withKeptPieces(source.bytes)) {
        if (generation.keeps < START_BYTES) start = await firstBytes(this.#read(pieces.slice(0, START_BYTES), signal))
        const isCopy = source.text.has(number)
        const packing = packingOf(start)
        if (packing || (isCopy && start.toString() === BLANKED))
          for (const { position, size } of pieces) packed.set(position, { position, spans: [[0, size]] })

        let isUnpacked = packing !== undefined
        if (packing) {
          const inflated = inflate(packing, this.#read(pieces, signal), Number.POSITIVE_INFINITY, () => {
            isUnpacked = false
          })
          const text = layer(inflated, (head, all) => {
            const order = byteOrderOf(head)
            return order ? toUtf8(all, order) : all
          })
          for await (const { bytes, repeated } of this.#windows(text, 0))
            yield { ...this.#about(generation), bytes, repeated, isCopy, isIndivisible: !isCopy, locate: blanks }
        }
        if (isUnpacked) continue
        const order = byteOrderOf(start)
        const passages = order ? this.#utf16(generation, pieces, order, signal) : this.#utf8(generation, pieces, signal)
        for await (const passage of passages) yield { ...passage, isCopy }
      }

      for (const [, generation, pieces] of withKeptPieces(source.text)) {
        for await (const passage of this.#utf8(generation, pieces, signal))
          yield { ...passage, locate: (spans) => [...passage.locate(spans), ...blanks()] }
      }
    }
  }

  async *#utf8(generation: Generation, all: Piece[], signal: AbortSignal | undefined): AsyncGenerator<Passage> {
    const { keeps } = generation
    const pieces = all.filter(({ offset, length }) => offset + length > keeps - this.#overlapBytes)
    const from = pieces[0]?.offset ?? 0
    for await (const { bytes, offset, repeated } of this.#windows(this.#read(pieces, signal), keeps - from)) {
      const [start, end] = [from + offset, from + offset + bytes.length]
      const within = pieces.filter((piece) => piece.offset < end && piece.offset + piece.length > start)
      if (within.length === 0) continue
      yield {
        ...this.#about(generation, within),
        bytes,
        repeated,
        locate: (spans) => masksIn(within, shifted(spans, start)),
      }
    }
  }

  async *#utf16(
    generation: Generation,
    pieces: Piece[],
    order: ByteOrder,
    signal: AbortSignal | undefined,
  ): AsyncGenerator<Passage> {
    // With the byte order mark, every code unit has its character.
    const text = toUtf8(this.#read(pieces, signal), order, { keepsMark: true })
    let end = 0
    for await (const { bytes, repeated } of this.#windows(text, 0)) {
      const start = end - sizeInUtf16(bytes.subarray(0, repeated))
      end = start + sizeInUtf16(bytes)
      const locate = (spans: readonly Span[]): Mask[] =>
        masksIn(pieces, shifted(spansInUtf16(bytes, spans, order), start))
      yield { ...this.#about(generation), bytes, repeated, locate }
    }
  }

  #about({ path, pieces: own }: Generation, pieces = own): Omit<Passage, 'bytes' | 'repeated' | 'locate'> {
    const { position, type } = pieces[0] as Piece
    const kind = pieces.some((piece) => piece.type === 'messages.appended') ? 'records' : 'file'
    return { kind, sessionId: this.#sessionId, position, type, path }
  }

  /** Each byte once. Where a recovery lost a piece, zeros keep the others in their places. */
  async *#read(pieces: readonly Piece[], signal: AbortSignal | undefined): Chunks {
    let end = pieces[0]?.offset ?? 0
    let nth = 0
    for await (const row of loadInTurn(this.#db, pieces)) {
      throwIfAborted(signal)
      const { offset, length } = pieces[nth++] as Piece
      if (row.codec === 'erased') return
      for (; end < offset; end = Math.min(offset, end + PASSAGE_BYTES))
        yield Buffer.alloc(Math.min(offset - end, PASSAGE_BYTES))
      yield unpack(row).subarray(end - offset, length)
      end = Math.max(end, offset + length)
    }
  }

  /** Cuts a text at line ends. Each window begins with the end of the one before. The first `seen` bytes are not new. */
  async *#windows(chunks: Chunks, seen: number): AsyncGenerator<{ bytes: Buffer; offset: number; repeated: number }> {
    let held: Buffer[] = []
    let [offset, size, repeated] = [0, 0, Math.max(seen, 0)]
    for await (const chunk of chunks) {
      await yieldWhenDue()
      if (size - repeated >= PASSAGE_BYTES) {
        const all = Buffer.concat(held)
        const lineEnd = all.lastIndexOf(NEWLINE) + 1
        const end = lineEnd > repeated ? lineEnd : characterAt(all, size - 1)
        yield { bytes: all.subarray(0, end), offset, repeated }
        const overlap = Math.max(end - this.#overlapBytes, 0)
        const lineStart = all.lastIndexOf(NEWLINE, overlap) + 1
        const start =
          lineStart > overlap - this.#overlapBytes ? Math.min(lineStart, overlap) : characterAt(all, overlap)
        held = [all.subarray(start)]
        ;[offset, size, repeated] = [offset + start, size - start, end - start]
      }
      held.push(chunk)
      size += chunk.length
    }
    if (size > repeated)
      yield { bytes: held.length === 1 ? (held[0] as Buffer) : Buffer.concat(held), offset, repeated }
  }
}

/** Each generation that added bytes, with all the pieces that it is made of. */
function* withKeptPieces(generations: Map<number, Generation>): Generator<[number, Generation, Piece[]]> {
  let pieces: Piece[] = []
  for (const [number, generation] of generations) {
    const { keeps } = generation
    const kept = pieces.filter(({ offset }) => offset < keeps)
    pieces = [
      ...kept.map((piece) =>
        piece.offset + piece.length > keeps ? { ...piece, length: keeps - piece.offset } : piece,
      ),
      ...generation.pieces,
    ]
    if (generation.pieces.length > 0) yield [number, generation, pieces]
  }
}

function masksIn(pieces: readonly Piece[], spans: readonly Span[]): Mask[] {
  return pieces
    .map(({ position, offset, length }) => ({ position, spans: spansWithin(spans, offset, offset + length) }))
    .filter((mask) => mask.spans.length > 0)
}

async function firstBytes(chunks: Chunks): Promise<Buffer<ArrayBuffer>> {
  let start = Buffer.alloc(0)
  for await (const chunk of chunks) {
    start = Buffer.concat([start, chunk.subarray(0, START_BYTES - start.length)])
    if (start.length === START_BYTES) break
  }
  return start
}

/** The start of the UTF-8 character that has this byte. */
function characterAt(bytes: Buffer, offset: number): number {
  let start = offset
  while (start > Math.max(offset - 3, 0) && ((bytes[start] as number) & 0xc0) === 0x80) start--
  return start
}
