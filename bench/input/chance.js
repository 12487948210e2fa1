import { createHash } from 'node:crypto'

let pool = Buffer.alloc(0)
let used = 0
let refills = 0

/** From 0 up to 1. The series is the same in every run, so that runs can be compared. */
export function random() {
  if (used === pool.length) {
    pool = createHash('shake128', { outputLength: 65_536 }).update(String(refills++)).digest()
    used = 0
  }
  used += 4
  return pool.readUInt32LE(used - 4) / 2 ** 32
}

export const pick = (items) => items[Math.floor(random() * items.length)]

/** Picks by Zipf's law, as words occur: the first items far more often than the last. */
export const pickCommon = (items) => items[Math.floor((items.length + 1) ** random()) - 1]

export const characters = (alphabet, length) => Array.from({ length }, () => pick(alphabet)).join('')

/** Draws from a distribution given by its values at whole percentiles, from 0 to 100. */
export function drawFrom(percentiles) {
  const rank = random() * 100
  const points = Object.entries(percentiles)
  const [[fromRank, from], [toRank, to]] = points.slice(points.findIndex(([limit]) => limit > rank) - 1)
  return Math.round(from * (to / from) ** ((rank - fromRank) / (toRank - fromRank)))
}
