import { INJECTED, markBoilerplate } from '../../formats/mark-boilerplate.js'
import { media } from '../../formats/read-parts.js'
import { readTime } from '../../formats/read-time.js'
import { asArray, asCount, asObject, asText, defined, isObject, type JsonObject } from '../../model/json.js'
import { addUsage, type Content, NO_USAGE, type Part, type Usage } from '../../model/message.js'
import type { ApiCall, Format, Reading } from '../../model/reading.js'

/** A message with its parts, as `opencode export` prints it. The other fields say what only its session shows. */
export type MessageRecord = {
  info: JsonObject
  parts: JsonObject[]
  /** A fork copied it. */
  isCopy?: true
  /** Its tool part is a command that the person ran. */
  isCommand?: true
  /** An undo takes back the part with this id, and those after it. */
  undoneFrom?: string
}

const PLACEHOLDER_TITLE = /^(New|Child) session - \d{4}-\d\d-\d\dT[\d:.]+Z$/
const BOOKKEEPING = new Set<unknown>(['step-start', 'step-finish', 'patch', 'snapshot', 'agent', 'retry'])
/** The content of these comes as a text part of its own. */
const INLINED = new Set<unknown>(['text/plain', 'application/x-directory'])

/** Messages and sessions, from the database or from the older files. Both are read as documents. */
export const opencodeReader: Format = {
  name: 'opencode',
  version: 2,
  recognises: () => false,
  read: (record) => (isObject(record.info) ? readMessage(record, record.info) : readSession(record)),
}

function readSession(session: JsonObject): Reading {
  const text = asText(session.title)
  return {
    title: text && !PLACEHOLDER_TITLE.test(text) ? { text, source: 'auto' } : undefined,
    movedTo: asText(session.directory),
    timestamp: readTime(session.time_created ?? asObject(session.time).created),
  }
}

function readMessage(record: JsonObject, info: JsonObject): Reading {
  const { role } = info
  if (role !== 'user' && role !== 'assistant') return {}
  const all = asArray(record.parts).map(asObject)
  const end = all.findIndex(({ id }) => id !== undefined && id === record.undoneFrom)
  const standing = end < 0 ? all : all.slice(0, end)
  const timestamp = readTime(asObject(info.time).created)
  const copied = record.isCopy === true || undefined
  const calls = role === 'assistant' && !copied ? callsOf(info, all) : []
  const paid = { timestamp, copied, call: calls[0], otherCalls: calls.length > 1 ? calls.slice(1) : undefined }

  const content = record.isCommand
    ? asCommand(standing)
    : role === 'user'
      ? asPrompt(standing)
      : asAnswer(info, standing)
  if (content.parts.length === 0) return paid
  const usage = calls.length > 0 ? calls.reduce((sum, call) => addUsage(sum, call.usage), NO_USAGE) : undefined
  const typed = role === 'user' ? standing.filter(isTyped) : []
  return {
    id: asText(info.id),
    message: defined({ timestamp, usage, ...content }),
    humanTurn: typed.length > 0,
    promptTitle: { text: typed.map(({ text, description }) => asText(text ?? description)?.trim()).find(Boolean) },
    ...paid,
  }
}

function isTyped({ type, synthetic, ignored }: JsonObject): boolean {
  return (type === 'text' || type === 'file' || type === 'subtask') && !synthetic && !ignored
}

/** Text that is `ignored` is a notice for the person, which the model never sees. */
function asPrompt(parts: JsonObject[]): Content {
  const sent = parts
    .filter(({ ignored }) => !ignored)
    .flatMap((given) => [readPart(given)].flat().map((part) => ({ part, isOwn: isTyped(given) })))
  if (sent.length === 0) return { role: 'user', parts: parts.flatMap(readPart), transcriptOnly: true }
  const prompt: Content = { role: 'user', parts: sent.map(({ part }) => part) }
  return markBoilerplate(prompt, (text, nth) => (sent[nth]?.isOwn ? [] : INJECTED(text, nth)))
}

/** A failed answer is never sent again, unless it was only interrupted, and had got beyond its reasoning. */
function asAnswer(info: JsonObject, given: JsonObject[]): Content {
  const answer: Content = { role: 'assistant', parts: given.flatMap(readPart), model: asText(info.modelID) }
  if (!isObject(info.error)) return answer
  const { name, data } = info.error
  if (name === 'MessageAbortedError' && answer.parts.some(({ type }) => type !== 'reasoning')) return answer
  const text = asText(asObject(data).message) ?? asText(name)
  const parts: Part[] = text ? [...answer.parts, { type: 'text', text }] : answer.parts
  return { ...answer, parts, transcriptOnly: true, error: name !== 'MessageAbortedError' || undefined }
}

function asCommand(parts: JsonObject[]): Content {
  const texts = parts.flatMap(({ state }) => {
    const { input, output } = asObject(state)
    const command = asText(asObject(input).command)
    return command ? `$ ${command}\n${asText(output) ?? ''}`.trimEnd() : []
  })
  return { role: 'user', parts: texts.map((text) => ({ type: 'text', text })) }
}

function readPart(part: JsonObject): Part | Part[] {
  const { type } = part
  const asWords = (text: unknown): Part[] =>
    asText(text) ? [{ type: type === 'reasoning' ? type : 'text', text: text as string }] : []
  if (type === 'text' || type === 'reasoning') return asWords(part.text)
  if (type === 'subtask') return asWords(part.prompt)
  if (type === 'compaction') return asWords('Summarise the conversation so far.')
  if (type === 'file') return INLINED.has(part.mime) ? [] : (media(part.url, part.mime) ?? [])
  if (type === 'tool') return readTool(part, asObject(part.state))
  return BOOKKEEPING.has(type) ? [] : { type: 'unknown', value: part }
}

/** One part is the call and, once that has ended, its result. */
function readTool({ callID, id, tool }: JsonObject, state: JsonObject): Part[] {
  const callId = asText(callID) ?? asText(id) ?? ''
  const call: Part = { type: 'tool_call', callId, name: asText(tool) ?? 'unknown', input: state.input ?? {} }
  if (state.status === 'error') return [call, { type: 'tool_result', callId, output: state.error ?? '', isError: true }]
  if (state.status !== 'completed') return [call]
  const files = asArray(state.attachments)
    .map(asObject)
    .map(({ url, mime }) => ({ type: 'media', url, mediaType: mime }))
  const text = state.output ?? ''
  const output = files.length > 0 ? [{ type: 'text', text }, ...files] : text
  return [call, { type: 'tool_result', callId, output, isError: false }]
}

/** Each step reports its call. The message repeats the last, and so counts only where no step has ended. */
function callsOf(info: JsonObject, parts: JsonObject[]): ApiCall[] {
  const steps = parts.filter(({ type }) => type === 'step-finish')
  const id = asText(info.id)
  return (steps.length > 0 ? steps : [info]).flatMap(({ tokens }, nth) => {
    const usage = usageOf(asObject(tokens))
    const key = id === undefined ? undefined : `${id} ${nth}`
    return Object.values(usage).some(Boolean) && (key || nth === 0) ? { key, model: asText(info.modelID), usage } : []
  })
}

/** Older versions count reasoning within the output. Only the total shows that it is counted apart. */
function usageOf({ input, output, reasoning, cache, total }: JsonObject): Usage {
  const usage = {
    inputTokens: asCount(input),
    outputTokens: asCount(output),
    cacheReadTokens: asCount(asObject(cache).read),
    cacheWriteTokens: asCount(asObject(cache).write),
  }
  if (total === Object.values(usage).reduce((sum, count) => sum + count, asCount(reasoning)))
    usage.outputTokens += asCount(reasoning)
  return usage
}
