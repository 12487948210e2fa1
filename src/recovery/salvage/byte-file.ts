import { closeSync, existsSync, fstatSync, openSync, readSync } from 'node:fs'

/** Reads a file at any offset. One that is missing reads as empty. */
export class ByteFile {
  readonly size: number
  readonly #descriptor: number | undefined

  constructor(path: string) {
    this.#descriptor = existsSync(path) ? openSync(path, 'r') : undefined
    this.size = this.#descriptor === undefined ? 0 : fstatSync(this.#descriptor).size
  }

  /** What lies beyond the end reads as zeros. */
  read(offset: number, length: number): Buffer {
    const bytes = Buffer.allocUnsafe(length)
    return bytes.fill(0, this.#descriptor === undefined ? 0 : readSync(this.#descriptor, bytes, 0, length, offset))
  }

  close(): void {
    if (this.#descriptor !== undefined) closeSync(this.#descriptor)
  }
}
