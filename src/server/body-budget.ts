import { JournalError } from '../model/journal-error.js'

/** How many of the largest bodies may be in memory at once. */
const LARGEST_AT_ONCE = 16

/** Counts a request's body, as more of it is announced or arrives. It refuses by throwing. */
export type Admit = (bytes: number) => void

/** Bounds each body, and all that are under way together. */
export class BodyBudget {
  readonly #mostBytes: number
  #totalBytes = 0

  constructor(mostBytes: number) {
    this.#mostBytes = mostBytes
  }

  async during<Result>(request: (admit: Admit) => Promise<Result>): Promise<Result> {
    let ownBytes = 0
    try {
      return await request((bytes) => {
        if (ownBytes + bytes > this.#mostBytes)
          throw new JournalError(
            'limit_exceeded',
            `The body is over ${this.#mostBytes} bytes. Send it in several requests.`,
          )
        if (this.#totalBytes + bytes > this.#mostBytes * LARGEST_AT_ONCE)
          throw new JournalError('journal_busy', 'Too many large requests are under way. Try again.')
        ownBytes += bytes
        this.#totalBytes += bytes
      })
    } finally {
      this.#totalBytes -= ownBytes
    }
  }
}
