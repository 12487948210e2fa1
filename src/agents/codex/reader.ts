import { allOf, elementsAround, markBoilerplate, type Span } from '../../formats/mark-boilerplate.js'
import { readMessage } from '../../formats/native.js'
import { readFailure } from '../../formats/read-failure.js'
import { readResponsesItem } from '../../formats/read-responses.js'
import { readParent } from '../../formats/read-session.js'
import { readTime } from '../../formats/read-time.js'
import { readUsage } from '../../formats/read-usage.js'
import { digestOf } from '../../model/ids.js'
import { asCount, asObject, asText, isObject, type JsonObject } from '../../model/json.js'
import { type Content, textOf, type Usage } from '../../model/message.js'
import type { Entry, FileMemory, Format, Reading, Segment } from '../../model/reading.js'
import type { Parent } from '../../model/session-info.js'

const LINE_TYPES: readonly unknown[] = ['session_meta', 'response_item', 'event_msg', 'turn_context', 'compacted']
/** How many turns a rollback can take back. Each is stored with every slice. */
const TURNS_REMEMBERED = 64
/** A fork writes its copy in one burst, and nothing else marks the end of it. No model answers within this time. */
const BURST_GAP_MS = 200

/** Its values are replaced and never changed, since copies of a state are shallow. */
type State = {
  session?: string
  /** The session that its line of forks began with. */
  origin?: string
  /** While a fork's copy goes on, the time of its last line. */
  copyingAt?: number
  model?: string
  totals?: Totals
  /** The id of the last record that a rollback can keep, and of that before each of the latest turns. */
  last?: string
  turns?: (string | null)[]
  /** The time of the last record with an id, and how many before it had that time too. */
  time?: string
  nth?: number
  /** The id of the last error. */
  failure?: string
}

export const codexReader: Format = {
  name: 'codex',
  version: 3,

  recognises: (record) => isLine(record) || headerOf(record) !== undefined || record.record_type === 'state',

  read(record, state: State): Reading {
    const reading = readRecord(record, state)
    if (Number.isSafeInteger(record.ordinal)) reading.number = record.ordinal as number
    return reading
  },

  revise,
}

function readRecord(record: JsonObject, state: State): Reading {
  // A line of `session_index.jsonl`.
  if ('thread_name' in record) return readName(record)
  const timestamp = readTime(record.timestamp)
  followCopy(state, timestamp)
  const header = headerOf(record)
  if (header) return readHeader(header, state, timestamp)
  // The format of 2025 has its items bare.
  if (!isLine(record)) return readResponse(record, state, timestamp)
  const payload = asObject(record.payload)
  if (record.type === 'response_item') return readResponse(payload, state, timestamp)
  if (record.type === 'event_msg') return readEvent(payload, state, timestamp)
  if (record.type === 'compacted') {
    return { id: identify(payload, state, timestamp), anchor: true, compaction: readReplacement(payload) }
  }
  state.model = asText(payload.model)?.slice(0, 200) ?? state.model
  return {}
}

/** Its values are replaced and never changed, as a state's are. */
export type Memory = FileMemory & {
  /** While a copy of the parent's lines goes on: the time of its last line, and the ordinal that ends it, if known. */
  copy?: { at: number; end?: number }
  /** Its totals go on from another rollout's, and it has yet to report them. */
  inherits?: boolean
  hasAnswer?: boolean
  /** All that it still reports is its own, since what it inherits lies in another file, or was copied already. */
  isPastCopy?: boolean
  turn?: string
  /** The last line, if it has no ordinal. */
  unnumberedEnd?: number
}

function revise(entry: Entry, memory: Memory, path: string): Entry {
  const { record, call, message, number } = entry
  const time = Date.parse(readTime(record.timestamp) ?? '')
  const payload = asObject(record.payload)
  memory.unnumberedEnd = number === undefined ? entry.line : undefined
  const header = memory.segment ? undefined : headerOf(record)
  if (header) {
    const segment = segmentOf(header, path, time)
    const end = asCount(header.subagent_history_start_ordinal) || undefined
    // A subagent's copy lacks the parent's header, so only its time marks it.
    const copies = !segment.base && asText(header.forked_from_id) !== undefined && !Number.isNaN(time)
    Object.assign(memory, { segment, copy: copies ? { at: time, end } : undefined })
    memory.inherits = copies || segment.base !== undefined
    memory.isPastCopy = segment.base !== undefined
    return entry
  }
  const { copy, inherits, segment } = memory
  const isCopy =
    copy && Math.abs(time - copy.at) < BURST_GAP_MS && (number ?? 0) < (copy.end ?? Number.POSITIVE_INFINITY)
  memory.copy = isCopy ? { ...copy, at: time } : undefined
  if (record.type === 'turn_context' || payload.type === 'task_started')
    memory.turn = asText(payload.turn_id)?.slice(0, 100) ?? memory.turn
  memory.hasAnswer ||= message?.role === 'assistant'

  const { total_token_usage: totals, last_token_usage: last } = asObject(payload.info)
  if (payload.type !== 'token_count' || !isObject(totals)) return entry
  memory.inherits = false
  memory.isPastCopy ||= isCopy
  // Before any answer, it can only be the inherited totals again.
  if (!call || isCopy || (inherits && !memory.hasAnswer)) return { ...entry, call: undefined }
  // Rollouts that go on from one point can reach equal totals. A copy keeps the id of its turn, and a new call has another.
  const sharedKey = call.sharedKey && `${call.sharedKey} ${memory.turn ?? (memory.isPastCopy ? segment?.id : '')}`
  const key = segment?.base ? `${segment.id} ${call.key}` : call.key
  const usage = (inherits && isObject(last) && usageOf(countsOf(last))) || call.usage
  return { ...entry, call: { ...call, key, sharedKey, usage } }
}

/** A revert goes on in a new file, whose name has the thread's id and then its own. */
function segmentOf(header: JsonObject, path: string, time: number): Segment {
  const { thread_id: baseId, end_ordinal_exclusive: end } = asObject(header.history_base)
  const named = /-[0-9a-f]{12}_([0-9a-f-]{36})\.jsonl/i.exec(path)?.[1]
  const base = baseId || named ? { id: digestOf(asText(baseId) ?? ''), end: asCount(end) } : undefined
  const id = named ?? (baseId === header.id ? `${time}` : asText(header.id))
  return { id: digestOf(id ?? ''), startedAt: time || 0, base }
}

function readName({ thread_name: name }: JsonObject): Reading {
  const text = asText(name)
  return text?.trim() ? { title: { text, source: 'manual' } } : {}
}

/** What a record says about its session, if it is a header in either format. */
export function headerOf(record: JsonObject): JsonObject | undefined {
  if (record.type === 'session_meta') return isObject(record.payload) ? record.payload : undefined
  const isBare = !('type' in record || 'role' in record) && 'timestamp' in record && 'instructions' in record
  return isBare && asText(record.id) ? record : undefined
}

export function parentOf(header: JsonObject): Parent | undefined {
  const spawn = asObject(asObject(asObject(header.source).subagent).thread_spawn)
  return (
    readParent(spawn.parent_thread_id ?? header.parent_thread_id, 'subagent') ??
    readParent(header.forked_from_id, 'fork')
  )
}

function isLine({ type, payload }: JsonObject): boolean {
  return LINE_TYPES.includes(type) && isObject(payload)
}

function followCopy(state: State, timestamp: string | undefined): void {
  if (state.copyingAt === undefined) return
  const now = Date.parse(timestamp ?? '')
  state.copyingAt = Math.abs(now - state.copyingAt) < BURST_GAP_MS ? now : undefined
}

/** Only the first header is the session's own. A fork's copy begins with those of its ancestors. */
function readHeader(header: JsonObject, state: State, timestamp: string | undefined): Reading {
  const id = digestOf(asText(header.id) ?? '')
  const forkedFrom = asText(header.forked_from_id)
  if (id === state.session) return {}
  state.origin = forkedFrom ? digestOf(forkedFrom) : id
  if (state.session !== undefined) {
    state.copyingAt = timestamp === undefined ? undefined : Date.parse(timestamp)
    return {}
  }
  state.session = id
  return { cwd: asText(header.cwd), parent: parentOf(header) }
}

function readResponse(item: JsonObject, state: State, timestamp: string | undefined): Reading {
  const content = readItem(item)
  if (!content) return {}
  const humanTurn = isHumanTurn(content)
  if (humanTurn) state.turns = [...(state.turns ?? []), state.last ?? null].slice(-TURNS_REMEMBERED)
  const message = { ...content, timestamp, model: content.role === 'assistant' ? state.model : undefined }
  return { id: identify(item, state, timestamp), message, timestamp, humanTurn }
}

/** Equal items of one millisecond are different messages, as they often are in a fork's copy. */
function identify(item: JsonObject, state: State, time = ''): string {
  state.nth = time === state.time ? (state.nth ?? 0) + 1 : 0
  state.time = time
  state.last = digestOf(JSON.stringify([time, state.nth, item])).slice(0, 16)
  return state.last
}

/** Events that only repeat an item's text give nothing. */
function readEvent(event: JsonObject, state: State, timestamp: string | undefined): Reading {
  if (event.type === 'token_count') return readCall(asObject(event.info), state, timestamp)
  if (event.type === 'thread_rolled_back') return rollBack(asCount(event.num_turns), state)
  if (event.type === 'error') return readError(event, state, timestamp)
  // The end of a turn repeats its error, where that had an event of its own.
  if (event.type === 'task_complete' && isObject(event.error))
    return state.failure && state.failure === state.last ? {} : readError(event.error, state, timestamp)
  return event.type === 'thread_name_updated' ? readName(event) : {}
}

/** It is not counted among the items of its millisecond, whose ids must stay as they are. */
function readError(error: JsonObject, state: State, timestamp: string | undefined): Reading {
  const id = digestOf(JSON.stringify([timestamp, state.last, error])).slice(0, 16)
  state.last = state.failure = id
  return { id, ...readFailure(error.message, timestamp) }
}

function readCall(info: JsonObject, state: State, timestamp: string | undefined): Reading {
  const { totals, gain } = readTokenCount(info, state.totals, state.origin !== state.session)
  state.totals = totals
  if (!gain || state.copyingAt !== undefined) return {}
  const key = JSON.stringify(totals)
  // Should a copy be taken for a call of the fork's own, the shared key still counts it once.
  const sharedKey = state.origin && state.origin + key
  return { timestamp, call: { key, sharedKey, model: state.model, usage: gain } }
}

function rollBack(count: number, state: State): Reading {
  const { turns = [] } = state
  const first = Math.max(0, turns.length - count)
  const kept = turns[first]
  if (kept === undefined) return {}
  state.turns = turns.slice(0, first)
  state.last = kept ?? undefined
  return { rewindAfter: kept }
}

const COUNTERS = ['input_tokens', 'cached_input_tokens', 'output_tokens'] as const

/** A rollout's running totals, in the order of `COUNTERS`, and how often they have started again from nothing. */
type Totals = { counts: number[]; restarts: number }

/** Reads the `info` of a `token_count`. Its totals are cumulative, and are often written again unchanged. */
function readTokenCount(
  info: JsonObject,
  before: Totals | undefined,
  isFork: boolean,
): { totals?: Totals; gain?: Usage } {
  if (!isObject(info.total_token_usage)) return { totals: before }
  const counts = countsOf(info.total_token_usage)
  const differences = counts.map((count, index) => count - (before?.counts[index] ?? 0))
  const restarted = differences.some((difference) => difference < 0)
  // A fork's totals go on from its parent's, even where it has no copy of them.
  const inherits = before === undefined && isFork && isObject(info.last_token_usage)
  const gains = inherits ? countsOf(info.last_token_usage) : restarted ? counts : differences
  return {
    totals: { counts, restarts: (before?.restarts ?? 0) + Number(restarted) },
    gain: gains.some(Boolean) ? usageOf(gains) : undefined,
  }
}

function countsOf(usage: unknown): number[] {
  return COUNTERS.map((name) => asCount(asObject(usage)[name]))
}

function usageOf(counts: number[]): Usage | undefined {
  return readUsage(Object.fromEntries(COUNTERS.map((name, index) => [name, counts[index]])))
}

/** How the notes begin that Codex writes in the user's name. */
const NOTE =
  /^\s*(# AGENTS\.md instructions|<(environment_context|user_instructions|user_shell_command|turn_aborted|skill|subagent_notification)>)/

const notesIn = elementsAround('environment_context|user_instructions|turn_aborted|skill|subagent_notification')
const IDE_CONTEXT =
  /^\s*# (?:Context from my IDE setup|Files mentioned by the user):[\s\S]*?\n## My request(?: for Codex)?:/

function boilerplateIn(text: string): Span[] {
  if (/^\s*# AGENTS\.md instructions(?: for |\n)/.test(text)) return allOf(text, 'AGENTS.md instructions')
  const tag = NOTE.exec(text)?.[2]
  if (tag && text.trimEnd().endsWith(`</${tag}>`)) return allOf(text, tag.replaceAll('_', ' '))
  const context = IDE_CONTEXT.exec(text)?.[0]
  return context ? allOf(context, 'editor context') : notesIn(text)
}

const SHOWN_ITEM = /^(reasoning|local_shell_call|(function|custom_tool)_call(_output)?)$/

/** One item of OpenAI's Responses API, unless it has nothing to show. */
function readItem(item: JsonObject): Content | undefined {
  if ((item.type ?? 'message') === 'message') {
    const message = readMessage({ role: item.role, content: item.content })
    return message && markBoilerplate(message, boilerplateIn)
  }
  const content = SHOWN_ITEM.test(asText(item.type) ?? '') ? readResponsesItem(item) : undefined
  return content?.parts.some((part) => part.type !== 'reasoning' || part.text) ? content : undefined
}

/** What the model sees after a compaction. Older rollouts have only the summary. */
function readReplacement({ replacement_history: history, message }: JsonObject): Content[] {
  const items = Array.isArray(history) ? history : asText(message) ? [{ role: 'user', content: message }] : []
  return items.flatMap((item) => readItem(asObject(item)) ?? [])
}

function isHumanTurn({ role, parts }: Content): boolean {
  return role === 'user' && !NOTE.test(textOf(parts))
}
