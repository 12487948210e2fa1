import { setImmediate as yieldToEventLoop } from 'node:timers/promises'
import { FRAME_HEADER_BYTES, WalFile } from '../../engines/sqlite/wal-file.js'
import { ensure } from '../../model/ensure.js'
import { throwIfAborted } from '../../model/journal-error.js'
import type { WorkOptions } from '../../model/progress.js'
import { ByteFile, type FileHeader, inferPageShape, type PageShape, readFileHeader } from './database-file.js'
import { type Frame, readWalHistory, STANDING, type Standing, type WalHistory } from './wal-history.js'

/** One version of a page, in the file or in a frame of the WAL. */
export interface Page {
  number: number
  /** Its place among all versions of all pages: those of the file first, then those of the WAL. */
  slot: number
  /** Whether it is part of the database as its last commit left it. */
  current: boolean
  standing: Standing
  frame?: Frame
}

const NO_WAL: WalHistory = { frames: [], liveFrames: 0, endsInDoubt: false }

/** Every version of every page that a file and its WAL hold. */
export class Pages {
  readonly shape: PageShape
  readonly slots: number
  readonly #file: ByteFile
  readonly #walFile: ByteFile
  readonly #wal: WalHistory
  readonly #filePages: number
  /** By salt and page number, in the WAL's order. */
  readonly #framesOf = new Map<string, Frame[]>()
  readonly #lastLiveFrameOf = new Map<number, Frame>()
  /** A commit can shrink the database before a checkpoint shrinks the file. */
  readonly #lastPage: number

  constructor(path: string) {
    this.#file = new ByteFile(path)
    this.#walFile = new ByteFile(`${path}-wal`)
    const layout = WalFile.use(`${path}-wal`, (wal) => wal.header ?? wal.guessLayout())
    this.shape = inferPageShape(this.#file, layout?.pageSize)
    const unreadable = { ...NO_WAL, endsInDoubt: this.#walFile.size > 0 }
    this.#wal = (layout && WalFile.use(`${path}-wal`, (wal) => readWalHistory(wal, layout))) ?? unreadable
    this.#filePages = Math.ceil(this.#file.size / this.shape.pageSize)
    this.slots = this.#filePages + this.#wal.frames.length

    for (const frame of this.#wal.frames) {
      ensure(this.#framesOf, `${frame.salt} ${frame.pageNumber}`, () => []).push(frame)
      if (frame.index < this.#wal.liveFrames) this.#lastLiveFrameOf.set(frame.pageNumber, frame)
    }
    const mark = this.#wal.frames[this.#wal.liveFrames - 1]
    this.#lastPage = mark?.verifies ? this.#walFile.read(mark.offset + 4, 4).readUInt32BE() : Number.POSITIVE_INFINITY
  }

  get fileHeader(): FileHeader | undefined {
    const first = this.find(1)
    return readFileHeader(first && this.read(first))
  }

  /** Whether the file or its WAL shows that it once held more at its end. */
  get endsInDoubt(): boolean {
    const lastPage = this.fileHeader?.pageCount ?? 1
    const lastFrame = this.#wal.frames.at(-1)
    const walIsCut = lastFrame && this.#walFile.size > lastFrame.offset + FRAME_HEADER_BYTES + this.shape.pageSize
    return this.#wal.endsInDoubt || walIsCut || this.#file.size % this.shape.pageSize > 0 || !this.find(lastPage)
  }

  at(slot: number): Page {
    const frame = this.#wal.frames[slot - this.#filePages]
    const number = frame?.pageNumber ?? slot + 1
    const current = number <= this.#lastPage && this.#lastLiveFrameOf.get(number) === frame
    return { number, slot, current, standing: frame?.standing ?? STANDING.committed, frame }
  }

  /** The version of a page that goes with the page which points at it: by default, the current one. */
  find(number: number, from?: Page): Page | undefined {
    if (number === 0) return undefined
    const frame = !from || from.current ? this.#lastLiveFrameOf.get(number) : this.#frameBeside(number, from.frame)
    if (frame) return this.at(this.#filePages + frame.index)
    return number <= this.#filePages ? this.at(number - 1) : undefined
  }

  read({ slot, frame }: Page): Buffer {
    const { pageSize, usableBytes } = this.shape
    if (frame) return this.#walFile.read(frame.offset + FRAME_HEADER_BYTES, usableBytes)
    return this.#file.read(slot * pageSize, usableBytes)
  }

  close(): void {
    this.#file.close()
    this.#walFile.close()
  }

  #frameBeside(number: number, beside: Frame | undefined): Frame | undefined {
    if (!beside) return undefined
    const versions = this.#framesOf.get(`${beside.salt} ${number}`) ?? []
    let [low, high] = [0, versions.length]
    while (low < high) {
      const middle = (low + high) >>> 1
      if ((versions[middle] as Frame).index <= beside.lastOfCommit) low = middle + 1
      else high = middle
    }
    return versions[low - 1]
  }
}

const PAGES_PER_TURN = 256

/** Every version of every page: those of the file, then those of the WAL in its order. */
export async function* walkPages(pages: Pages, { signal, onProgress }: WorkOptions): AsyncGenerator<Page> {
  const { pageSize } = pages.shape
  for (let slot = 0; slot < pages.slots; ) {
    throwIfAborted(signal)
    for (const end = Math.min(slot + PAGES_PER_TURN, pages.slots); slot < end; slot++) yield pages.at(slot)
    onProgress?.({ done: slot * pageSize, total: pages.slots * pageSize, unit: 'bytes' })
    await yieldToEventLoop()
  }
}
