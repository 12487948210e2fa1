import { inScratch } from './scratch.js'

const ROUNDS = 7

const median = (numbers) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1]

/**
 * Runs the contenders in turn, round after round, so that a slow spell of the disk hits them alike.
 * `run(contender, folder)` gives the milliseconds that one took.
 */
export async function interleave(contenders, run) {
  const entries = Object.entries(contenders)
  const rounds = []
  for (let round = 0; round <= ROUNDS; round++) {
    const times = {}
    for (const [name, contender] of entries) times[name] = await inScratch((folder) => run(contender, folder))
    // The first round only warms the compiler up.
    if (round > 0) rounds.push(times)
    entries.push(entries.shift())
  }
  return {
    ms: (name) => median(rounds.map((times) => times[name])),
    timeRatio: (name, other) => median(rounds.map((times) => times[name] / times[other])),
  }
}

export async function timed(work) {
  const start = performance.now()
  const result = await work()
  return { ms: performance.now() - start, result }
}
