import { asText, isObject, type JsonObject } from '../model/json.js'
import { MESSAGE_STATES, type MessageState, type Usage } from '../model/message.js'
import { derivedKey } from '../model/message-key.js'
import type { Format, Reading } from '../model/reading.js'
import { readTitle } from './read-session.js'
import { readUsage } from './read-usage.js'

export const SNAPSHOT_FORMAT = 'session-journal'
export const SESSION_LINE = 'session-journal.session'
export const MESSAGE_LINE = 'session-journal.message'

/** A message as it stood, around the record that it came from. Forks and JSONL exports are made of these. */
export interface MessageSnapshot {
  type: typeof MESSAGE_LINE
  id: string
  /** The journal made the id, so it is apart from any that a caller gives. */
  derived?: true
  /** Tells it from other messages that have had its id. */
  predecessors?: number
  state: MessageState
  /** How many messages further on the summary is that stands for it. */
  summaryAhead?: number
  /** The record's own. */
  format: string
  record: JsonObject
  /** Which message of the record's compaction it is. */
  item?: number
  /** What the record alone does not say. */
  model?: string
  usage?: Usage
  contextOnly?: true
  /** A partial answer that was stored after the model had gone on. */
  transcriptOnly?: true
  /** A user message that no person wrote, such as a summary. */
  humanTurn?: false
  copied?: true
  /** Its thinking is bound to messages that a summary has replaced. */
  unbound?: true
}

export function snapshotFormat(formatNamed: (name: string) => Format | undefined): Format {
  return {
    name: SNAPSHOT_FORMAT,
    recognises: ({ type }) => type === SESSION_LINE || type === MESSAGE_LINE,
    read(line): Reading {
      if (line.type === SESSION_LINE) return { cwd: asText(line.cwd), title: readTitle(line.title, 'auto') }
      const format = line.format === SNAPSHOT_FORMAT ? undefined : formatNamed(asText(line.format) ?? '')
      return format && isObject(line.record) ? unwrap(line, line.record, format) : {}
    },
  }
}

/** Keeps the message, and none of what its record did to the session: the snapshot's state has that already. */
function unwrap(line: JsonObject, record: JsonObject, format: Format): Reading {
  const inner = format.read(record, {})
  const isItem = typeof line.item === 'number'
  const content = isItem ? inner.compaction?.[line.item as number] : inner.message
  if (!content) return {}
  const usage = readUsage(line.usage) ?? content.usage
  const message = { ...content, model: asText(line.model) ?? content.model, usage }
  if (line.transcriptOnly === true) message.transcriptOnly = true
  const copied = line.copied === true
  const id = asText(line.id)
  const { summaryAhead } = line
  return {
    id,
    key: id !== undefined && line.derived === true ? derivedKey(id) : undefined,
    reusesId: line.predecessors !== undefined,
    summaryAhead: Number.isSafeInteger(summaryAhead) ? (summaryAhead as number) : undefined,
    message,
    record,
    format: format.name,
    item: isItem ? (line.item as number) : undefined,
    state: MESSAGE_STATES.find((state) => state === line.state),
    contextOnly: line.contextOnly === true,
    humanTurn: inner.humanTurn && line.humanTurn !== false,
    promptTitle: inner.promptTitle,
    edits: inner.edits,
    otherCalls: copied ? undefined : inner.otherCalls,
    fragment: inner.fragment,
    timestamp: message.timestamp,
    copied,
    unbound: line.unbound === true || undefined,
    call: usage && !copied ? { ...inner.call, model: message.model, usage } : undefined,
  }
}
