import type { Place } from '../../../projections/search-passages.js'
import { REPEATS } from '../../model/text/terms.js'

/** A message or a title that has all of a query's terms. */
export interface Candidate extends Place {
  sessionId: string
  score: number
}

export type Rank = Pick<Candidate, 'score' | keyof Place>

/** By grade, how often a text must say a word to earn half of that word's score. The last is a title's. */
const HALF_SCORE_TIMES = [0.4, 0.7, 1.2, 2.5, 5, 10, 0.05]

/**
 * BM25's saturation, without its statistics of the whole journal. Writes between two pages therefore move no hit,
 * and a text scores the same in every engine and in memory.
 */
export function scoreOf(grade: number, terms: readonly string[], has: (term: string) => boolean): number {
  const half = HALF_SCORE_TIMES[grade] as number
  return terms.reduce((score, term) => {
    const times = REPEATS.findLast(({ mark }) => has(term + mark))?.times ?? 1
    return score + times / (times + half)
  }, 0)
}

/** Among equals, the newest first. */
export function bestFirst(a: Rank, b: Rank): number {
  return b.score - a.score || b.position - a.position || b.entry - a.entry || b.grade - a.grade
}
