import type { Writable } from 'node:stream'
import { codeOf } from '../../model/journal-error.js'

const FLUSH_LENGTH = 32 * 1024

/** Gathers small writes, and waits for the reader, so that a slow pipe never fills memory. */
export class PacedWriter {
  readonly #stream: Writable
  #pending = ''
  #closed = false

  constructor(stream: Writable) {
    this.#stream = stream
    // Each write hears of its own failure. Without a listener, the same failure would also crash the process.
    stream.on('error', () => {})
  }

  /** Nothing more can be written: the reader has left, as `head` does, or a write failed. */
  get closed(): boolean {
    return this.#closed
  }

  async write(text: string): Promise<void> {
    this.#pending += text
    if (this.#pending.length >= FLUSH_LENGTH) await this.flush()
  }

  async flush(): Promise<void> {
    const text = this.#pending
    this.#pending = ''
    if (this.#closed || text === '') return
    const error = await new Promise((resolve) => this.#stream.write(text, resolve))
    if (!error) return
    this.#closed = true
    if (codeOf(error) !== 'EPIPE') throw error
  }
}
