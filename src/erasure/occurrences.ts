import type { LogReader } from '../log/event-queries.js'
import { ensure } from '../model/ensure.js'
import { invalidInput, type JournalError } from '../model/journal-error.js'
import type { Mask, Span } from '../model/mask.js'
import { findTexts } from './find-text.js'
import { OVERLAP_BYTES } from './passage.js'
import { type WalkOptions, walkStoredText } from './stored-text.js'
import { maskingOf } from './structure.js'

const LEAST_CHARACTERS = 4
/** A shorter text is also a part of other words and numbers by chance, so it may occur only this often. */
const DISTINCTIVE_CHARACTERS = 8
const MOST_SHORT_OCCURRENCES = 100
/** Bounds the memory of an erasure, and its plan. */
const MOST_OCCURRENCES = 100_000
/** How long one byte of a text can become, as a `\u` escape that is nested a few times. */
const WIDEST_ESCAPE_BYTES = 16

/** Where a text stays, since it is in an id, a path, a time or a header. */
export interface Unmasked {
  sessionId?: string
  count: number
  /** Of the first event that has it so. */
  position: number
}

export interface Occurrences {
  /** How many the masks cover. */
  count: number
  sessions: string[]
  masks: Mask[]
  unmasked: Unmasked[]
  /** The paths of the files that the masks take whole. */
  blanked: string[]
}

/** Finds the texts in the log, and changes nothing. Refuses those whose masks would wreck the records. */
export async function findOccurrences(
  log: LogReader,
  texts: readonly string[],
  options: WalkOptions,
): Promise<Occurrences> {
  const longest = texts.reduce((most, text) => Math.max(most, Buffer.byteLength(text)), 0)
  const overlapBytes = Math.max(OVERLAP_BYTES, WIDEST_ESCAPE_BYTES * longest)
  const short = texts.filter((text) => [...text].length < DISTINCTIVE_CHARACTERS)
  const spans = new Map<number, Span[]>()
  const counts = new Map<string | undefined, { own: number; inCopies: number }>()
  const unmasked = new Map<string | undefined, Unmasked>()
  const blanked = new Set<string>()
  let [total, totalShort] = [0, 0]
  let problem = texts.some((text) => [...text].length < LEAST_CHARACTERS) ? 'is too short' : undefined

  for await (const passage of walkStoredText(log, { ...options, overlapBytes })) {
    const { bytes, repeated, sessionId, position, isCopy } = passage
    const find = (wanted: readonly string[]): Span[] => findTexts(bytes, wanted).filter(([, end]) => end > repeated)
    const found = find(texts)
    if (found.length === 0) continue
    total += found.length
    if (short.length > 0 && !isCopy && passage.kind !== 'envelope') totalShort += find(short).length
    if (total > MOST_OCCURRENCES || totalShort > MOST_SHORT_OCCURRENCES) problem ??= 'is too common'
    if (problem) continue

    const masking = await maskingOf(log, passage, found)
    if (!masking) problem = 'is part of their structure, such as a role or the name of a field'
    if (!masking) continue
    if (masking.unmasked > 0)
      ensure(unmasked, sessionId, () => ({ sessionId, count: 0, position })).count += masking.unmasked
    const masked = found.length - masking.unmasked
    if (masked === 0) continue
    if (passage.isIndivisible) blanked.add(passage.path as string)
    if (masking.masks.length === 0) problem = 'is part of their structure'
    ensure(counts, sessionId, () => ({ own: 0, inCopies: 0 }))[isCopy ? 'inCopies' : 'own'] += masked
    for (const mask of masking.masks) for (const span of mask.spans) ensure(spans, mask.position, () => []).push(span)
  }
  if (problem) throw refusal(problem, total)
  return {
    count: [...counts.values()].reduce((sum, { own, inCopies }) => sum + (own || inCopies), 0),
    sessions: [...counts.keys()].filter((id) => id !== undefined).sort(),
    masks: Array.from(spans, ([position, all]) => ({ position, spans: distinct(all) })).sort(
      (one, other) => one.position - other.position,
    ),
    unmasked: [...unmasked.values()],
    blanked: [...blanked],
  }
}

const distinct = (spans: Span[]): Span[] => [...new Map(spans.map((span) => [span.join(), span])).values()]

function refusal(problem: string, count: number): JournalError {
  return invalidInput(
    `Masking this text would wreck the records: it ${problem}. It occurs ${count} time${count === 1 ? '' : 's'}. Nothing was changed. Give a longer text, with what stands around it, or purge the session.`,
  )
}
