import {
  placeOfMessage,
  type RecordPointer,
  recordPointersOf,
  type TranscriptRow,
  transcript,
} from '../../projections/transcript.js'
import { isOffBranch } from '../../projections/transcript-branches.js'
import { wantMessages } from '../../projections/transcript-fold.js'
import { wantCalls } from '../../projections/usage.js'
import { readUsage } from '../formats/read-usage.js'
import { completeAppended, SliceReader } from '../formats/slice-reader.js'
import type { Commit } from '../log/commit.js'
import { jsonPayload } from '../log/event-row.js'
import { canonicalOf } from '../model/canonical.js'
import { is } from '../model/check.js'
import { checkSize, writeTooLarge } from '../model/check-size.js'
import type { Meta, SliceHeader } from '../model/event.js'
import { canonicalJson, digestOf, sessionStream, sliceId } from '../model/ids.js'
import { invalidInput } from '../model/journal-error.js'
import { defined, isObject, type JsonObject } from '../model/json.js'
import { type Limits, SLICE_BYTES, SLICE_RECORDS } from '../model/limits.js'
import type { Usage } from '../model/message.js'
import type { Entry, Formats } from '../model/reading.js'
import { snapshotOfChecked } from '../model/snapshot.js'
import { chargeFor, chargesOf, emitCharge, holdsUsage, type RunWrite } from './charges.js'
import type { SessionWrite, WriteResult } from './session-write.js'

/** One JSON object, or several. */
export type Records = object | readonly object[]

export interface RecordOptions {
  /** The reader of the records. The default reads the messages of every API that `context` can write. */
  format?: string
  /** A `Usage` or a provider's own object. It goes with the last assistant message. */
  usage?: object
  model?: string
  /** With `false`, the write adds nothing to the ledger: for imported history, and for records from a client. */
  charge?: boolean
}

export const RECORD_RULES = { format: is.text, usage: is.object, model: is.text, charge: is.boolean }

/** What a journal checks and reads records with. */
export interface RecordRules {
  readonly limits: Limits
  readonly formats: Formats
}

export interface AppendResult extends WriteResult {
  appended: number
  duplicates: number
}

interface Item {
  value: JsonObject
  entry: Entry
  json: string
  canonical: string
}

/** The records of one call, checked and serialised before they wait for a commit. */
export class Batch {
  readonly bytes: number = 0
  readonly #items: Item[] = []
  readonly #header: SliceHeader
  readonly #isCharged: boolean

  constructor(
    records: Records,
    { format = 'native', usage, model, charge = true }: RecordOptions,
    { limits, formats }: RecordRules,
  ) {
    this.#header = defined({ format: formats.named(format).name, usage: usage && countsIn(usage), model })
    this.#isCharged = charge
    const reader = new SliceReader(this.#header, formats)
    const list = Array.isArray(records) ? records : [records]
    const nameAt = (index: number): string => (list === records ? `records.${index}` : 'record')
    checkSize(list, nameAt, limits)
    for (const record of list) {
      const name = nameAt(this.#items.length)
      const { value, json } = snapshotOfChecked<unknown>(record, name, limits)
      if (!isObject(value))
        throw invalidInput(`${name} must be a JSON object, such as { role: 'user', content: 'Hello' }.`)
      this.bytes += Buffer.byteLength(json)
      if (this.bytes > limits.writeBytes) throw writeTooLarge(limits)
      this.#items.push({ value, json, canonical: canonicalOf({ value, json }), entry: reader.addRecord(value) })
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

  /** The answer to a repeat of the call that wrote these records. */
  repeated(written: WriteResult): AppendResult {
    return { appended: 0, duplicates: this.length, ...written }
  }

  /** Emits the records that the session does not hold already. */
  async append(write: SessionWrite): Promise<AppendResult> {
    const fresh = await this.#fresh(write)
    const isRepeat = this.#header.usage !== undefined && (await this.#repeatsCall(write, fresh, this.#header.usage))
    await this.#emit(write, fresh, { isRepeat })
    if (fresh.length === 0 && !isRepeat) await this.#chargeAlone(write)
    return { appended: fresh.length, duplicates: this.length - fresh.length, ...write.result() }
  }

  /** Emits all the records as a compaction's summary, before a message or at the end. */
  async summarise(write: SessionWrite, before: TranscriptRow | undefined): Promise<void> {
    const meta = before && { place: placeOfMessage(before) }
    await this.#emit(write, this.#items, {
      summary: before?.key ?? true,
      meta,
      fresh: new Set(await this.#fresh(write)),
    })
  }

  /** Emits all the records as a partial answer that belongs before a message. */
  async insert(write: SessionWrite, next: TranscriptRow): Promise<void> {
    await this.#emit(write, this.#items, { before: next.key, meta: { place: placeOfMessage(next) } })
  }

  /** Whether `append` would store an assistant's message. */
  async addsAnswer(write: SessionWrite): Promise<boolean> {
    return this.hasAnswer && (await this.#fresh(write)).some(isAnswer)
  }

  get hasAnswer(): boolean {
    return this.#items.some(isAnswer)
  }

  /** The identities that its records name. */
  get keys(): string[] {
    return this.#items.flatMap(({ entry }) => entry.key ?? [])
  }

  get hasMessage(): boolean {
    return this.#items.some(({ entry }) => entry.message)
  }

  /** Leaves out each record that equals its message's current revision, or one of its fragments. */
  async #fresh({ commit, sessionId }: SessionWrite): Promise<Item[]> {
    const places = new Map<string, RecordPointer[]>()
    for (const { entry } of this.#items) {
      const row = entry.key === undefined ? undefined : await commit.rows.get(transcript, sessionId, entry.key)
      if (row && (row.state === 'active' || row.state === 'compacted' || (entry.link && isOffBranch(row))))
        places.set(row.key, recordPointersOf(row))
    }
    if (places.size === 0 && this.length === 1) return this.#items

    const slices = await commit.entriesAt([...places.values()].flat().map(([position]) => position))
    const stored = (key: string): Entry[] =>
      (places.get(key) ?? []).flatMap(([position, index]) => slices.get(position)?.[index] ?? [])
    const current = new Map<string, string[]>()
    // An answer that comes again with other usage is a revision.
    const last = this.#items.findLast(isAnswer)
    const withUsage = this.#header.usage && last === this.#items.at(-1) ? last : undefined
    return this.#items.filter((item) => {
      const {
        entry: { key, fragment },
        canonical,
      } = item
      if (key === undefined) return true
      const held = current.has(key)
        ? []
        : stored(key).filter((entry) => item !== withUsage || this.#hasSameUsage(entry))
      const known = current.get(key) ?? held.map(({ record }) => canonicalJson(record))
      // A caller who sends the whole history again must not bring back what was erased from it.
      if (known.includes(canonical) || held.some(({ formerDigests }) => formerDigests?.includes(digestOf(canonical))))
        return false
      current.set(key, fragment ? [...known, canonical] : [canonical])
      return true
    })
  }

  #hasSameUsage({ call }: Entry): boolean {
    return canonicalJson(call?.usage ?? null) === canonicalJson(this.#header.usage)
  }

  /** Whether the session has the last answer already, and this usage with it or with a record behind it. */
  async #repeatsCall(write: SessionWrite, fresh: Item[], usage: Usage): Promise<boolean> {
    const last = this.#items.findLastIndex(isAnswer)
    if (last < 0) return this.length > 0 && fresh.length === 0
    const isFresh = new Set(fresh)
    for (const item of this.#items.slice(last)) {
      if (isFresh.has(item)) return false
      if (await holdsUsage(write, item.entry, usage)) return true
    }
    return false
  }

  /** A call was paid for although it left nothing new to store, as when a model's answer is empty. */
  async #chargeAlone(write: RunWrite): Promise<void> {
    const { usage, model } = this.#header
    const charge = usage && this.#isCharged ? chargeFor({ model, usage }, write.runId) : undefined
    if (!charge) return
    const key = this.#items.findLast(isAnswer)?.entry.key
    await emitCharge(write, charge, key && `answer ${canonicalJson([write.runId ?? null, key, usage])}`)
  }

  async #emit(
    write: SessionWrite,
    items: Item[],
    {
      summary,
      before,
      meta,
      fresh,
      isRepeat,
    }: Pick<SliceHeader, 'summary' | 'before'> & { meta?: Meta; fresh?: ReadonlySet<Item>; isRepeat?: boolean } = {},
  ): Promise<void> {
    const { commit, sessionId, session, emit } = write
    const { format, usage, model } = this.#header
    const slices = toSlices(items)
    const withUsage = slices.findLast((slice) => slice.some(isAnswer)) ?? slices.at(-1)
    if (session?.heads) meta = { ...meta, writer: commit.journalId }
    let state = session?.readerState ?? undefined
    for (const slice of slices) {
      const copies = fresh && slice.flatMap((item, index) => (fresh.has(item) ? [] : index))
      const header = defined({
        format,
        usage: slice === withUsage ? usage : undefined,
        model,
        state,
        summary,
        before,
        copies: copies?.length ? copies : undefined,
      })
      const reader = new SliceReader(header, commit.formats)
      for (const { value } of slice) reader.addRecord(value)
      const stream = sessionStream(sessionId)
      const decoded = completeAppended(reader.finish(), header, {
        stream,
        sequence: (await commit.sequenceOf(stream)) + 1,
        meta,
      })
      const payload = jsonPayload(
        slice.map((item) => item.json).join('\n'),
        slice.map((item) => item.canonical).join('\n'),
      )
      const name = sliceId(sessionId, decoded.entries, payload.canonicalHash)
      const calls = decoded.entries.filter(({ call }) => call && !(isRepeat && call.usage === usage))
      const paid = calls.length > 0 ? await chargesOf(write, calls, usage) : undefined
      // An event has one charge, so that a position names one row of the ledger.
      const [charge, ...others] = paid && this.#isCharged ? paid.charges : []
      const reports = paid?.reports.length ? paid.reports : undefined
      const whole = charge || reports ? defined({ charge, reports, ...meta }) : meta
      await emit({ type: 'messages.appended', slice: name, header, meta: whole, payload, decoded })
      for (const other of others) await emitCharge(write, other)
      state = decoded.next.state
    }
  }
}

/** Reads the option `usage`. */
export function countsIn(usage: unknown): Usage {
  const counts = readUsage(usage)
  if (counts) return counts
  throw invalidInput(
    'usage has no token counts. Pass { inputTokens, outputTokens }, or the usage that the provider gave.',
  )
}

function isAnswer({ entry }: Item): boolean {
  return entry.message?.role === 'assistant'
}

function toSlices(items: Item[]): Item[][] {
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
