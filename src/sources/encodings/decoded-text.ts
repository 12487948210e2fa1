import { type FileHandle, open, unlink } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { NEWLINE } from '../../formats/split-records.js'
import { newId } from '../../model/ids.js'
import { throwIfAborted } from '../../model/journal-error.js'
import { type Limits, MIB } from '../../model/limits.js'
import type { SourceFile } from '../source-file.js'
import { decode } from './decode.js'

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
    this.#spill = await open(path, 'wx+', 0o600)
    await unlink(path)
    await this.#spill.appendFile(this.#head)
    return this.#spill
  }
}
