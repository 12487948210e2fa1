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
const UNDECOMPOSED = new RegExp(`[${Object.keys(PLAINER).join('')}]`, 'g')

function fold(word: string): string {
  const bare = word.normalize('NFKD').toLowerCase().replace(IGNORED, '')
  return bare.replace(UNDECOMPOSED, (letter) => PLAINER[letter] as string).normalize('NFC')
}

const [UNKNOWN, NONE, DIGIT, LOWER, UPPER, OTHER] = [0, 1, 2, 4, 8, 16]
const KIND_PATTERNS: [RegExp, number][] = [
  [/[0-9]/, DIGIT],
  [/[a-z]/, LOWER],
  [/[A-Z]/, UPPER],
  [new RegExp(`[\\p{L}\\p{N}\\p{M}\\p{Cs}\\p{Extended_Pictographic}${UNSPACED}]`, 'v'), OTHER],
]
/** By UTF-16 code unit, filled as they are met. */
const kinds = new Uint8Array(0x10000)

function kindOf(code: number): number {
  return kinds[code] === UNKNOWN ? learnKind(code) : (kinds[code] as number)
}

function learnKind(code: number): number {
  kinds[code] = KIND_PATTERNS.find(([pattern]) => pattern.test(String.fromCharCode(code)))?.[1] ?? NONE
  return kinds[code] as number
}

function kindAt(text: string, index: number): number {
  // Texts come in more inner forms than Node 20 caches a method's look-up for.
  return kindOf(String.prototype.charCodeAt.call(text, index))
}

const keptUnits = new Uint16Array(2 ** 15)

/** Good until the next call. */
function unitsOf(text: string): Uint16Array {
  const units = text.length > keptUnits.length ? new Uint16Array(text.length) : keptUnits
  Buffer.from(units.buffer).write(text, 'utf16le')
  return units
}

/** Takes a word of ASCII letters and digits that has no parts, as a range of the text's code units. */
type PlainVisitor = (units: Uint16Array, start: number, end: number) => unknown

/** Where the word ends, if it is one for a `PlainVisitor`. Else where it starts. */
function endOfHumpless(units: Uint16Array, start: number, length: number): number {
  let end = start
  for (; end < length; end++) {
    const kind = kindOf(units[end] as number)
    if (kind === OTHER || (kind === UPPER && end > start)) return start
    if (kind === NONE || end - start === LONGEST_WORD) break
  }
  return end
}

/**
 * Gives each word to a visitor, until that returns true. A term holds no space, and no ASCII but letters and digits.
 * Most words can go to `visitPlain`, for which nothing is allocated. A visitor must not call this function.
 */
export function eachWord(text: string, visit: (word: Word) => unknown, visitPlain?: PlainVisitor): void {
  // The viewer calls this too, and a browser has no `Buffer`.
  const units = visitPlain && unitsOf(text)
  let character: Word | undefined
  for (let start = 0, { length } = text; start < length; ) {
    if ((units ? kindOf(units[start] as number) : kindAt(text, start)) === NONE) {
      start++
      continue
    }
    const end = units ? endOfHumpless(units, start, length) : start
    if (units && end > start) {
      if (visitPlain?.(units, start, end) === true) return
      start = end
      character = undefined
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
  for (const { length } = text; end < length; end++) {
    const kind = kindAt(text, end)
    if (kind === OTHER) return undefined
    if (kind === NONE || end - start === LONGEST_WORD) break
    if (end > start) laterKinds |= kind
  }
  const written = text.slice(start, end)
  const mayHaveHump = (laterKinds & UPPER) !== 0
  const term = mayHaveHump || kindAt(text, start) === UPPER ? written.toLowerCase() : written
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
  const parts: string[] = []
  let start = 0
  for (let index = 1; index < written.length; index++) {
    const isHump =
      kindAt(written, index) === UPPER &&
      (kindAt(written, index - 1) !== UPPER || (index + 1 < written.length && kindAt(written, index + 1) === LOWER))
    if (!isHump) continue
    parts.push(term.slice(start, index))
    start = index
  }
  return start > 0 ? [...parts, term.slice(start)] : undefined
}
