import { transcript } from '../../projections/transcript.js'
import { wantMessages } from '../../projections/transcript-fold.js'
import { wantCalls } from '../../projections/usage.js'
import { formatNamed } from '../formats/formats.js'
import { readUsage } from '../formats/read-usage.js'
import { completeAppended, SliceReader } from '../formats/slice-reader.js'
import type { Commit } from '../log/commit.js'
import { jsonPayload } from '../log/payload.js'
import { is } from '../model/check.js'
import { eventId, type SliceHeader } from '../model/event.js'
import { canonicalJson, sessionStream, sliceId } from '../model/ids.js'
import { invalidInput, JournalError } from '../model/journal-error.js'
import { defined, isObject } from '../model/json.js'
import { type Limits, SLICE_BYTES, SLICE_RECORDS } from '../model/limits.js'
import type { Entry } from '../model/reading.js'
import { snapshot } from '../model/snapshot.js'
import type { SessionWrite } from './session-command.js'

/** One JSON object, or several. */
export type Records = object | readonly object[]

export interface RecordOptions {
  /** The reader of the records. The default reads OpenAI, Anthropic and AI SDK messages. */
  format?: string
  /** A `Usage` or a provider's own object. It goes with the last assistant message. */
  usage?: object
  model?: string
}

export const RECORD_RULES = { format: is.text, usage: is.object, model: is.text }

export interface AppendResult {
  appended: number
  duplicates: number
  /** The session's sequence after the write. */
  sequence: number
  /** Of the last event written, if any. */
  eventId?: string
}

interface Item {
  entry: Entry
  json: string
  canonical: string
}

/** The records of one call, checked and serialised before they wait for a commit. */
export class Batch {
  readonly bytes: number = 0
  readonly #items: Item[] = []
  readonly #header: SliceHeader

  constructor(records: Records, { format = 'native', usage, model }: RecordOptions, limits: Limits) {
    this.#header = defined({ format: formatNamed(format).name, usage: readUsage(usage), model })
    if (usage && !this.#header.usage) {
      throw invalidInput(
        'usage has no token counts. Pass { inputTokens, outputTokens }, or the usage that the provider gave.',
      )
    }
    const reader = new SliceReader(this.#header)
    for (const record of Array.isArray(records) ? records : [records]) {
      const name = Array.isArray(records) ? `records.${this.#items.length}` : 'record'
      const { value, json } = snapshot<unknown>(record, name, limits)
      if (!isObject(value))
        throw invalidInput(`${name} must be a JSON object, such as { role: 'user', content: 'Hello' }.`)
      this.bytes += Buffer.byteLength(json)
      if (this.bytes > limits.writeBytes) {
        throw new JournalError(
          'limit_exceeded',
          `The records are over ${limits.writeBytes} bytes. Write them in several calls.`,
        )
      }
      this.#items.push({ entry: reader.addRecord(value), json, canonical: canonicalJson(value) })
    }
  }

  get length(): number {
    return this.#items.length
  }

  describe(): string {
    return [canonicalJson(this.#header), ...this.#items.map((item) => item.canonical)].join('\n')
  }

  want(commit: Commit, sessionId: string): void {
    const entries = this.#items.map((item) => item.entry)
    wantMessages(commit.rows, sessionId, entries)
    wantCalls(commit.rows, sessionId, entries)
  }

  /** Emits the records that the session does not hold already. */
  async append(write: SessionWrite): Promise<AppendResult> {
    const fresh = await this.#fresh(write)
    const id = await this.#emit(write, fresh)
    const sequence = await write.commit.sequenceOf(sessionStream(write.sessionId))
    const result = { appended: fresh.length, duplicates: this.length - fresh.length, sequence }
    return id === undefined ? result : { ...result, eventId: id }
  }

  /** Leaves out each record that equals its message's current revision, or one of its fragments. */
  async #fresh({ commit, sessionId }: SessionWrite): Promise<Item[]> {
    const places = new Map<string, [position: number, entry: number, ...unknown[]][]>()
    for (const { entry } of this.#items) {
      const row = entry.key === undefined ? undefined : await commit.rows.get(transcript, sessionId, entry.key)
      if (row?.state === 'active' || row?.state === 'compacted')
        places.set(row.key, row.fragments ?? [[row.position, row.entry]])
    }
    if (places.size === 0 && this.length === 1) return this.#items

    const slices = await commit.entriesAt([...places.values()].flat().map(([position]) => position))
    const stored = (key: string): unknown[] =>
      (places.get(key) ?? []).flatMap(([position, index]) => slices.get(position)?.[index]?.record ?? [])
    const current = new Map<string, string[]>()
    return this.#items.filter(({ entry: { key, fragment }, canonical }) => {
      if (key === undefined) return true
      const known = current.get(key) ?? stored(key).map((record) => canonicalJson(record))
      if (known.includes(canonical)) return false
      current.set(key, fragment ? [...known, canonical] : [canonical])
      return true
    })
  }

  async #emit({ commit, sessionId, session, emit }: SessionWrite, items: Item[]): Promise<string | undefined> {
    const slices = cut(items)
    const answers = (slice: Item[]): boolean => slice.some(({ entry }) => entry.message?.role === 'assistant')
    const paid = slices.findLast(answers) ?? slices.at(-1)
    let state = session?.readerState ?? undefined
    let id: string | undefined
    for (const slice of slices) {
      const header = defined({ ...this.#header, usage: slice === paid ? this.#header.usage : undefined, state })
      const reader = new SliceReader(header)
      for (const { entry } of slice) reader.addRecord(entry.record)
      const decoded = completeAppended(reader.finish(), header, (await commit.sequenceOf(sessionStream(sessionId))) + 1)
      const payload = jsonPayload(
        slice.map((item) => item.json).join('\n'),
        slice.map((item) => item.canonical).join('\n'),
      )
      const name = sliceId(sessionId, decoded.entries, payload.canonicalHash)
      id = eventId(await emit({ type: 'messages.appended', slice: name, header, payload, decoded }))
      state = decoded.next.state
    }
    return id
  }
}

function cut(items: Item[]): Item[][] {
  const slices: Item[][] = []
  let bytes = 0
  for (const item of items) {
    const open = slices.at(-1)
    const fits = open && open.length < SLICE_RECORDS && bytes + item.json.length <= SLICE_BYTES
    if (fits) open.push(item)
    else slices.push([item])
    bytes = (fits ? bytes : 0) + item.json.length
  }
  return slices
}
