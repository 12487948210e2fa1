import { createHash } from 'node:crypto'

/** Fixed, so that a failure can be repeated. Set TEST_SEED to explore other runs. */
export const SEED = Number(process.env.TEST_SEED ?? 1)

/** Draws whole numbers from `min` to `max`. Each name has a series of its own. */
export function seeded(name) {
  let draws = 0
  return (min, max) => {
    const bits = createHash('sha256').update(`${SEED} ${name} ${draws++}`).digest().readUInt32BE()
    return min + (bits % (max - min + 1))
  }
}
