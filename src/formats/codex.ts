import { digestOf } from '../model/ids.js'
import { asCount, asObject, asText, isObject, type JsonObject } from '../model/json.js'
import type { Format, Reading } from '../model/reading.js'
import type { Parent } from '../model/session-info.js'
import { isHumanTurn, readItem, readReplacement } from './codex-items.js'
import { readTokenCount, type Totals } from './codex-usage.js'
import { readTime } from './read-time.js'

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
}

export const codex: Format = {
  name: 'codex',

  recognises: (record) => isLine(record) || headerOf(record) !== undefined || record.record_type === 'state',

  read(record, state: State): Reading {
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
  },
}

/** What a record says about its session, if it is a header in either format. */
export function headerOf(record: JsonObject): JsonObject | undefined {
  if (record.type === 'session_meta') return isObject(record.payload) ? record.payload : undefined
  const isBare = !('type' in record || 'role' in record) && 'timestamp' in record && 'instructions' in record
  return isBare && asText(record.id) ? record : undefined
}

export function parentOf(header: JsonObject): Parent | undefined {
  const spawn = asObject(asObject(asObject(header.source).subagent).thread_spawn)
  const spawner = asText(spawn.parent_thread_id ?? header.parent_thread_id)
  if (spawner) return { id: spawner, relation: 'subagent' }
  const id = asText(header.forked_from_id)
  return id === undefined ? undefined : { id, relation: 'fork' }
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
  const text = event.type === 'thread_name_updated' ? asText(event.thread_name) : undefined
  return text ? { title: { text, source: 'manual' } } : {}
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
