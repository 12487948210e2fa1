import { elementsAround, INJECTED, markBoilerplate } from '../../formats/mark-boilerplate.js'
import { readMessage } from '../../formats/native.js'
import { media, readArguments, readParts, toolCall, toolResult } from '../../formats/read-parts.js'
import { readTitle, readUnknownVersion } from '../../formats/read-session.js'
import { readTime } from '../../formats/read-time.js'
import { asArray, asObject, asText, isObject, type JsonObject } from '../../model/json.js'
import type { Content, Part } from '../../model/message.js'
import type { ApiCall, Format, ReaderState, Reading } from '../../model/reading.js'
import { UUID } from '../../sources/stores/store.js'
import { callsOf, hasTokens, noteReload } from './usage.js'

const notesIn = elementsAround('current_datetime|reminder')

const VERSIONS = [1]
const EVENT = /^(session\.(start|resume|shutdown)|(system|user|assistant)\.message|tool\.execution_complete)$/
/** A fork names its parent only in words: `Forked from "name" (id) as …`, where a session may have no name. */
const FORKED_FROM = new RegExp(`^Forked from (?:"(?:[^"\\\\]|\\\\.){0,10000}" \\()?(${UUID})`, 'i')

/** The type of the record that stands for `workspace.yaml`. */
export const WORKSPACE = 'workspace'

/** What the reader carries, besides its tally of tokens. */
interface Progress {
  /** When the session began, for as long as no event has been as late. A fork's copies keep their earlier times. */
  beganAt?: string
  model?: string
  /** While a summary is being written: the first and the last message that came meanwhile. */
  meanwhile?: string[]
}

export const copilotReader: Format = {
  name: 'copilot-cli',
  version: 2,

  recognises: ({ type, data }) => typeof type === 'string' && isObject(data) && EVENT.test(type),

  read(record, state): Reading {
    if (isObject(record.data)) return readEvent(record, record.data, state)
    return record.type === WORKSPACE ? readWorkspace(record) : readEarlyRecord(record)
  },
}

function readEvent(event: JsonObject, data: JsonObject, state: ReaderState): Reading {
  const progress: Progress = state
  const [id, timestamp] = [asText(event.id), readTime(event.timestamp)]
  if (event.type === 'session.start') return { id, ...readStart(data, state) }
  const copied = timestamp !== undefined && timestamp < (progress.beganAt ?? '')
  if (!copied) delete progress.beganAt

  const isSubagents = asText(event.agentId ?? data.parentToolCallId) !== undefined
  const reading: Reading = { id, timestamp, copied, ...(isSubagents ? {} : readChange(event, data, state, copied)) }
  // A rewind may write the whole file anew. An earlier one's note is then read again, and must not hide what follows it.
  reading.state = 'active'
  const calls = callsOf(event.type, data, state, progress.model).filter(({ usage }) => hasTokens(usage))
  if (!copied && calls.length > 0) [reading.call, ...reading.otherCalls] = calls.map((call) => withKeys(call, event))

  const message = readContent(event.type, data)
  if (!message) return reading
  // A subagent has a context of its own. The session's model sees only its answer, as a tool's result.
  reading.message = { timestamp, usage: calls[0]?.usage, transcriptOnly: isSubagents || undefined, ...message }
  reading.humanTurn = event.type === 'user.message' && !isSubagents && isTyped(data)
  reading.midTurn = data.delivery === 'steering'
  if (reading.humanTurn && reading.midTurn) reading.message.queued = true
  if (id && progress.meanwhile) progress.meanwhile = [progress.meanwhile[0] ?? id, id]
  return reading
}

function readStart({ version, startTime, selectedModel, context }: JsonObject, state: ReaderState): Reading {
  for (const name of Object.keys(state)) delete state[name]
  Object.assign(state, { beganAt: readTime(startTime), model: asText(selectedModel) } satisfies Progress)
  return { cwd: asText(asObject(context).cwd), unknownVersion: readUnknownVersion(version, VERSIONS) }
}

/** An event may report several calls, one for each model. */
function withKeys(call: ApiCall, { id, timestamp }: JsonObject): ApiCall {
  const key = JSON.stringify([id, timestamp, call.model])
  return { key, sharedKey: key, ...call }
}

function isTyped({ source, isAutopilotContinuation }: JsonObject): boolean {
  return (asText(source) ?? 'user') === 'user' && isAutopilotContinuation !== true
}

/** What an event of the main agent does to the session. */
function readChange({ type, id }: JsonObject, data: JsonObject, state: ReaderState, copied: boolean): Reading {
  const progress: Progress = state
  switch (type) {
    case 'session.resume':
      // Another client may join a session that runs on.
      if (data.sessionWasActive !== true) noteReload(state)
      progress.model = asText(data.selectedModel) ?? progress.model
      return { cwd: asText(asObject(data.context).cwd) }
    case 'session.model_change':
      progress.model = asText(data.newModel)
      return {}
    case 'session.info':
      if (data.infoType !== 'rewind') return data.infoType === 'fork' && !copied ? readFork(data) : {}
      noteReload(state)
      return { rewindsDropped: true }
    case 'session.compaction_start':
      progress.meanwhile = []
      return {}
    case 'session.compaction_complete':
      return readCompaction(asText(id), data, progress)
    case 'session.context_cleared':
      return { compaction: asText(data.initialMessage) ? [injected(data.initialMessage)] : [] }
    case 'session.import_legacy':
      return { holds: earlyRecords(asObject(data.legacySession)) }
    default:
      return {}
  }
}

function readFork({ message }: JsonObject): Reading {
  const id = FORKED_FROM.exec(asText(message) ?? '')?.[1]
  return id ? { parent: { id, relation: 'fork' } } : {}
}

/** A summary may be written in the background. What came meanwhile stays in the context, behind it. */
function readCompaction(id: string | undefined, data: JsonObject, progress: Progress): Reading {
  const { meanwhile: ids = [] } = progress
  delete progress.meanwhile
  if (data.success === false || !asText(data.summaryContent)) return {}
  const compaction = [injected(data.summaryContent)]
  if (!id || ids.length === 0) return { compaction }
  return { compaction, anchor: true, kept: { after: id, ids, isRange: true }, link: { as: 'step', parent: null } }
}

const injected = (text: unknown): Content => ({ role: 'user', parts: readParts(asText(text)) })

function readContent(type: unknown, data: JsonObject): Content | undefined {
  switch (type) {
    case 'user.message': {
      const parts = readParts(isTyped(data) ? data.content : data.content || data.transformedContent)
      parts.push(...asArray(data.attachments).flatMap(readAttachment))
      // What the agent puts around a typed prompt is in `transformedContent` alone.
      return isTyped(data) ? { role: 'user', parts } : markBoilerplate({ role: 'user', parts }, INJECTED)
    }
    case 'assistant.message':
      return { role: 'assistant', parts: readAnswer(data), model: asText(data.model) }
    case 'tool.execution_complete': {
      const output = asObject(data.result).content ?? asObject(data.error).message ?? data.error ?? data.result
      if (data.isUserRequested === true) return injected(output)
      return { role: 'tool', parts: [toolResult(data.toolCallId, output, data.success === false)] }
    }
    case 'tool.user_requested':
      return injected(`! ${asText(asObject(data.arguments).command) ?? asText(data.toolName) ?? ''}`)
    case 'system.notification':
      return markBoilerplate(injected(data.content), INJECTED)
    case 'session.error':
      return { role: 'system', parts: readParts(asText(data.message)), transcriptOnly: true, error: true }
    default:
      return undefined
  }
}

function readAnswer({ reasoningText, content, toolRequests }: JsonObject): Part[] {
  const reasoning = asText(reasoningText)
  const calls = asArray(toolRequests)
    .map(asObject)
    .map((request) => toolCall(request.toolCallId, request.name, readArguments(request.arguments)))
  return [...(reasoning ? [{ type: 'reasoning', text: reasoning } as const] : []), ...readParts(content), ...calls]
}

/** Newer versions keep an image's bytes in an event of their own, and leave only its type here. */
function readAttachment(attachment: unknown): Part[] {
  const { data, mimeType } = asObject(attachment)
  const mediaType = asText(mimeType)
  return mediaType ? [media(data, mediaType) ?? { type: 'media', mediaType }] : []
}

function readWorkspace({ name, isManual, cwd }: JsonObject): Reading {
  return { title: readTitle(name, isManual ? 'manual' : 'auto'), movedTo: asText(cwd) }
}

/**
 * The earliest versions kept the messages of OpenAI's Chat API, without ids or times. Each gets the session's start, and
 * an id that is the same in their file and in the event that imports it.
 */
export function earlyRecords({ chatMessages, startTime }: JsonObject): (JsonObject & { id: string })[] {
  return asArray(chatMessages).map((chatMessage, at) => ({ id: `early-${at}`, startTime, chatMessage }))
}

function readEarlyRecord({ id, startTime, chatMessage }: JsonObject): Reading {
  const message = readMessage({ ...asObject(chatMessage), timestamp: startTime })
  if (!message) return {}
  return { id: asText(id), message: markBoilerplate(message, notesIn), humanTurn: message.role === 'user' }
}
