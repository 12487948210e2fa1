import type { Command } from '../log/commit.js'
import type { Log } from '../log/log.js'
import { MIB } from '../model/limits.js'

const GROUP_BYTES = MIB / 2
const GROUP_COMMANDS = 200

/** Gathers a sync's commands in order, and commits them in groups: many small files share an fsync, and a large one never fills the memory. */
export class Intake {
  /** Sessions that another process wrote a source of meanwhile. All their later commands stand down, to keep the order. */
  readonly contested = new Set<string>()
  /** Whether a commit failed. That is no fault of the file which happened to fill the group. */
  failed = false
  readonly #log: Log
  #waiting: Promise<Command<() => void>>[] = []
  #bytes = 0

  constructor(log: Log) {
    this.#log = log
  }

  /** A command's result is what to do once it is on disk. */
  add(bytes: number, command: Promise<Command<() => void>>): void {
    this.#waiting.push(command)
    this.#bytes += bytes
  }

  /** Says whether it did. */
  async flushIfFull(): Promise<boolean> {
    const full = this.#bytes >= GROUP_BYTES || this.#waiting.length >= GROUP_COMMANDS
    if (full) await this.flush()
    return full
  }

  async flush(): Promise<void> {
    const commands = await Promise.all(this.#waiting.splice(0))
    this.#bytes = 0
    try {
      for (const committed of await Promise.all(commands.map((command) => this.#log.submit(command)))) committed()
    } catch (error) {
      this.failed = true
      throw error
    }
  }
}
