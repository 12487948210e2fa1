import { extendFrame, type Frame, type Jump, openFrame, rereadFrame, shiftFrame } from './frame.js'

export interface Framing {
  value?: Frame
  error?: Error
}

type Change = (frame: Frame | undefined) => Promise<Frame | undefined>

/** Changes a frame one step at a time, since each step starts from the result of the last. */
export class FrameQueue {
  readonly #sessionId: string
  readonly #onChange: (framing: Framing) => void
  /** By kind, so that a burst of events or of scrolling waits as one step. */
  readonly #waiting = new Map<string, Change>()
  #running: string | undefined
  #frame: Frame | undefined

  constructor(sessionId: string, onChange: (framing: Framing) => void) {
    this.#sessionId = sessionId
    this.#onChange = onChange
  }

  jump(jump: Jump): void {
    this.#add('jump', (frame) => openFrame(this.#sessionId, jump, frame?.stretch))
  }

  shift(direction: -1 | 1): void {
    if (this.#running === 'shift' || this.#running === 'jump') return
    this.#add('shift', async (frame) => frame && shiftFrame(this.#sessionId, frame, direction))
  }

  extend(follows: () => boolean): void {
    this.#add('extend', async (frame) => frame && extendFrame(this.#sessionId, frame, follows))
  }

  reread(): void {
    this.#add('reread', async (frame) => frame && rereadFrame(this.#sessionId, frame))
  }

  #add(kind: string, change: Change): void {
    this.#waiting.set(kind, change)
    if (!this.#running) void this.#drain()
  }

  async #drain(): Promise<void> {
    for (const [kind, change] of this.#waiting) {
      this.#waiting.delete(kind)
      this.#running = kind
      try {
        this.#frame = await change(this.#frame)
        if (this.#frame) this.#onChange({ value: this.#frame })
      } catch (error) {
        this.#onChange({ value: this.#frame, error: error as Error })
      }
    }
    this.#running = undefined
  }
}
