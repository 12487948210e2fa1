/** A word where it stands in its text. In scripts that are written without spaces, each character is one. */
export interface Word {
  /** Without case or accents. */
  term: string
  /** The terms of `parse` and `Config` in `parseConfig`. */
  parts?: string[]
  /** In a script without spaces, the character before and this one: alone, each is in too many texts. */
  pair?: string
  start: number
  end: number
}

const UNSPACED_SCRIPTS = ['Han', 'Hiragana', 'Katakana', 'Hangul', 'Thai', 'Lao', 'Khmer', 'Myanmar']
const UNSPACED = `[${UNSPACED_SCRIPTS.map((script) => `\\p{sc=${script}}`).join('')}ーｰ]`
/** A longer run, such as encoded data, is several words. A SHA-256 is one. */
const LONGEST_WORD = 64

const PLAIN_WORD = `([A-Za-z0-9]{1,${LONGEST_WORD}})(?![A-Za-z0-9\\x80-\\u{10ffff}])`
const CHARACTER = `(${UNSPACED}\\p{Grapheme_Extend}{0,4})`
const OTHER_WORD = `[[\\p{L}\\p{N}\\p{M}]--${UNSPACED}]{1,${LONGEST_WORD}}`
const WORD = new RegExp(`${PLAIN_WORD}|${CHARACTER}|${OTHER_WORD}|\\p{Extended_Pictographic}`, 'gv')

const HUMP = /(?<=[\p{Ll}\p{N}])(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll})/u
const HAS_HUMP = /[\p{Ll}\p{N}]\p{Lu}|\p{Lu}\p{Lu}\p{Ll}/u
/** Accents, Hebrew and Arabic vowel points, variation selectors, and the punctuation that `½` decomposes into. */
const IGNORED = /[\u0300-\u036f]|[\u0591-\u05c7]|[\u064b-\u065f]|\p{VS}|[^\p{L}\p{N}\p{M}\p{Extended_Pictographic}]/gu
/** Letters that Unicode does not decompose. */
const PLAINER: Record<string, string> = { ß: 'ss', æ: 'ae', œ: 'oe', ø: 'o', ł: 'l', đ: 'd', ı: 'i', ς: 'σ' }
const ORNATE = new RegExp(`[${Object.keys(PLAINER).join('')}]`, 'g')

function fold(word: string): string {
  const bare = word.normalize('NFKD').toLowerCase().replace(IGNORED, '')
  return bare.replace(ORNATE, (letter) => PLAINER[letter] as string).normalize('NFC')
}

const lower = (word: string): string => word.toLowerCase()

/** Gives each word to `visit`, until that returns true. A term holds no space, and no ASCII but letters and digits. */
export function eachWord(text: string, visit: (word: Word) => unknown): void {
  let character: Word | undefined
  for (const { 0: written, 1: plain, 2: unspaced, index: start } of text.matchAll(WORD)) {
    const toTerm = plain ? lower : fold
    const term = toTerm(written)
    if (term === '') continue
    const parts = term !== written && HAS_HUMP.test(written) ? written.split(HUMP).map(toTerm) : undefined
    const pair = unspaced && character ? character.term + term : undefined
    const word = { term, parts, pair, start, end: start + written.length }
    character = unspaced ? word : undefined
    if (visit(word) === true) return
  }
}
