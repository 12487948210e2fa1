import { isExact } from '../model/exact-json.js'
import { asArray, asObject, asText, type JsonObject } from '../model/json.js'
import type { Content, Part, Role } from '../model/message.js'
import type { Format, Reading } from '../model/reading.js'
import { isGeminiPart, readPart } from './read-gemini.js'
import { readArguments, readParts, roleOf, toolCall, toolResult } from './read-parts.js'
import { isResponsesItem, readResponsesItem } from './read-responses.js'
import { readTime } from './read-time.js'
import { readHourCacheWrites, readUsage } from './read-usage.js'

const ROLES = new Map<unknown, Role>([
  ['user', 'user'],
  ['human', 'user'],
  ['assistant', 'assistant'],
  ['model', 'assistant'],
  ['tool', 'tool'],
  ['function', 'tool'],
  ['system', 'system'],
  ['developer', 'system'],
])

/** Messages with a `role`, as OpenAI, Anthropic, Gemini and the AI SDK write them, and OpenAI's Responses items. */
export const native: Format = {
  name: 'native',
  version: 3,
  recognises: (record) =>
    readRole(record) !== undefined && ('content' in record || 'parts' in record || 'tool_calls' in record),
  read(record): Reading {
    // A reference has the id of the item that it names, and must not pass for a revision of it.
    const id = record.type === 'item_reference' ? undefined : readId(record)
    const message = isResponsesItem(record) ? withFacts(readResponsesItem(record), record) : readMessage(record)
    if (!message) return { id }
    const call = message.usage && {
      model: message.model,
      usage: message.usage,
      hourCacheWriteTokens: readHourCacheWrites(record.usage),
    }
    return { id, message, call, timestamp: message.timestamp, humanTurn: message.role === 'user' }
  },
}

export function hasNumericId({ uuid, id, message_id }: JsonObject): boolean {
  return typeof uuid === 'number' || typeof id === 'number' || typeof message_id === 'number'
}

/** Of a record from `parseExact`, the ids that `JSON.parse` would change, as text. */
export function exactIds({ uuid, id, message_id }: JsonObject): JsonObject | undefined {
  const changed = Object.entries({ uuid, id, message_id }).filter(([, value]) => isExact(value))
  return changed.length > 0 ? Object.fromEntries(changed.map(([field, value]) => [field, String(value)])) : undefined
}

/** Gemini takes a content without a role for the user's. With other fields, the record may be an app's own. */
function isBareContent(record: JsonObject): boolean {
  const isKnown = (field: string): boolean => /^(parts|uuid|id|message_id|timestamp|metadata)$/.test(field)
  return asArray(record.parts).some(isGeminiPart) && Object.keys(record).every(isKnown)
}

function readRole(record: JsonObject): Role | undefined {
  const { role } = record
  if (role === undefined) return isBareContent(record) ? 'user' : undefined
  return ROLES.get(role) ?? ROLES.get(asText(role)?.trim().toLowerCase())
}

/** The first of `uuid`, `id` and `message_id` that is a non-empty string or a non-zero number. */
function readId(record: JsonObject): string | undefined {
  const id = [record.uuid, record.id, record.message_id].find(
    (value) => value && /^(string|number)$/.test(typeof value),
  )
  return id === undefined ? undefined : String(id)
}

export function readMessage(record: JsonObject): Content | undefined {
  const role = readRole(record)
  if (!role) return undefined
  const parts = role === 'tool' ? toolParts(record) : spokenParts(record)
  return withFacts({ role: roleOf(role, parts), parts }, record)
}

function withFacts({ role, parts }: Content, record: JsonObject): Content {
  return {
    role,
    parts,
    timestamp: readTime(record.timestamp),
    model: asText(record.model),
    usage: readUsage(record.usage),
    partial: record.partial === true || undefined,
  }
}

/** Reads a message's `content`, or its `parts`, which may be Gemini's. */
export function partsIn({ content, parts, refusal }: JsonObject): Part[] {
  if ((content ?? undefined) !== undefined || !Array.isArray(parts)) return readParts(content ?? parts ?? refusal)
  return parts.flatMap((part) => {
    if (!isGeminiPart(part)) return readParts([part])
    // A streamed answer ends with a signature on no text.
    const isBlank = typeof part.text === 'string' && part.text.trim() === ''
    return isBlank && part.thoughtSignature ? { type: 'reasoning', text: '' } : readPart(part)
  })
}

function spokenParts(record: JsonObject): Part[] {
  const parts = partsIn(record)
  const reasoning = asText(record.reasoning_content) ?? asText(record.reasoning)
  if (reasoning) parts.unshift({ type: 'reasoning', text: reasoning })
  for (const call of asArray(record.tool_calls).map(asObject)) {
    const target = asObject(call.function ?? call.custom ?? call)
    parts.push(toolCall(call.id, target.name, readArguments(target.arguments ?? target.input ?? target.args)))
  }
  return parts
}

function toolParts(record: JsonObject): Part[] {
  const { tool_call_id: callId, content } = record
  return asText(callId) ? [toolResult(callId, content, record.is_error === true)] : partsIn(record)
}
