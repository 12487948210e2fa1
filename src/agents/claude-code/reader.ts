import { INJECTED, markBoilerplate } from '../../formats/mark-boilerplate.js'
import { native } from '../../formats/native.js'
import { readFailure } from '../../formats/read-failure.js'
import { readParts, roleOf } from '../../formats/read-parts.js'
import { readTitle } from '../../formats/read-session.js'
import { readTime } from '../../formats/read-time.js'
import { readUsage } from '../../formats/read-usage.js'
import { asArray, asObject, asText, isObject, type JsonObject } from '../../model/json.js'
import type { Content } from '../../model/message.js'
import { timedKey } from '../../model/message-key.js'
import type { Format, Kept, Link, Reading } from '../../model/reading.js'
import { callsOf } from './calls.js'
import { boilerplateIn, isLocalCommand, titlesOf } from './markup.js'

export const claudeCodeReader: Format = {
  name: 'claude-code',
  version: 3,

  recognises(record): boolean {
    if (record.type === 'user' || record.type === 'assistant') return 'content' in asObject(record.message)
    if (record.type === 'summary') return 'leafUuid' in record
    return record.type === 'file-history-snapshot' || (typeof record.type === 'string' && 'sessionId' in record)
  },

  read(record, state): Reading {
    if ('role' in record && !isObject(record.message)) return native.read(record, state)
    const reading = readByType(record)
    reading.id = asText(record.uuid)
    reading.cwd = asText(record.cwd)
    // A subagent's turns cannot be taken back, and in old files they lie among those of the main thread.
    if (reading.id !== undefined && 'parentUuid' in record && record.isSidechain !== true) {
      reading.anchor = true
      reading.link = { parent: asText(record.parentUuid) ?? null, as: placeInTurn(record, reading) }
    }
    return reading
  },
}

function readByType(record: JsonObject): Reading {
  switch (record.type) {
    case 'user':
    case 'assistant':
      return isObject(record.message) ? readMessage(record, record.message, record.type) : {}
    case 'attachment':
      return readQueued(record, asObject(record.attachment))
    case 'system':
      if (record.subtype === 'api_error') return readRetry(record)
      return record.subtype === 'compact_boundary'
        ? { compaction: [], kept: keptBy(asObject(record.compactMetadata)) }
        : {}
    case 'custom-title':
      return { title: readTitle(record.customTitle, 'manual') }
    case 'ai-title':
      return { title: readTitle(record.aiTitle, 'auto') }
    case 'relocated':
      return { movedTo: asText(record.relocatedCwd) }
    default:
      return {}
  }
}

function readMessage(record: JsonObject, body: JsonObject, role: 'user' | 'assistant'): Reading {
  const parts = readParts(body.content)
  const timestamp = readTime(record.timestamp)
  const message: Content = {
    role: roleOf(role, parts),
    parts,
    timestamp,
    model: asText(body.model),
    usage: readUsage(body.usage),
  }
  markBoilerplate(message, record.isMeta ? INJECTED : boilerplateIn)
  const humanTurn = message.role === 'user' && !record.isMeta && !record.isCompactSummary
  const [call, ...otherCalls] = callsOf(record, body, message)
  const reading: Reading = { message, timestamp, humanTurn, call }
  if (otherCalls.length > 0) reading.otherCalls = otherCalls
  if (humanTurn) reading.promptTitle = titlesOf(parts)
  if (role === 'assistant' && record.isApiErrorMessage === true) {
    // Its identity is that of the record as it was written, in the assistant's name.
    if (timestamp && !asText(record.uuid)) reading.key = timedKey(message, record)
    reading.message = { role: 'system', parts, timestamp, transcriptOnly: true, error: true }
  }
  return reading
}

/** What came in while the model was at work. It gets each as a user message, but a person wrote only the prompts. */
function readQueued(record: JsonObject, { type, prompt, commandMode, isMeta, origin }: JsonObject): Reading {
  if (type !== 'queued_command' || !(asText(prompt) || Array.isArray(prompt))) return {}
  const humanTurn = (commandMode ?? 'prompt') === 'prompt' && !isMeta && (asObject(origin).kind ?? 'human') === 'human'
  const timestamp = readTime(record.timestamp)
  const message: Content = { role: 'user', parts: readParts(prompt), timestamp }
  markBoilerplate(message, humanTurn ? boilerplateIn : INJECTED)
  if (humanTurn) message.queued = true
  return { message, timestamp, humanTurn, midTurn: true, contextOnly: !humanTurn, promptTitle: titlesOf(message.parts) }
}

function readRetry(record: JsonObject): Reading {
  const { error, retryAttempt, maxRetries } = record
  const { status } = asObject(error)
  const reason = reasonOf(error) ?? reasonOf(record.cause) ?? asText(record.content) ?? 'The request failed.'
  const isCounted = typeof retryAttempt === 'number' && typeof maxRetries === 'number'
  const retry = isCounted ? ` (retry ${retryAttempt} of ${maxRetries})` : ''
  const text = `API Error: ${typeof status === 'number' ? `${status} ` : ''}${reason}${retry}`
  return readFailure(text, readTime(record.timestamp))
}

/** Each layer wraps the error of the one below, and the innermost says most. A failed connection has only a code. */
function reasonOf(error: unknown, depth = 0): string | undefined {
  if (!isObject(error) || depth > 4) return asText(error)
  const inner = reasonOf(error.error ?? error.cause ?? error.connection, depth + 1)
  return inner ?? [error.message, error.formatted, error.code, error.type].map(asText).find(Boolean)
}

function keptBy({ preservedMessages, preservedSegment }: JsonObject): Kept | undefined {
  const { anchorUuid, uuids, headUuid, tailUuid } = asObject(preservedMessages ?? preservedSegment)
  const [after, first, last] = [anchorUuid, headUuid, tailUuid].map(asText)
  if (!after) return undefined
  if (first && last && !uuids) return { after, ids: [first, last], isRange: true }
  return { after, ids: asArray(uuids).flatMap((uuid) => asText(uuid) ?? []) }
}

function placeInTurn(record: JsonObject, { message, humanTurn, midTurn, compaction }: Reading): Link['as'] {
  if (compaction || record.isCompactSummary || midTurn) return 'step'
  if (!message || message.transcriptOnly) return record.type === 'progress' ? 'aside' : 'preamble'
  if (message.role !== 'user') return 'step'
  if (!humanTurn) return 'preamble'
  // Claude Code writes the caveat for local commands once, and makes it the parent of later ones too.
  return isLocalCommand(message.parts) ? 'aside' : 'prompt'
}
