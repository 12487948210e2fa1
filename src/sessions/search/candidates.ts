import { indexCandidates } from './index-candidates.js'
import { logCandidates } from './log-candidates.js'
import { bestFirst, type Candidate } from './rank.js'
import { narrow, type Range, type Scope } from './scope.js'

/** Ranking costs by the candidate, so only about this many are ranked against each other. */
const WINDOW_CANDIDATES = 1000

/** The candidates of a range of whole events, best first. */
export interface Window extends Range {
  ranked: Candidate[]
}

/** All that has the terms, newest first: from the tail that the index lacks, then from the index. */
export async function* candidates(scope: Scope, terms: string[], range: Range): AsyncGenerator<Candidate> {
  const { oldest, newest } = await narrow(scope, range)
  yield* logCandidates(scope, terms, { oldest: Math.max(oldest, scope.indexed + 1), newest })
  yield* indexCandidates(scope, terms, { oldest, newest: Math.min(newest, scope.indexed) })
}

/** Ranks the candidates from `newest` back: to `oldest`, for a window that an earlier page opened, or else enough. */
export async function rankWindow(scope: Scope, terms: string[], newest: number, oldest?: number): Promise<Window> {
  const found: Candidate[] = []
  for await (const candidate of candidates(scope, terms, { oldest: oldest ?? 1, newest })) {
    if (scope.sessionIds?.has(candidate.sessionId) === false) continue
    const isFull = oldest === undefined && found.length >= WINDOW_CANDIDATES
    if (isFull && candidate.position !== found.at(-1)?.position) {
      return { oldest: candidate.position + 1, newest, ranked: found.sort(bestFirst) }
    }
    found.push(candidate)
  }
  return { oldest: oldest ?? 1, newest, ranked: found.sort(bestFirst) }
}
