import { eachWord } from './words.js'

/**
 * An index only says which texts hold a term. So a word that a text repeats gives it a second term, and the ranking
 * asks for that. Folding turns these marks into digits, so no word has one.
 */
export const REPEATS = [
  { times: 2, mark: '²' },
  { times: 4, mark: '⁴' },
] as const

/** Only generated data has more. */
const MOST_WORDS = 250_000

export interface Terms {
  terms: string[]
  /** The length of the text, in words. */
  length: number
}

/** Each term of a text, once. */
export function termsOf(text: string): Terms {
  const counts = new Map<string, number>()
  const terms: string[] = []
  let length = 0

  function count(term: string): void {
    const times = (counts.get(term) ?? 0) + 1
    counts.set(term, times)
    if (times === 1) terms.push(term)
    else for (const repeat of REPEATS) if (repeat.times === times) terms.push(term + repeat.mark)
  }

  eachWord(text, ({ term, parts, pair }) => {
    length++
    count(term)
    parts?.forEach(count)
    if (pair) count(pair)
    return counts.size >= MOST_WORDS
  })
  return { terms, length }
}
