import { runStream } from '../../projections/runs.js'
import { identityOf, recordsOf, transcript } from '../../projections/transcript.js'
import { linesOf } from '../formats/slice-reader.js'
import { NEWLINE, splitRecords } from '../formats/split-records.js'
import { loadedAt, scanEvents } from '../log/event-queries.js'
import { decodeEvent, type LoadedRow, mediaBytesOf, unpack } from '../log/event-row.js'
import type { Log } from '../log/log.js'
import { decodeMedia, type MediaReference } from '../log/media-payload.js'
import { yieldWhenDue } from '../log/yield-when-due.js'
import { ensure } from '../model/ensure.js'
import { changeOf, type LogEvent, type SliceHeader } from '../model/event.js'
import { sessionStream } from '../model/ids.js'
import { throwIfAborted } from '../model/journal-error.js'
import { asObject, type JsonObject, tryParse } from '../model/json.js'
import type { Mask, Span } from '../model/mask.js'
import type { Content } from '../model/message.js'
import { givenKey, keysForId, messageId } from '../model/message-key.js'
import { decodeRow } from '../model/projection.js'
import type { Entry, Format, ReaderState, Reading } from '../model/reading.js'
import { isNamedBy, messageNotFound } from '../sessions/branches.js'
import { findTexts, shifted, unescapeJson } from './find-text.js'
import { isLabel, isMediaHole, type Leaf, leavesOf, wholeMaskOf } from './json-leaves.js'
import { spansToMask } from './mask-json.js'
import { maskRecord } from './mask-record.js'
import { DISTINCTIVE_LENGTH, MessageTexts } from './message-texts.js'
import { OVERLAP_BYTES } from './passage.js'
import { isFileEvent, StoredFiles } from './stored-files.js'

const QUOTE = 0x22
/** In a chunk, all below these is a tool's data, whatever its fields are called. */
const TOOL_DATA = /^(input|output|args|arguments)$/

/** An event's JSON, where that begins in its payload, and what fills its holes. */
interface Stored {
  position: number
  json: Buffer
  offset: number
  references: MediaReference[]
}

function storedOf(row: LoadedRow): Stored {
  const payload = unpack(row)
  const { json, references } =
    mediaBytesOf(row) === undefined ? { json: payload, references: [] } : decodeMedia(payload)
  return { position: row.position, json, offset: payload.length - json.length, references }
}

/** Finds all that a session holds of some messages. It changes nothing. */
export class MessageSearch {
  /** The ids of those whose reader would still show some of their content. */
  readonly unmasked = new Set<string>()
  readonly #log: Log
  readonly #sessionId: string
  readonly #signal: AbortSignal
  readonly #erased = new MessageTexts()
  /** Of those that a run may have streamed. */
  readonly #answers = new MessageTexts()
  /** The contents to erase, by the position and index of their entry, or of their line in a document's values. */
  readonly #targets = new Map<string, Content[]>()
  /** The places in files that have such a record. An earlier slice may have the line unfinished. */
  readonly #lines = new Set<string>()
  /** By position, the formats of documents' values. */
  readonly #formats = new Map<number, Format>()
  /** For each run that stored such a message, the position of the last. */
  readonly #runs = new Map<string, number>()
  /** What was masked in an encoded file's text, which its own bytes have too. */
  readonly #decoded = new Set<string>()
  readonly #media: MediaReference[] = []
  readonly #spans = new Map<number, Span[]>()

  constructor(log: Log, sessionId: string, signal: AbortSignal) {
    this.#log = log
    this.#sessionId = sessionId
    this.#signal = signal
  }

  async masksOf(ids: readonly string[]): Promise<Mask[]> {
    await this.#findTargets(ids)
    const files = new StoredFiles(this.#log.db, this.#sessionId, OVERLAP_BYTES)
    let hasKeptBytes = false
    for await (const [row, event] of this.#events(sessionStream(this.#sessionId))) {
      if (isFileEvent(row)) files.add(row)
      hasKeptBytes ||= event.type === 'source.stored'
      if (event.type === 'messages.appended' || event.type === 'document.stored') await this.#maskRecords(row, event)
      else if (changeOf(event)?.title) this.#maskTitle(storedOf(row))
    }
    if (hasKeptBytes) await this.#maskFiles(files)
    const runs = this.#log.db.selectFrom('runs').select('key').where('sessionId', '=', this.#sessionId)
    for (const { key } of await runs.where('chunks', '>', 0).execute()) await this.#maskChunks(key)
    await this.#maskMedia()
    return Array.from(this.#spans, ([position, spans]) => ({ position, spans })).sort((a, b) => a.position - b.position)
  }

  async *#events(stream: string, type?: string): AsyncGenerator<[LoadedRow, LogEvent]> {
    for await (const row of scanEvents(this.#log.db, { stream, type })) {
      await this.#pause()
      yield [row, decodeEvent(row, this.#log.formats)]
    }
  }

  #pause(): Promise<void> {
    throwIfAborted(this.#signal)
    return yieldWhenDue()
  }

  #add(position: number, spans: readonly Span[], offset = 0): void {
    const all = ensure(this.#spans, position, () => [])
    for (const span of shifted(spans, offset)) all.push(span)
  }

  /** The transcript knows only some revisions, so every slice is asked. */
  async #findTargets(ids: readonly string[]): Promise<void> {
    const { db, formats } = this.#log
    const all = db.selectFrom('transcript').selectAll().where('sessionId', '=', this.#sessionId)
    const rows = (await all.where('kind', 'in', ['message', 'context']).execute())
      .map((row) => decodeRow(transcript, row))
      .filter(isNamedBy(ids))
    const unknown = ids.find((id) => !rows.some(isNamedBy([id])))
    if (unknown !== undefined) throw messageNotFound(this.#sessionId, unknown)
    const named = new Set(ids.flatMap(keysForId))
    const keys = new Set(rows.map(({ key }) => identityOf(key)).filter((key) => named.has(key)))
    const addresses = new Set(rows.flatMap(recordsOf).map((address) => address.join(' ')))

    for await (const [, event] of this.#events(sessionStream(this.#sessionId))) {
      const { position, meta } = event
      if (event.type === 'document.changed') {
        // Another store's copy of a message is kept, and not read.
        for (const { message, value } of event.body.items ?? []) {
          if (!message || !value || !keys.has(givenKey(message.id))) continue
          const [row] = await loadedAt(db, [position - value[0]])
          if (row?.type !== 'document.stored') continue
          const format = ensure(this.#formats, row.position, () => formats.stored(event.header.format))
          const line = unpack(row).toString().split('\n')[value[1]] ?? ''
          this.#addTarget(row.position, value[1], format.read(asObject(tryParse(line)), {}).message)
        }
      }
      if (event.type !== 'messages.appended') continue
      for (const [index, entry] of event.decoded.entries.entries()) {
        const { key = '', edits, message, compaction = [] } = entry
        const isNamed =
          keys.has(key) || (edits && keys.has(givenKey(edits.id))) || addresses.has(`${position} ${index}`)
        const items = compaction.filter((_, item) => addresses.has(`${position} ${index} ${item}`))
        for (const content of isNamed && message ? [message, ...items] : items)
          this.#addTarget(position, index, content)
        if (!isNamed || !message) continue
        if (event.header.source !== undefined) this.#lines.add(lineKeyOf(event.header, entry.line))
        if (meta?.runId && message.role !== 'user') this.#runs.set(meta.runId, position)
      }
    }
  }

  #addTarget(position: number, index: number, content: Content | undefined): void {
    if (!content) return
    ensure(this.#targets, `${position} ${index}`, () => []).push(content)
    this.#erased.add(content)
    if (content.role !== 'user') this.#answers.add(content)
    this.#add(position, [])
  }

  async #maskRecords(row: LoadedRow, event: LogEvent<'messages.appended' | 'document.stored'>): Promise<void> {
    const { position, json, offset, references } = storedOf(row)
    const { header, decoded } = event
    const format = header ? this.#log.formats.stored(header.format) : this.#formats.get(position)
    const isTargetLine = (nth: number): boolean =>
      header?.source !== undefined && this.#lines.has(lineKeyOf(header, (header.line ?? 0) + nth))
    const add = (bytes: Buffer, spans: readonly Span[]): void => {
      if (spans.length === 0) return
      this.#add(position, spans, offset + bytes.byteOffset - json.byteOffset)
      if (header?.inText)
        for (const [from, to] of spans) this.#decoded.add(unescapeJson(bytes.subarray(from, to)).toString())
    }

    const records: { bytes: Buffer; record: JsonObject; nth: number }[] = []
    for (const [nth, line] of [...linesOf(json)].entries()) {
      const { found, problem } = splitRecords(line)
      for (const { record, start, end } of found) records.push({ bytes: line.subarray(start, end), record, nth })
      if (!problem || found.length > 0) continue
      if (isTargetLine(nth)) add(line, [[0, line.length - Number(line.at(-1) === NEWLINE)]])
      else add(line, spansToMask(line, findTexts(line, this.#erased.distinctive)))
    }

    const groups = decoded ? entriesByRecord(decoded.entries) : records.map(({ nth }) => [{ index: nth }])
    // A slice can begin with records that the one before has given.
    const passed = records.length - groups.length
    const state: ReaderState = { ...header?.state }
    const holes = references.values()
    for (const [number, { bytes, record, nth }] of records.entries()) {
      const before = { ...state }
      const readings = readAll(format, record, state)
      const group: Numbered[] | undefined = groups[number - passed]
      const given = readings.map(({ message }, at): Content[] =>
        group
          ? (this.#targets.get(`${position} ${group.at(at - readings.length)?.index}`) ?? [])
          : (isTargetLine(nth) && message && [message]) || [],
      )
      const isTarget = (at: number): boolean => {
        const items = group?.at(at - readings.length)?.entry?.compaction
        return given[at]?.some((content) => !items?.includes(content)) === true && readings[at]?.message !== undefined
      }
      const held = (readings.at(-1)?.holds ?? []).filter((_, at) => isTarget(at))
      const heldValues = new Set(leavesOf(Buffer.from(JSON.stringify(held))).map(({ value }) => value))
      const isOwn = isTarget(readings.length - 1)
      const { spans, isWhole } = await maskRecord(bytes, {
        pause: () => this.#pause(),
        erased: this.#erased,
        targets: given.flat(),
        isOwn: ({ value }) => isOwn || heldValues.has(value),
        read: (masked) => readAll(format, masked, { ...before }),
        mayChange: (at, { contextOnly }) =>
          isTarget(at) || (contextOnly ?? group?.at(at - readings.length)?.entry?.contextOnly) === true,
      })
      add(bytes, spans)
      for (const [at, { entry }] of isWhole ? [] : (group ?? []).entries())
        if (entry && isTarget(at)) this.unmasked.add(messageId(entry))
      for (const _ of references.length > 0 ? leavesOf(bytes).filter(isMediaHole) : []) {
        const { value: reference } = holes.next()
        if (reference && isOwn) this.#media.push(reference)
      }
    }
  }

  #maskTitle({ position, json, offset }: Stored): void {
    for (const leaf of leavesOf(json)) {
      if (leaf.kind !== 'string' || leaf.path.join() !== 'title') continue
      const quotes = findTexts(leaf.bytes, this.#erased.distinctive).length > 0
      if (quotes || this.#erased.isRepeatedBy(leaf)) this.#add(position, wholeMaskOf(leaf), offset)
    }
  }

  /** Side files that quote a message, and the bytes of encoded transcripts. */
  async #maskFiles(files: StoredFiles): Promise<void> {
    const { distinctive } = this.#erased
    for await (const { bytes, kind, isCopy, locate } of files.passages(this.#signal)) {
      if (kind !== 'file' && !isCopy) continue
      const isMeant = ([start, end]: Span): boolean =>
        end - start >= DISTINCTIVE_LENGTH ||
        (bytes[start - 1] === QUOTE && (bytes[end] === QUOTE || bytes.indexOf('\\', end) === end))
      const found = findTexts(bytes, isCopy ? [...distinctive, ...this.#decoded] : distinctive).filter(isMeant)
      for (const { position, spans } of found.length > 0 ? locate(spansToMask(bytes, found)) : [])
        this.#add(position, spans)
    }
  }

  /** Nothing says which chunks became which message, so all go that came before it. */
  async #maskChunks(runId: string): Promise<void> {
    const upTo = this.#runs.get(runId) ?? ((await this.#hasStreamedAnswer(runId)) ? Number.POSITIVE_INFINITY : 0)
    if (upTo === 0) return
    for await (const [row] of this.#events(runStream(runId), 'run.written')) {
      const { position, json, offset, references } = storedOf(row)
      const isErased = (leaf: Leaf): boolean =>
        position < upTo ? isChunkContent(leaf) : this.#erased.isRepeatedBy(leaf)
      for (const leaf of leavesOf(json)) {
        await this.#pause()
        if (isErased(leaf)) this.#add(position, wholeMaskOf(leaf), offset)
      }
      if (position < upTo) this.#media.push(...references)
    }
  }

  /** For an answer that its program stored apart from the run. */
  async #hasStreamedAnswer(runId: string): Promise<boolean> {
    if (this.#answers.spoken.size === 0) return false
    const joined = new Map<string, string>()
    for await (const [row] of this.#events(runStream(runId), 'run.written')) {
      for (const leaf of leavesOf(storedOf(row).json))
        if (leaf.kind === 'string' && !isLabel(leaf))
          joined.set(leaf.field, (joined.get(leaf.field) ?? '') + leaf.value)
    }
    for (const text of this.#answers.spoken) {
      await this.#pause()
      if ([...joined.values()].some((all) => (text.length < DISTINCTIVE_LENGTH ? all === text : all.includes(text))))
        return true
    }
    return false
  }

  async #maskMedia(): Promise<void> {
    const carriers = new Map<number, Set<string>>()
    for (const { position, hash } of this.#media) ensure(carriers, position, () => new Set()).add(hash)
    for (const [position, hashes] of carriers) {
      // A recovery may have lost it.
      const [row] = await loadedAt(this.#log.db, [position])
      if (!row || mediaBytesOf(row) === undefined) continue
      const payload = unpack(row)
      for (const [hash, value] of decodeMedia(payload).stored)
        if (hashes.has(hash)) this.#add(position, [[0, value.length]], value.byteOffset - payload.byteOffset)
    }
  }
}

function lineKeyOf({ source, generation }: SliceHeader, line: number): string {
  return `${source} ${generation} ${line}`
}

interface Numbered {
  index: number
  entry?: Entry
}

/** For each record, the entries that it holds and then its own. */
function entriesByRecord(entries: readonly Entry[]): Numbered[][] {
  const groups: Numbered[][] = [[]]
  for (const [index, entry] of entries.entries()) {
    groups.at(-1)?.push({ index, entry })
    if (!entry.isHeld) groups.push([])
  }
  return groups.slice(0, -1)
}

function readAll(format: Format | undefined, record: JsonObject, state: ReaderState): Reading[] {
  if (!format) return [{}]
  const reading = format.read(record, state)
  return [...(reading.holds ?? []).map((inner) => format.read(inner, state)), reading]
}

function isChunkContent(leaf: Leaf): boolean {
  if (leaf.kind === 'key' || leaf.value === '' || isMediaHole(leaf)) return false
  const isToolData = leaf.path.some((step) => TOOL_DATA.test(String(step)))
  return isToolData || (leaf.kind === 'string' && !isLabel(leaf))
}
