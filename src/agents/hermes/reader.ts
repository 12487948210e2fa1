import { allOf, elementsAround, markBoilerplate, type Span } from '../../formats/mark-boilerplate.js'
import { readMessage } from '../../formats/native.js'
import { readTime } from '../../formats/read-time.js'
import { asCount, asObject, asText, isObject, type JsonObject, tryParseInner } from '../../model/json.js'
import type { Format, Reading } from '../../model/reading.js'

const STRUCTURED = '\0json:'

const NOTE = /^\[System note: [^\]]*\]/

const contextIn = elementsAround('memory-context')

function boilerplateIn(text: string): Span[] {
  const note = NOTE.exec(text)?.[0]
  return note ? allOf(note, 'system note') : contextIn(text)
}

/** Rows of `state.db`, and the records of Hermes' older files. They are read as documents, which give them their ids. */
export const hermesReader: Format = {
  name: 'hermes',
  version: 2,
  recognises: () => false,
  read: (record) => ('role' in record ? readRow(record) : readSession(record)),
}

function readRow(row: JsonObject): Reading {
  const toolCalls = typeof row.tool_calls === 'string' ? tryParseInner(row.tool_calls) : row.tool_calls
  const message = readMessage({ ...row, content: contentOf(row.content), tool_calls: toolCalls, usage: undefined })
  if (!message) return {}
  markBoilerplate(message, boilerplateIn)
  return { message, timestamp: message.timestamp, humanTurn: message.role === 'user' && !row._compressed_summary }
}

function contentOf(content: unknown): unknown {
  const blob = isObject(content) ? asText(content.$base64) : undefined
  const text = blob === undefined ? content : Buffer.from(blob, 'base64').toString()
  if (typeof text !== 'string' || !text.startsWith(STRUCTURED)) return text
  return tryParseInner(text.slice(STRUCTURED.length)) ?? text
}

/** Tokens are known only as the session's totals, which each store repeats. */
function readSession(session: JsonObject): Reading {
  const text = asText(session.title)
  const usage = {
    inputTokens: asCount(session.input_tokens),
    outputTokens: asCount(session.output_tokens),
    cacheReadTokens: asCount(session.cache_read_tokens),
    cacheWriteTokens: asCount(session.cache_write_tokens),
  }
  return {
    title:
      text && text !== 'Untitled' ? { text, source: session.title_source === 'user' ? 'manual' : 'auto' } : undefined,
    cwd: asText(session.cwd) ?? asText(session.workspace),
    timestamp: readTime(session.started_at ?? session.created_at ?? session.session_start),
    call: Object.values(usage).some(Boolean)
      ? { key: 'session', model: asText(session.model), usage, summed: true }
      : undefined,
  }
}

/** How a row of `sessions` descends from its parent's. */
export function relationOf(session: JsonObject, parent: JsonObject): 'fork' | 'continuation' | 'reset' | 'subagent' {
  const config = asObject(tryParseInner(asText(session.model_config) ?? ''))
  const isCompressed = parent.end_reason === 'compression'
  // A continuation inherits its parent's markers, which then name an earlier session.
  const isMarked = (marker: unknown): boolean =>
    Boolean(marker) && !(isCompressed && typeof marker === 'string' && marker !== session.parent_session_id)
  if (isMarked(config._branched_from)) return 'fork'
  if (isMarked(config._reset_from)) return 'reset'
  if (parent.end_reason === 'branched') return 'fork'
  if (isCompressed) return isMarked(config._delegate_from) || session.source === 'tool' ? 'subagent' : 'continuation'
  return session.session_key && session.session_key === parent.session_key ? 'reset' : 'subagent'
}
