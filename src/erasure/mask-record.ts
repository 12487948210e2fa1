import { maskBytes } from '../log/replacements.js'
import { asObject, type JsonObject, tryParse } from '../model/json.js'
import type { Span } from '../model/mask.js'
import { OPAQUE_FIELD } from '../model/mask.js'
import type { Content, Part } from '../model/message.js'
import type { Reading } from '../model/reading.js'
import { findTexts, Unescaped, unescapeJson } from './find-text.js'
import { BINARY_CELL, isLabel, isMediaHole, type Leaf, leavesOf, wholeMaskOf } from './json-leaves.js'
import { spansToMaskInString } from './mask-json.js'
import { DISTINCTIVE_LENGTH, hasText, MessageTexts, TEXT_FIELD } from './message-texts.js'

// One rule for every format. A message's record loses all that its reader shows as content, and all other text but its
// labels. The reader then has the last word: a mask stays only if the record still reads the same but for that content.

const TEXTS_PER_STEP = 64
/** Such as a setting or a digest, where it is no part of the content. */
const WORD = /^[\w.:+-]{0,64}$/
const FIELD_NAME = /^[\w$-]{0,64}$/
const TAG = /<\/?[\w-]+>/g

export interface RecordMasking {
  /** All that is being erased in the session. */
  erased: MessageTexts
  /** The contents of this record that are being erased. */
  targets: readonly Content[]
  /** Whether a leaf is part of such a message's own record. */
  isOwn(leaf: Leaf): boolean
  /** Those that the record holds, and then its own. */
  read(record: JsonObject): Reading[]
  /** Whether the message of the nth reading may lose its content. */
  mayChange(nth: number, reading: Reading): boolean
  /** Called between small steps. Any tenant can store a record that takes long, and must not hold up the others. */
  pause(): Promise<void>
}

interface Attempt {
  leaf: Leaf
  spans: Span[]
  otherwise?(): Promise<void>
}

/** What to mask in one record. `isWhole` is false if its reader still shows some of the targets' content. */
export async function maskRecord(record: Buffer, masking: RecordMasking): Promise<{ spans: Span[]; isWhole: boolean }> {
  const { erased, targets, isOwn, pause } = masking
  const shown = new MessageTexts(targets)
  const spans: Span[] = []
  const readWith = (more: readonly Span[]): Reading[] => {
    const json = maskBytes(record, spans.concat(more)).toString().trim()
    const fillHole = (_: string, value: unknown): unknown => (value === Number.POSITIVE_INFINITY ? '*' : value)
    return masking.read(asObject(JSON.parse(json, json.includes('1e999') ? fillHole : undefined)))
  }
  let current: Reading[] | undefined

  /** Keeps these masks if they leave an aspect of the readings as it is. */
  async function tryMasks(more: Span[], aspect = structureOf): Promise<boolean> {
    if (more.length === 0) return false
    await pause()
    current ??= readWith([])
    const next = readWith(more)
    const describe = (readings: Reading[]): string =>
      JSON.stringify(readings.map((reading, nth) => aspect(reading, masking.mayChange(nth, reading))))
    if (describe(next) !== describe(current)) return false
    for (const span of more) spans.push(span)
    current = next
    return true
  }

  const isInContent = (value: string): boolean => [...shown.strings].some((text) => text.includes(value))

  function isWanted(leaf: Leaf): boolean {
    const { kind, field, value } = leaf
    if (isMediaHole(leaf) || !hasText(value)) return false
    if (shown.shows(leaf) || erased.isRepeatedBy(leaf)) return true
    if (kind === 'number' || !isOwn(leaf)) return false
    if (kind === 'key') return !FIELD_NAME.test(value)
    if (OPAQUE_FIELD.test(field) || field === BINARY_CELL) return true
    return !isLabel(leaf) && (!WORD.test(value) || TEXT_FIELD.test(field) || isInContent(value))
  }

  let kept: MessageTexts | undefined
  /** Whether it is the content of a message that stays, where no mask would pass. */
  function isKept(leaf: Leaf): boolean {
    kept ??= new MessageTexts(readWith([]).flatMap((one, nth) => (!masking.mayChange(nth, one) && one.message) || []))
    return kept.shows(leaf)
  }

  async function maskAll(leaves: Leaf[]): Promise<void> {
    const [wanted, quotes]: [Attempt[], Attempt[]] = [[], []]
    for (const leaf of leaves) {
      await pause()
      if (isWanted(leaf)) wanted.push({ leaf, spans: wholeMaskOf(leaf), otherwise: () => maskInside(leaf) })
      else if (leaf.kind === 'string' && !isLabel(leaf) && leaf.value.length >= DISTINCTIVE_LENGTH)
        quotes.push({ leaf, spans: await quotesIn(leaf, erased.distinctive, pause) })
    }
    await maskTogether(targets.length > 0 ? wanted : wanted.filter(({ leaf }) => !isKept(leaf)))
    await maskTogether(quotes.filter(({ leaf, spans }) => spans.length > 0 && !isKept(leaf)))
  }

  /** Each try reads the whole record again, so it takes as many as it can. */
  async function maskTogether(attempts: Attempt[]): Promise<void> {
    if (attempts.length === 0 || (await tryMasks(attempts.flatMap(({ spans }) => spans)))) return
    const half = attempts.length >> 1
    if (half === 0) await attempts[0]?.otherwise?.()
    else for (const some of [attempts.slice(0, half), attempts.slice(half)]) await maskTogether(some)
  }

  /** The reader looks into this string: it is JSON, or has markup. */
  async function maskInside(leaf: Leaf): Promise<void> {
    if (leaf.kind !== 'string') return
    const text = new Unescaped(leaf.bytes)
    const locate = (span: Span): Span => leaf.locate(text.toEscaped(span))
    const opening = leaf.value.slice(0, DISTINCTIVE_LENGTH).search(/[[{]/)
    if (opening >= 0 && tryParse(leaf.value.slice(opening)) !== undefined) {
      await maskAll(leavesOf(text.bytes, locate).map((inner) => ({ ...inner, path: [...leaf.path, ...inner.path] })))
      return
    }
    if (await tryMasks(betweenTags(text.bytes).map(locate))) return
    for (const said of isLabel(leaf) ? [] : shown.strings) {
      await pause()
      if (leaf.value.includes(said)) await tryMasks(occurrencesIn(leaf, [said]))
    }
    // What a text means for its turn, such as that no person wrote it, must not save it.
    if (shown.shows(leaf)) await tryMasks(wholeMaskOf(leaf), pairingOf)
  }

  await maskAll(leavesOf(record))
  if (targets.length === 0) return { spans, isWhole: true }
  const left = new MessageTexts(
    (current ?? readWith([])).flatMap((one, nth) => (masking.mayChange(nth, one) && one.message) || []),
  )
  const stays = [...left.strings].filter(
    (text) => shown.strings.has(text) && /[\p{L}\p{N}]/u.test(text.replace(TAG, '')),
  )
  // A reader makes some text up, such as that a call was denied.
  const masked = maskBytes(record, spans)
  for (const text of stays) {
    await pause()
    if (findTexts(masked, [text]).length > 0) return { spans, isWhole: false }
  }
  return { spans, isWhole: true }
}

/** Where a string has any of these texts, also where it is JSON. They come shortest first. */
async function quotesIn(leaf: Leaf, texts: readonly string[], pause: () => Promise<void>): Promise<Span[]> {
  const { value } = leaf
  const inner = value.includes('\\') ? unescapeJson(Buffer.from(value)).toString() : ''
  const found: Span[][] = []
  for (let at = 0; (texts[at]?.length ?? Number.POSITIVE_INFINITY) <= value.length; at += TEXTS_PER_STEP) {
    await pause()
    const quoted = texts.slice(at, at + TEXTS_PER_STEP).filter((text) => value.includes(text) || inner.includes(text))
    found.push(occurrencesIn(leaf, quoted))
  }
  return found.flat()
}

function occurrencesIn({ bytes, locate }: Leaf, texts: readonly string[]): Span[] {
  const fitting = texts.filter(({ length }) => length <= bytes.length)
  const found = fitting.length > 0 ? findTexts(bytes, fitting) : []
  return found.length > 0 ? spansToMaskInString(bytes, found).map(locate) : []
}

function betweenTags(text: Buffer): Span[] {
  const spans: Span[] = []
  let start = 0
  for (const { index, 0: tag } of text.toString('latin1').matchAll(TAG)) {
    spans.push([start, index])
    start = index + tag.length
  }
  return start === 0 ? [] : [...spans, [start, text.length]]
}

/** All that a reading says, but for what follows from its text. */
function structureOf(reading: Reading, mayChange: boolean): unknown {
  const { id, key, record, holds, title, promptTitle, edits, message, compaction, ...rest } = reading
  return [rest, edits?.id, title?.source, pairingOf(reading, mayChange)]
}

function pairingOf({ message, compaction, call }: Reading, mayChange: boolean): unknown {
  const outline = (content: Content): unknown => ({ ...content, parts: content.parts.map(outlineOf) })
  return [message && (mayChange ? outline(message) : message), compaction?.map(outline), call?.usage]
}

function outlineOf(part: Part): unknown {
  if (part.type === 'tool_call') return { ...part, input: typeof part.input }
  if (part.type === 'tool_result') return { ...part, output: Array.isArray(part.output) }
  return part.type === 'unknown' ? asObject(part.value).type : part.type
}
