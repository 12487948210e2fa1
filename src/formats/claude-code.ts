import { asObject, asText, isObject, type JsonObject } from '../model/json.js'
import type { Content } from '../model/message.js'
import type { ApiCall, Format, Reading, TitleSource } from '../model/reading.js'
import { native } from './native.js'
import { readParts, roleOf } from './read-parts.js'
import { readTime } from './read-time.js'
import { readUsage } from './read-usage.js'

/** The "model" of the messages that Claude Code writes itself, such as an API error. */
const NO_MODEL = '<synthetic>'

export const claudeCode: Format = {
  name: 'claude-code',

  recognises(record): boolean {
    if (record.type === 'user' || record.type === 'assistant') return 'content' in asObject(record.message)
    if (record.type === 'summary') return 'leafUuid' in record
    return record.type === 'file-history-snapshot' || (typeof record.type === 'string' && 'sessionId' in record)
  },

  read(record, state): Reading {
    if ('role' in record && !isObject(record.message)) return native.read(record, state)
    const reading: Reading = { id: asText(record.uuid), cwd: asText(record.cwd) }
    switch (record.type) {
      case 'user':
      case 'assistant':
        return isObject(record.message) ? withMessage(reading, record, record.message, record.type) : reading
      case 'custom-title':
        return withTitle(reading, record.customTitle, 'manual')
      case 'ai-title':
        return withTitle(reading, record.aiTitle, 'auto')
      default:
        return record.type === 'system' && record.subtype === 'compact_boundary'
          ? { ...reading, compaction: [] }
          : reading
    }
  },
}

function withTitle(reading: Reading, title: unknown, source: TitleSource): Reading {
  const text = asText(title)
  return text ? { ...reading, title: { text, source } } : reading
}

function withMessage(reading: Reading, record: JsonObject, body: JsonObject, role: 'user' | 'assistant'): Reading {
  const parts = readParts(body.content)
  const timestamp = readTime(record.timestamp)
  const message = {
    role: roleOf(role, parts),
    parts,
    timestamp,
    model: asText(body.model),
    usage: readUsage(body.usage),
  }
  reading.message = message
  reading.timestamp = timestamp
  reading.humanTurn = message.role === 'user' && !record.isMeta && !record.isCompactSummary
  reading.call = callOf(record, asText(body.id), message)
  return reading
}

/**
 * The lines of one API message repeat its id, its request id and its usage. Gateways send no request id and reuse
 * message ids: there the size of the prompt tells calls apart within a session, and the uuid finds a copy in another.
 */
function callOf(record: JsonObject, id: string | undefined, { model, usage }: Content): ApiCall | undefined {
  if (!usage || model === NO_MODEL) return undefined
  const uuid = asText(record.uuid)
  if (!id) return { sharedKey: uuid, model, usage }
  const request = asText(record.requestId)
  if (request) return { key: `${id} ${request}`, sharedKey: `${id} ${request}`, model, usage }
  const promptTokens = usage.inputTokens + usage.cacheReadTokens + usage.cacheWriteTokens
  return { key: `${id} ${promptTokens}`, sharedKey: uuid && `${id} ${uuid}`, model, usage }
}
