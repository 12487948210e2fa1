import { elementsAround, INJECTED, markBoilerplate } from '../../formats/mark-boilerplate.js'
import { readParts, roleOf } from '../../formats/read-parts.js'
import { readTitle } from '../../formats/read-session.js'
import { readTime } from '../../formats/read-time.js'
import { asCount, asObject, asText, defined, isObject, type JsonObject, tryParseInner } from '../../model/json.js'
import { type Content, NO_USAGE, type Part, type Usage } from '../../model/message.js'
import type { ApiCall, Format, Reading } from '../../model/reading.js'
import { readTaskAnswer, readTaskRequest, withoutWrappers } from './markup.js'
import type { MessageRecord, ShownRecord } from './records.js'

const notesIn = elementsAround('environment_details|explicit_instructions|(?:file|folder|url)_content|hook_context')

/** Takes a message as Cline writes it, and the records of its stores. */
export const clineReader: Format = {
  name: 'cline',
  version: 2,
  recognises: () => false,
  read(record): Reading {
    if ('role' in record) return readMessage({ message: record })
    if ('message' in record) return readMessage(record as MessageRecord)
    return 'shown' in record ? readShown(record as ShownRecord) : readSession(asObject(record.session))
  },
}

function readMessage({ message: given, time, isCounted, inTask }: MessageRecord): Reading {
  const record = asObject(given)
  const { role, content } = record
  if (role !== 'user' && role !== 'assistant') return {}
  const blocks = Array.isArray(content) ? content.flatMap(readBlock) : readParts(content)
  const { parts, isPrompt } =
    role === 'assistant'
      ? { parts: inTask ? readTaskAnswer(blocks) : blocks, isPrompt: false }
      : (inTask ? readTaskRequest : readRequest)(blocks)
  const metadata = asObject(record.metadata)
  const isInjected = Boolean(metadata.kind || metadata.displayRole) || metadata.userRunSpan === 0
  const [id, timestamp, model] = [asText(record.id), readTime(record.ts ?? time), modelOf(record)]
  const usage = role === 'assistant' ? usageOf(record.metrics) : undefined
  const transcriptOnly = metadata.displayOnly === true || undefined
  // The file that counts a call may be synced after its message, whose own usage is then replaced by none.
  const call: ApiCall | undefined =
    usage && (isCounted ? { model, usage: NO_USAGE } : { model, usage, sharedKey: id && `${id} ${timestamp}` })
  // If a task later loses its file of usage, the journal still has those calls, so a known message must not count again.
  if (call && inTask && !isCounted) call.provisional = true
  const message = defined<Content>({ role: roleOf(role, parts), parts, timestamp, model, usage, transcriptOnly })
  const isNote = (isInjected || !isPrompt) && !transcriptOnly && !/summary/.test(asText(metadata.kind) ?? '')
  return {
    id,
    timestamp,
    message: markBoilerplate(message, isNote ? INJECTED : notesIn),
    humanTurn: isPrompt && !isInjected,
    copied: isCounted && !inTask,
    call,
    // A task's message cannot be read again without its notes.
    record: inTask ? undefined : record,
  }
}

function readBlock(block: unknown): Part[] {
  const { type, path, content } = asObject(block)
  const isFile = type === 'file' && typeof path === 'string' && typeof content === 'string'
  return readParts([isFile ? `<file_content path="${path}">\n${content}\n</file_content>` : block])
}

function readRequest(blocks: Part[]): { parts: Part[]; isPrompt: boolean } {
  const parts = blocks.map((part) => (part.type === 'text' ? { ...part, text: withoutWrappers(part.text) } : part))
  return { parts, isPrompt: parts.some(({ type }) => type !== 'tool_result') }
}

function modelOf({ modelInfo }: JsonObject): string | undefined {
  return asText(asObject(modelInfo).id) ?? asText(asObject(modelInfo).modelId)
}

function usageOf(metrics: unknown): Usage | undefined {
  if (!isObject(metrics)) return undefined
  // A task does not tell what was read from the cache from what was written to it.
  const { prompt, completion, cached } = asObject(metrics.tokens)
  if (metrics.tokens) return tokens(prompt, completion, cached, 0)
  const { inputTokens, outputTokens, cacheReadTokens: read, cacheWriteTokens: written } = metrics
  return tokens(asCount(inputTokens) - asCount(read) - asCount(written), outputTokens, read, written)
}

function tokens(...counts: [input: unknown, output: unknown, read: unknown, written: unknown]): Usage {
  const [inputTokens = 0, outputTokens = 0, cacheReadTokens = 0, cacheWriteTokens = 0] = counts.map(asCount)
  return { inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens }
}

export const DELETED_CALLS = 'deleted_api_reqs'
const CALLS: readonly unknown[] = ['api_req_started', 'api_req_finished', 'subagent_usage', DELETED_CALLS]

export const reportsCall = (shown: unknown): boolean => CALLS.includes(asObject(shown).say)

function readShown({ shown, since }: ShownRecord): Reading {
  const entry = asObject(shown)
  const timestamp = readTime(entry.ts)
  const { tokensIn, tokensOut, cacheReads, cacheWrites } = asObject(tryParseInner(asText(entry.text) ?? ''))
  const usage = tokens(tokensIn, tokensOut, cacheReads, cacheWrites)
  if (!reportsCall(entry) || !Object.values(usage).some(Boolean)) return {}
  const key = timestamp && `${entry.say} ${timestamp}`
  const summed = entry.say === DELETED_CALLS || entry.say === 'subagent_usage'
  return { timestamp, call: { key, model: modelOf(entry), usage, summed, sumsSince: readTime(since) } }
}

function readSession({ title, cwd, started_at }: JsonObject): Reading {
  return { title: readTitle(title, 'auto'), cwd: asText(cwd), timestamp: readTime(started_at) }
}
