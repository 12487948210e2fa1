import { elementsAround, markBoilerplate } from '../../formats/mark-boilerplate.js'
import { readFailure } from '../../formats/read-failure.js'
import { readContent } from '../../formats/read-gemini.js'
import { readParent, readTitle } from '../../formats/read-session.js'
import { readTime } from '../../formats/read-time.js'
import { readUsage } from '../../formats/read-usage.js'
import { asObject, asText, isObject, type JsonObject } from '../../model/json.js'
import type { Usage } from '../../model/message.js'
import type { ApiCall, Format, Reading } from '../../model/reading.js'

const MESSAGE_TYPES: readonly unknown[] = ['user', 'assistant', 'tool_result']

const notesIn = elementsAround('system-reminder|task-notification')

export const qwenCodeReader: Format = {
  name: 'qwen-code',
  version: 3,

  recognises: (record) =>
    record.type === 'system' ? 'systemPayload' in record : isMessage(record) && 'parts' in asObject(record.message),

  read(record): Reading {
    const parent = readParent(asObject(record.forkedFrom).sessionId, 'fork')
    const envelope = { id: asText(record.uuid), cwd: asText(record.cwd), parent }
    if (isMessage(record)) return { ...envelope, ...readMessage(record, parent !== undefined) }
    const failure = readError(record)
    if (failure) return { ...envelope, ...failure, copied: parent !== undefined }
    // A rewind names the last record that it keeps, which is seldom a message.
    return { ...envelope, anchor: true, ...readSystem(record), ...(parent ? {} : readTelemetry(record)) }
  },
}

function isMessage({ type, message }: JsonObject): boolean {
  return MESSAGE_TYPES.includes(type) && isObject(message)
}

function readMessage(record: JsonObject, copied: boolean): Reading {
  const [uuid, model] = [asText(record.uuid), asText(record.model)]
  const timestamp = readTime(record.timestamp)
  const usage = readUsage(record.usageMetadata)
  const message = markBoilerplate({ ...readContent(record.message), timestamp, model, usage }, notesIn)
  const isSubagents = record.isSidechain === true || asText(record.agentId) !== undefined
  const identity: Partial<ApiCall> | undefined =
    usage &&
    (isSubagents
      ? subagentCall(record.sessionId, usage)
      : { sharedKey: sharedKeyOf(uuid, usage), confirms: asText(record.parentUuid) ?? '' })
  return {
    message,
    timestamp,
    copied,
    fragment: uuid !== undefined,
    humanTurn: message.role === 'user' && (!record.subtype || record.provenance === 'real_user'),
    call: usage && !copied ? { model, usage, ...identity } : undefined,
  }
}

/** Forks reuse uuids, and not all of them say that they are one. */
function sharedKeyOf(uuid: string | undefined, usage: Usage): string | undefined {
  return uuid && `${uuid} ${Object.values(usage)}`
}

/** The parent's telemetry and the subagent's file share no id of a call, only its session and its counts. */
function subagentCall(sessionId: unknown, usage: Usage): Partial<ApiCall> {
  return { sharedKey: `subagent ${asText(sessionId)} ${Object.values(usage)}`, numbered: true }
}

/** Every call has such a record, also one that leaves no message. */
function readTelemetry({ subtype, systemPayload, uuid, sessionId, timestamp }: JsonObject): Reading {
  const event = asObject(asObject(systemPayload).uiEvent)
  if (subtype !== 'ui_telemetry' || event['event.name'] !== 'qwen-code.api_response' || !asText(uuid)) return {}
  const usage = readUsage({
    promptTokenCount: event.input_token_count,
    candidatesTokenCount: event.output_token_count,
    cachedContentTokenCount: event.cached_content_token_count,
    thoughtsTokenCount: event.thoughts_token_count,
    totalTokenCount: event.total_token_count,
  }) as Usage
  if (!Object.values(usage).some(Boolean)) return {}
  const identity: Partial<ApiCall> = isOfSubagent(event)
    ? subagentCall(callerOf(event) ?? sessionId, usage)
    : { sharedKey: sharedKeyOf(asText(uuid), usage), provisional: true }
  return { timestamp: readTime(timestamp), call: { model: asText(event.model), usage, ...identity } }
}

function readError({ subtype, systemPayload, timestamp }: JsonObject): Reading | undefined {
  const event = asObject(asObject(systemPayload).uiEvent)
  const hasFailed = subtype === 'ui_telemetry' && event['event.name'] === 'qwen-code.api_error'
  return hasFailed && !isOfSubagent(event) ? readFailure(event.error_message, readTime(timestamp)) : undefined
}

function isOfSubagent(event: JsonObject): boolean {
  return Boolean(callerOf(event) || event.subagent_name || event.subagent_id)
}

/** The session that started a subagent. A fork gives its copies its own `sessionId`, but leaves this alone. */
function callerOf(event: JsonObject): string | undefined {
  return /^([^#]+)#[^#]+#\d+$/.exec(asText(event.prompt_id) ?? '')?.[1]
}

function readSystem({ subtype, systemPayload, parentUuid }: JsonObject): Reading {
  const { customTitle, titleSource, compressedHistory, parentSessionId } = asObject(systemPayload)
  switch (subtype) {
    case 'custom_title':
      return { title: readTitle(customTitle, titleSource === 'auto' ? 'auto' : 'manual') }
    case 'chat_compression':
      return Array.isArray(compressedHistory) ? { compaction: compressedHistory.map(readContent) } : {}
    case 'rewind':
      return { rewindAfter: parentUuid === null ? null : asText(parentUuid) }
    case 'parent_session':
      return { parent: readParent(parentSessionId, 'fork') }
    default:
      return {}
  }
}
