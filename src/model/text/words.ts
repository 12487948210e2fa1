/** A word where it stands in its text. In scripts that are written without spaces, each character is one. */
export interface Word {
  /** Without case or accents. */
  term: string
  /** The terms of `parse` and `Config` in `parseConfig`. */
  parts?: string[]
  /** In a script without spaces, the character before and this one: alone, each is in too many texts. */
  pair?: string
  isCharacter: boolean
  start: number
  end: number
}

const UNSPACED_SCRIPTS = ['Han', 'Hiragana', 'Katakana', 'Hangul', 'Thai', 'Lao', 'Khmer', 'Myanmar']
const UNSPACED = `[${UNSPACED_SCRIPTS.map((script) => `\\p{sc=${script}}`).join('')}ーｰ]`
/** A longer run, such as encoded data, is several words. A SHA-256 is one. */
const LONGEST_WORD = 64

const CHARACTER = `(${UNSPACED}\\p{Grapheme_Extend}{0,4})`
const OTHER_WORD = `[[\\p{L}\\p{N}\\p{M}]--${UNSPACED}]{1,${LONGEST_WORD}}`
const WORD = new RegExp(`${CHARACTER}|${OTHER_WORD}|\\p{Extended_Pictographic}`, 'yv')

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

const [NONE, DIGIT, LOWER, UPPER] = [0, 1, 2, 4]
const ASCII_KINDS = Uint8Array.from({ length: 128 }, (_, code) => {
  const character = String.fromCharCode(code)
  return /\d/.test(character) ? DIGIT : /[a-z]/.test(character) ? LOWER : /[A-Z]/.test(character) ? UPPER : NONE
})

/** Gives each word to `visit`, until that returns true. A term holds no space, and no ASCII but letters and digits. */
export function eachWord(text: string, visit: (word: Word) => unknown): void {
  let character: Word | undefined
  for (let start = 0; start < text.length; ) {
    const code = text.charCodeAt(start)
    if (code < 128 && ASCII_KINDS[code] === NONE) {
      start++
      continue
    }
    const word = plainWordAt(text, start) ?? otherWordAt(text, start, character)
    start = word?.end ?? start + 1
    if (!word?.term) continue
    character = word.isCharacter ? word : undefined
    if (visit(word) === true) return
  }
}

/** Most words are ASCII, and a loop finds those three times as fast as the expression. */
function plainWordAt(text: string, start: number): Word | undefined {
  let end = start
  let laterKinds = NONE
  for (; end < text.length; end++) {
    const code = text.charCodeAt(end)
    if (code >= 128) return undefined
    const kind = ASCII_KINDS[code] as number
    if (kind === NONE || end - start === LONGEST_WORD) break
    if (end > start) laterKinds |= kind
  }
  const written = text.slice(start, end)
  const mayHaveHump = (laterKinds & UPPER) !== 0
  const term = mayHaveHump || ASCII_KINDS[text.charCodeAt(start)] === UPPER ? written.toLowerCase() : written
  return {
    term,
    parts: mayHaveHump ? plainPartsOf(written, term) : undefined,
    pair: undefined,
    isCharacter: false,
    start,
    end,
  }
}

function otherWordAt(text: string, start: number, before: Word | undefined): Word | undefined {
  WORD.lastIndex = start
  const [written, character] = WORD.exec(text) ?? []
  if (written === undefined) return undefined
  const term = fold(written)
  const pair = character && before ? before.term + term : undefined
  return {
    term,
    parts: HAS_HUMP.test(written) ? written.split(HUMP).map(fold) : undefined,
    pair,
    isCharacter: Boolean(character),
    start,
    end: WORD.lastIndex,
  }
}

/** Cuts where `HUMP` would. */
function plainPartsOf(written: string, term: string): string[] | undefined {
  const kindAt = (index: number): number | undefined => ASCII_KINDS[written.charCodeAt(index)]
  const parts: string[] = []
  let start = 0
  for (let index = 1; index < written.length; index++) {
    const isHump =
      kindAt(index) === UPPER &&
      (kindAt(index - 1) !== UPPER || (index + 1 < written.length && kindAt(index + 1) === LOWER))
    if (!isHump) continue
    parts.push(term.slice(start, index))
    start = index
  }
  return start > 0 ? [...parts, term.slice(start)] : undefined
}
