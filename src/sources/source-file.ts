import { closeSync, constants, fstatSync, openSync, readSync, type Stats } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { NEWLINE } from '../formats/split-records.js'
import { MIB } from '../model/limits.js'
import { stampOf } from '../model/source.js'

const WINDOW_BYTES = MIB
/** The system's file times advance in steps of up to this long. */
const CLOCK_STEP_MS = 12

/** A write within the same step of the clock could leave a stamp as it is. So read only once that step is over. */
export async function awaitClockStep(changedAt: number): Promise<void> {
  const age = Date.now() - changedAt
  if (Math.abs(age) < CLOCK_STEP_MS) await sleep(CLOCK_STEP_MS - age)
}

/** An open file, read no further than the size that it had when it was opened. */
export class SourceFile {
  readonly size: number
  readonly stamp: string
  readonly #descriptor: number
  #window: Buffer = Buffer.alloc(0)
  #windowStart = 0

  /** Reads a file, and closes it. */
  static async use<T>(path: string, read: (file: SourceFile) => Promise<T>): Promise<T> {
    // Without O_NONBLOCK, a pipe in a file's place would block for ever.
    const descriptor = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK)
    try {
      const stats = fstatSync(descriptor)
      await awaitClockStep(stats.ctimeMs)
      return await read(new SourceFile(descriptor, stats))
    } finally {
      closeSync(descriptor)
    }
  }

  private constructor(descriptor: number, stats: Stats) {
    this.#descriptor = descriptor
    this.size = stats.size
    this.stamp = stampOf(stats)
  }

  /** Fewer bytes than asked for at the end, or if the file has shrunk meanwhile. */
  read(offset: number, length: number): Buffer {
    const end = Math.min(offset + length, this.size)
    if (offset < this.#windowStart || end > this.#windowStart + this.#window.length) {
      const buffer = Buffer.allocUnsafe(Math.max(0, Math.min(Math.max(length, WINDOW_BYTES), this.size - offset)))
      let filled = 0
      for (let count = 1; count > 0 && filled < buffer.length; filled += count) {
        count = readSync(this.#descriptor, buffer, filled, buffer.length - filled, offset + filled)
      }
      this.#window = buffer.subarray(0, filled)
      this.#windowStart = offset
    }
    return this.#window.subarray(offset - this.#windowStart, Math.max(end, offset) - this.#windowStart)
  }

  /** The length of the line that starts at `offset`, with its line break, or `undefined` if it is over `most`. */
  lineLength(offset: number, most: number): number | undefined {
    for (let length = 0; length <= most; ) {
      const bytes = this.read(offset + length, WINDOW_BYTES)
      const end = bytes.indexOf(NEWLINE)
      if (end >= 0) return length + end <= most ? length + end + 1 : undefined
      if (bytes.length === 0) return length
      length += bytes.length
    }
    return undefined
  }
}
