import { allOf, elementsAround, INJECTED, markBoilerplate, type Span } from '../../formats/mark-boilerplate.js'
import { readTitle, readUnknownVersion } from '../../formats/read-session.js'
import { readTime } from '../../formats/read-time.js'
import { asArray, asCount, asObject, asText, isObject, type JsonObject } from '../../model/json.js'
import { textOf } from '../../model/message.js'
import { derivedKey } from '../../model/message-key.js'
import type { Format, ReaderState, Reading } from '../../model/reading.js'
import { modelContent, partsOf, userContent, wordsOf } from './messages.js'

// A chat is a log of changes to one list of messages. To compact it, Gemini CLI writes a summary, then the turns that
// it keeps under new ids, and then takes the old ids off the list. The transcript has each turn as it first came, and
// the copies are only for the context.

interface State extends ReaderState {
  /** The calls whose results came with the last answer. A user message repeats those. */
  answered?: string[]
  /** Copies come until the list is next changed. */
  isCopying?: boolean
  /** How many of the next messages are those of a whole list. */
  listed?: number
  hasBegun?: boolean
  hasWarned?: boolean
}

const NOTICES: readonly unknown[] = ['info', 'warning', 'error']
const ACKNOWLEDGEMENT = 'Got it. Thanks for the additional context!'
/** It is the same in every session. Under another id, that message is a copy. */
const SESSION_CONTEXT_ID = 'd04923d38bb0f6017037e74183378ef4'
const WORKSPACE = /^- \*\*Workspace Directories:\*\*\r?\n +- (.+)|^I'm currently working in the directory: (.+)/m
const SUMMARY = /^<scratchpad>|<\/state_snapshot>/
const NO_PROMPT =
  /^(?:[/?]|<hook_context>|I ran the following shell command:|System: Please continue|Here is (?:the|a summary of changes in the) user's editor context)/

const NOTE = /^(?:System: Please continue|Here is (?:the|a summary of changes in the) user's editor context)/
const ATTACHED = /^\s*--- Content from referenced files ---/

const notesIn = elementsAround('hook_context')
const boilerplateIn = (text: string): Span[] => (NOTE.test(text) ? INJECTED(text, 0) : notesIn(text))

export const isHeader = ({ sessionId, projectHash }: JsonObject): boolean =>
  typeof sessionId === 'string' && typeof projectHash === 'string'

export const isNotice = ({ type }: JsonObject): boolean => NOTICES.includes(type)

/** Like the system prompt, it is made anew at each start. */
export const isSessionContext = ({ content }: JsonObject): boolean => wordsOf(content).startsWith('<session_context>')

export const geminiCliReader: Format = {
  name: 'gemini-cli',
  version: 2,
  recognises: (record) => isHeader(record) || (record.type === 'gemini' && typeof record.id === 'string'),

  read(record, state: State): Reading {
    const isFirst = !state.hasBegun
    state.hasBegun = true
    const { id, $set, $patch, $rewindTo } = record
    if (typeof $rewindTo === 'string') return listChanged(state, { rewindFrom: $rewindTo })
    if (isObject($patch)) return listChanged(state, readPatch($patch))
    if (typeof id === 'string') return readMessage(id, record, state)
    if (isObject($set)) return Array.isArray($set.messages) ? readList($set, state) : readHeader($set)
    if (isHeader(record)) return { holds: messagesOf(record), ...readHeader(record) }
    const operation = Object.keys(record).find((name) => name.startsWith('$'))
    if (state.hasWarned || !(operation || isFirst)) return {}
    state.hasWarned = true
    return { unknownVersion: operation ?? 'another header' }
  },
}

const textsOf = (values: unknown): string[] => asArray(values).flatMap((value) => asText(value) ?? [])

const messagesOf = ({ messages }: JsonObject): JsonObject[] =>
  asArray(messages).filter((message): message is JsonObject => typeof asObject(message).id === 'string')

function listChanged(state: State, reading: Reading): Reading {
  state.isCopying = undefined
  return reading
}

/** No release so far writes a `version`. */
function readHeader({ summary, directories, kind, version }: JsonObject): Reading {
  return {
    title: readTitle(summary, 'auto'),
    cwd: kind === 'subagent' ? textsOf(directories)[0] : undefined,
    unknownVersion: readUnknownVersion(version, []),
  }
}

/** Its `updates` only reshape or shorten what the model is sent. An order names all that stay. */
function readPatch({ orderIds, removeIds }: JsonObject): Reading {
  if (Array.isArray(orderIds)) return { keeps: textsOf(orderIds) }
  return Array.isArray(removeIds) ? { removes: textsOf(removeIds) } : {}
}

function readList(fields: JsonObject, state: State): Reading {
  const holds = messagesOf(fields)
  state.listed = holds.length || undefined
  // Each start writes such a list, also a start that goes on to resume this very file.
  const keeps = holds.length === 1 && holds.every(isSessionContext) ? undefined : holds.map(({ id }) => id as string)
  return listChanged(state, { holds, keeps, ...readHeader(fields) })
}

function readMessage(id: string, record: JsonObject, state: State): Reading {
  const isListed = asCount(state.listed) > 0
  state.listed = asCount(state.listed) > 1 ? asCount(state.listed) - 1 : undefined
  const reading =
    record.type === 'gemini'
      ? readAnswer(id, record, state, isListed)
      : record.type === 'user'
        ? readUser(id, record, state, isListed)
        : readNotice(id, record)
  if (isListed) state.isCopying = undefined
  const timestamp = readTime(record.timestamp)
  if (reading.message) reading.message.timestamp = timestamp
  return { id, timestamp, anchor: !reading.message, repeats: isListed, ...reading }
}

function readAnswer(id: string, record: JsonObject, state: State, isListed: boolean): Reading {
  const message = modelContent(record)
  const { parts, model, usage } = message
  const calls = parts.filter(({ type }) => type === 'tool_call').length
  const isMadeUp = !model && !usage && Array.isArray(record.content) && !record.toolCalls
  state.answered = parts.flatMap((part) => (part.type === 'tool_result' ? part.callId : []))
  state.isCopying = (isMadeUp && (state.isCopying || calls > 0 || textOf(parts) === ACKNOWLEDGEMENT)) || undefined
  if (isMadeUp) return { message, contextOnly: isListed || state.isCopying }
  // Only a list tells of a call that never came to an end.
  const repeats = isListed && calls === asArray(record.toolCalls).length
  return {
    message,
    repeats,
    call: usage && { model, usage, sharedKey: `gemini-cli ${id} ${asText(record.timestamp)}` },
  }
}

function readUser(id: string, record: JsonObject, state: State, isListed: boolean): Reading {
  const text = wordsOf(record.content)
  if (isSessionContext(record)) {
    if (id !== SESSION_CONTEXT_ID && state.answered) state.isCopying = true
    const [, first, only] = WORKSPACE.exec(text) ?? []
    return { cwd: first ?? only }
  }
  // A resume adds these for the results that came with their calls.
  const message = id.endsWith('_response') ? undefined : userContent(record, asArray(state.answered))
  if (!message) return {}
  const attachedFrom = message.parts.findIndex((part) => part.type === 'text' && ATTACHED.test(part.text))
  markBoilerplate(message, (words, part) =>
    attachedFrom >= 0 && part >= attachedFrom ? allOf(words, 'attached files') : boilerplateIn(words),
  )
  const isSummary = SUMMARY.test(text)
  if (state.isCopying || (isListed && !isSummary)) return { message, contextOnly: true }
  const hasResults = partsOf(record.content).some(({ type }) => type === 'tool_result')
  const typed = wordsOf(record.displayContent)
  return {
    message,
    humanTurn: !hasResults && !isSummary && !NO_PROMPT.test(text),
    promptTitle: typed ? { text: typed } : undefined,
  }
}

/** The model never sees one, so it leaves the list at the next resume. Under a derived key, that does not hide it. */
function readNotice(id: string, record: JsonObject): Reading {
  const parts = partsOf(record.content)
  if (!isNotice(record) || parts.length === 0) return {}
  const error = record.type === 'error' || undefined
  return { key: derivedKey(id), message: { role: 'system', parts, transcriptOnly: true, error } }
}
