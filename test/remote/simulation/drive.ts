import { existsSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { tree, write } from '../../support/scratch.js'

/** A synced drive. Each machine has a folder of its own, which gets the others' changes late, in any order, and in part. */
export class Drive {
  readonly #files = new Map<string, string>()
  /** For each folder, what was in it when the drive last looked. */
  readonly #seen = new Map<string, Record<string, string>>()

  /** Takes what the folder's machine has changed. */
  collect(folder: string): void {
    const [before, now] = [this.#seen.get(folder) ?? {}, existsSync(folder) ? tree(folder) : {}]
    for (const name of Object.keys(before)) if (!(name in now)) this.#files.delete(name)
    for (const [name, content] of Object.entries(now)) if (before[name] !== content) this.#files.set(name, content)
    this.#seen.set(folder, now)
  }

  /** Gives the folder the others' changes. `shareOf` says how much of each arrives: none at 0, all at 1. */
  deliver(folder: string, shareOf: () => number = () => 1): void {
    this.collect(folder)
    const seen = this.#seen.get(folder)
    for (const name of new Set([...this.#files.keys(), ...Object.keys(seen)])) {
      const content = this.#files.get(name)
      const share = content === seen[name] ? 0 : shareOf()
      if (share === 0) continue
      if (content === undefined) {
        rmSync(join(folder, name))
        delete seen[name]
      } else {
        seen[name] = content.slice(0, Math.floor(content.length * share))
        write(join(folder, name), Buffer.from(seen[name], 'latin1'))
      }
    }
  }
}
