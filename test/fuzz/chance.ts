import { createHash } from 'node:crypto'

export type Chance = ReturnType<typeof chanceFor>

/** A series that follows from its name alone. A case makes thousands of draws, so only the first is a hash. */
export function chanceFor(name: string) {
  let state = createHash('sha256').update(name).digest().readUInt32BE() || 1
  const below = (end: number): number => {
    state ^= state << 13
    state ^= state >>> 17
    state ^= state << 5
    return Math.floor(((state >>> 0) / 2 ** 32) * end)
  }
  const pick = <T>(list: readonly T[]): T => list[below(list.length)]
  return {
    below,
    pick,
    oneIn: (count: number): boolean => below(count) === 0,
    /** Runs one of them. */
    either: (...ways) => pick(ways)(),
    /** From one to `most` results. */
    some: (most: number, make) => Array.from({ length: 1 + below(most) }, () => make()),
  }
}
