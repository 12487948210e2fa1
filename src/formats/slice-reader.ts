import { posix } from 'node:path'
import type { SliceHeader } from '../model/event.js'
import { parseExact } from '../model/exact-json.js'
import { asObject, type JsonObject } from '../model/json.js'
import type { Pins } from '../model/mask.js'
import { givenKey, lineKey, messageId, placeKey, type StreamSequence, timedKey } from '../model/message-key.js'
import type { Damage, DecodedSlice, Entry, Format, Formats, ReaderState, Reading } from '../model/reading.js'
import { readHandoverMark } from './handover-mark.js'
import { exactIds, hasNumericId } from './native.js'
import { NEWLINE, splitRecords } from './split-records.js'

const NONE: readonly JsonObject[] = []

/** Reads a slice line by line, or record by record, from the place and state that its header gives. */
export class SliceReader {
  readonly #header: SliceHeader
  readonly #format: Format
  readonly #entries: Entry[] = []
  readonly #damage: Damage[] = []
  #state: ReaderState
  #offset: number
  #line: number

  constructor(header: SliceHeader, formats: Formats) {
    this.#header = header
    this.#format = formats.stored(header.format)
    this.#state = { ...header.state }
    this.#offset = header.offset ?? 0
    this.#line = header.line ?? 0
  }

  /** Takes a record that was appended. */
  addRecord(record: JsonObject): Entry {
    return this.#add(record, this.#state, 0)
  }

  /** Takes a line of a file, with its line break if it has one. Can leave a human turn for the next slice, and says so. */
  addLine(line: Buffer, unlessHumanTurn = false): boolean {
    const finished = line.at(-1) === NEWLINE
    const repeats = this.#offset === this.#header.offset ? (this.#header.repeats ?? 0) : 0
    // The next slice starts again at an unfinished line, and so with the state from before it.
    const state = finished ? this.#state : { ...this.#state }
    const { found, problem } = splitRecords(line)
    if (unlessHumanTurn && found[0] && opensTurn(this.#format.read(found[0].record, { ...state }))) return false
    for (const [nth, { record, start, end }] of found.entries()) {
      if (repeats > 0 && line.lastIndexOf('}', end - 1) < repeats) this.#pass(record, state)
      else this.#add(record, state, nth, hasNumericId(record) ? line.toString('utf8', start, end).trim() : undefined)
    }
    if (problem) {
      const kind = finished ? 'damaged_line' : 'torn_line'
      this.#damage.push({ kind, line: this.#line, message: `Line ${this.#line} ${problem}. Its bytes are kept.` })
    }
    if (finished) {
      this.#offset += line.length
      this.#line++
    }
    return true
  }

  finish(): DecodedSlice {
    const state = Object.keys(this.#state).length > 0 ? this.#state : undefined
    return { entries: this.#entries, damage: this.#damage, next: { offset: this.#offset, line: this.#line, state } }
  }

  /** For a record that the slice before has given. The state must still follow it, and those that it holds. */
  #pass(record: JsonObject, state: ReaderState): void {
    for (const inner of this.#format.read(record, state).holds ?? NONE) this.#format.read(inner, state)
  }

  /** With the record's `json`, an id keeps the digits that parsing lost. */
  #add(record: JsonObject, state: ReaderState, nth: number, json?: string): Entry {
    const ids = json === undefined ? undefined : exactIds(asObject(parseExact(json, record)))
    const id = ids && this.#format.read({ ...record, ...ids }, { ...state }).id
    const entry = this.#format.read(record, state) as Entry
    // Not every reader takes a number for an id.
    if (id !== undefined && entry.id !== undefined) entry.id = id
    for (const inner of entry.holds ?? NONE)
      this.#push(this.#format.read(inner, state) as Entry, inner, nth).isHeld = true
    return this.#push(entry, record, nth)
  }

  #push(entry: Entry, record: JsonObject, nth: number): Entry {
    if (record.handedOver && this.#header.path !== undefined) Object.assign(entry, readHandoverMark(record, entry))
    entry.record ??= record
    entry.format ??= this.#format.name
    entry.line = this.#line
    entry.key ??= this.#keyOf(entry, nth)
    this.#entries.push(entry)
    return entry
  }

  #keyOf({ id, message, compaction, record }: Entry, nth: number): string | undefined {
    if (id !== undefined) return givenKey(id)
    if (message?.timestamp) return timedKey(message, record)
    const { path } = this.#header
    return path !== undefined && (message || compaction)
      ? lineKey(posix.basename(path), this.#line, nth, record)
      : undefined
  }
}

function opensTurn({ humanTurn, midTurn }: Reading): boolean {
  return humanTurn === true && !midTurn
}

/** Reads a stored slice. */
export function decodeSlice(
  header: SliceHeader,
  bytes: Buffer,
  place: StreamSequence,
  formats: Formats,
  parse: (json: string) => unknown = JSON.parse,
): DecodedSlice {
  if (header.source !== undefined) return decodeLines(header, bytes, formats)
  const reader = new SliceReader(header, formats)
  for (const json of bytes.toString().split('\n')) if (json) reader.addRecord(parse(json) as JsonObject)
  return completeAppended(reader.finish(), header, place)
}

export function decodeLines(header: SliceHeader, bytes: Buffer, formats: Formats): DecodedSlice {
  const reader = new SliceReader(header, formats)
  for (const line of linesOf(bytes)) reader.addLine(line)
  const slice = reader.finish()
  if (header.keys) applyPins(slice, { keys: header.keys })
  return slice
}

/** A reader that derives ids from the text also names records by them, in later ones and in its state. */
export function applyPins(slice: DecodedSlice, { keys, digests }: Pins): void {
  const ids = new Map<string, string>()
  const pinned = (id: string): string => ids.get(id) ?? id
  for (const [index, entry] of slice.entries.entries()) {
    if (digests?.[index]) entry.formerDigests = digests[index]
    if (entry.rewindAfter) entry.rewindAfter = pinned(entry.rewindAfter)
    const key = keys?.[index]
    if (key === undefined) continue
    if (entry.id !== undefined) ids.set(entry.id, messageId({ key }))
    Object.assign(entry, { key }, entry.id !== undefined && { id: messageId({ key }) })
  }
  const { state } = slice.next
  if (state && ids.size > 0)
    slice.next.state = JSON.parse(JSON.stringify(state), (_, value) =>
      typeof value === 'string' ? pinned(value) : value,
    ) as ReaderState
}

/** Gives appended entries what only their event knows: ids from their place, and the call's usage and model. */
export function completeAppended(
  slice: DecodedSlice,
  { usage, model, summary, before, copies, ids, contextOnly }: SliceHeader,
  place: StreamSequence,
): DecodedSlice {
  const { entries } = slice
  let records = 0
  entries.forEach((entry, index) => {
    // The header counts the records that were stored.
    const nth = entry.isHeld ? records : records++
    const id = entry.isHeld ? undefined : ids?.[nth]
    if (id) Object.assign(entry, { id, key: givenKey(id), contextOnly: contextOnly?.includes(nth) })
    if (entry.key === undefined && (entry.message || entry.compaction || entry.call)) {
      entry.key = placeKey(place, index)
      // Two machines that each began the session, or copies of one journal, use the same places.
      entry.reusesId = true
    }
    if (summary) entry.humanTurn = false
    // The model went on without it, and APIs bind caches and reasoning to what came before.
    if (before && entry.message) entry.message.transcriptOnly = true
    if (copies?.includes(nth)) Object.assign(entry, { copied: true, call: undefined, otherCalls: undefined })
    if (model && entry.message?.role === 'assistant') entry.message.model ??= model
    if (model && entry.call) entry.call.model ??= model
  })
  const answer = usage && (entries.findLast(({ message }) => message?.role === 'assistant') ?? entries.at(-1))
  if (usage && answer) {
    answer.key ??= placeKey(place, entries.length - 1)
    answer.call = { ...answer.call, model: answer.message?.model ?? model, usage }
    if (answer.message) answer.message.usage = usage
  }
  return slice
}

/** Each line with its line break. */
export function* linesOf(bytes: Buffer): Generator<Buffer> {
  for (let start = 0; start < bytes.length; ) {
    const end = bytes.indexOf(NEWLINE, start) + 1 || bytes.length
    yield bytes.subarray(start, end)
    start = end
  }
}
