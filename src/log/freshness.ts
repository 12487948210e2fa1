const LONGEST_MS = 5

/**
 * Says when rows that were just read must be read again, in case they were purged: after one turn of the event loop, or
 * 5 ms. A purge takes longer than that, whether it runs in this process or in another.
 */
export class Freshness {
  readonly #end = performance.now() + LONGEST_MS
  #turned = false

  constructor() {
    setImmediate(() => {
      this.#turned = true
    })
  }

  get hasExpired(): boolean {
    return this.#turned || performance.now() > this.#end
  }
}
