import { eachWord, type Word } from './words.js'

/** More terms would hardly narrow a look-up, and each costs a walk of the index. */
const MOST_TERMS = 16

/** What a person typed. It has no operators, so any text is one. */
export interface Query {
  /** A text must hold each, as words that follow one another. The longest comes first. */
  phrases: string[][]
  /** What to ask the index for: every text that matches has them all. */
  terms: string[]
}

export interface Span {
  start: number
  end: number
}

/** A phrase is what stands in double quotes, or between spaces: `src/log.ts`, `user_id`, `北京`. */
export function parseQuery(text: string): Query {
  const pieces = new Set(text.match(/"[^"]*"|[^\s"]+/g))
  const phrases = Array.from(pieces, wordsOf).filter((words) => words.length > 0)
  const terms = phrases.flatMap((words) =>
    words.flatMap(({ term, pair }, at) => pair ?? (words[at + 1]?.pair ? [] : term)),
  )
  return {
    phrases: phrases.map((words) => words.map(({ term }) => term)).sort(longestFirst),
    terms: [...new Set(terms)].sort(longestFirst).slice(0, MOST_TERMS),
  }
}

/** Where the longest phrase first stands, if the text holds all of them. */
export function findMatch({ phrases }: Query, text: string): Span | undefined {
  const [longest = []] = phrases
  const absent = new Set(phrases)
  const recent: Word[] = []
  let span: Span | undefined
  eachWord(text, (word) => {
    if (recent.push(word) > longest.length) recent.shift()
    for (const phrase of absent) {
      if (!phrase.every((term, at) => spells(recent[recent.length - phrase.length + at], term))) continue
      absent.delete(phrase)
      if (phrase === longest) span = { start: (recent[0] as Word).start, end: word.end }
    }
    return absent.size === 0
  })
  return absent.size === 0 ? span : undefined
}

/** Each place where any of the phrases stands, in order. Those that overlap are one. */
export function findAll({ phrases }: Query, text: string): Span[] {
  const recent: Word[] = []
  const spans: Span[] = []
  eachWord(text, (word) => {
    if (recent.push(word) > (phrases[0]?.length ?? 0)) recent.shift()
    const phrase = phrases.find((terms) => terms.every((term, at) => spells(recent.at(at - terms.length), term)))
    if (!phrase) return
    let { start } = recent.at(-phrase.length) as Word
    while ((spans.at(-1)?.end ?? 0) > start) start = Math.min(start, (spans.pop() as Span).start)
    spans.push({ start, end: word.end })
  })
  return spans
}

function spells(word: Word | undefined, term: string): boolean {
  return word?.term === term || word?.parts?.includes(term) === true
}

function wordsOf(text: string): Word[] {
  const words: Word[] = []
  eachWord(text, (word) => void words.push(word))
  return words
}

function longestFirst(a: { length: number }, b: { length: number }): number {
  return b.length - a.length
}

const LEAD_LENGTH = 60
const SNIPPET_LENGTH = 200

/** The text around a match, on one line, with `…` where it is cut. */
export function snippetOf(text: string, match: Span): string {
  const from = Math.max(0, match.start - LEAD_LENGTH)
  const to = from + SNIPPET_LENGTH
  const end = Math.min(match.end, to)
  let before = text.slice(from, match.start)
  let after = text.slice(end, to)
  // Cuts at a space if one is near, and never inside a surrogate pair.
  if (from > 0) before = `…${before.replace(/^\S{0,20}\s+|^[\udc00-\udfff]/, '')}`
  if (to < text.length) after = `${after.replace(/\s+\S{0,20}$|[\ud800-\udbff]$/, '')}…`
  const snippet = before + text.slice(match.start, end) + after
  return snippet
    .replace(/[\s\p{Cc}]+/gu, ' ')
    .trim()
    .toWellFormed()
}
