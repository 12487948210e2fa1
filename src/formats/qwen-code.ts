import { asArray, asObject, asText, isObject, type JsonObject } from '../model/json.js'
import type { Content, Part } from '../model/message.js'
import type { Format, Reading } from '../model/reading.js'
import type { Parent } from '../model/session-info.js'
import { media, roleOf, toolCall, toolResult } from './read-parts.js'
import { readTime } from './read-time.js'
import { readUsage } from './read-usage.js'

const MESSAGE_TYPES: readonly unknown[] = ['user', 'assistant', 'tool_result']

export const qwenCode: Format = {
  name: 'qwen-code',

  recognises: (record) =>
    record.type === 'system' ? 'systemPayload' in record : isMessage(record) && 'parts' in asObject(record.message),

  read(record): Reading {
    const parent = forkOf(asObject(record.forkedFrom).sessionId)
    const envelope = { id: asText(record.uuid), cwd: asText(record.cwd), parent }
    if (isMessage(record)) return { ...envelope, ...readMessage(record, parent !== undefined) }
    // A rewind names the last record that it keeps, which is seldom a message.
    return { ...envelope, anchor: true, ...readSystem(record) }
  },
}

function isMessage({ type, message }: JsonObject): boolean {
  return MESSAGE_TYPES.includes(type) && isObject(message)
}

function forkOf(sessionId: unknown): Parent | undefined {
  const id = asText(sessionId)
  return id === undefined ? undefined : { id, relation: 'fork' }
}

function readMessage(record: JsonObject, copied: boolean): Reading {
  const [uuid, model] = [asText(record.uuid), asText(record.model)]
  const timestamp = readTime(record.timestamp)
  const usage = readUsage(record.usageMetadata)
  const message = { ...readContent(record.message), timestamp, model, usage }
  // Forks reuse uuids, and not all of them say that they are one.
  const sharedKey = uuid && usage && `${uuid} ${Object.values(usage)}`
  return {
    message,
    timestamp,
    copied,
    fragment: uuid !== undefined,
    humanTurn: message.role === 'user' && (!record.subtype || record.provenance === 'real_user'),
    call: usage && !copied ? { sharedKey, model, usage } : undefined,
  }
}

function readSystem({ subtype, systemPayload, parentUuid }: JsonObject): Reading {
  const { customTitle, titleSource, compressedHistory, parentSessionId } = asObject(systemPayload)
  switch (subtype) {
    case 'custom_title': {
      const text = asText(customTitle)
      return text ? { title: { text, source: titleSource === 'auto' ? 'auto' : 'manual' } } : {}
    }
    case 'chat_compression':
      return Array.isArray(compressedHistory) ? { compaction: compressedHistory.map(readContent) } : {}
    case 'rewind':
      return { rewindAfter: parentUuid === null ? null : asText(parentUuid) }
    case 'parent_session':
      return { parent: forkOf(parentSessionId) }
    default:
      return {}
  }
}

function readContent(content: unknown): Content {
  const { role, parts: given } = asObject(content)
  const parts = asArray(given).map((part) => knownPart(asObject(part)) ?? { type: 'unknown' as const, value: part })
  return { role: roleOf(role === 'model' ? 'assistant' : 'user', parts), parts }
}

function knownPart({
  text,
  thought,
  functionCall,
  functionResponse,
  inlineData,
  fileData,
}: JsonObject): Part | undefined {
  if (typeof text === 'string') return { type: thought ? 'reasoning' : 'text', text }
  if (isObject(functionCall)) return toolCall(functionCall.id, functionCall.name, functionCall.args)
  if (isObject(functionResponse)) return readResult(functionResponse)
  const { data, fileUri, mimeType } = asObject(inlineData ?? fileData)
  return media(data ?? fileUri, mimeType)
}

/** `{ output }` and `{ error }` only wrap what the tool said. */
function readResult({ id, response }: JsonObject): Part {
  const fields = asObject(response)
  const said = Object.keys(fields).length === 1 ? (fields.output ?? fields.error) : undefined
  return toolResult(id, said ?? response, Boolean(fields.error))
}
