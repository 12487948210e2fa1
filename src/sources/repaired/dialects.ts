import { NO_RESULT } from '../../formats/writers/pairing.js'
import { digestOf } from '../../model/ids.js'
import { asArray, asObject, defined, isObject, type JsonObject } from '../../model/json.js'
import type { Part } from '../../model/message.js'

export type ToolCall = Extract<Part, { type: 'tool_call' }>

/** What a repair must know to write records of one format. Reading them is the format's own job. */
export interface Dialect {
  /** Whether records are chained by `parentUuid`, and then whether a gap in the chain may be bridged. */
  chain?: 'joined' | 'left'
  /** The keys that lead to a record's content. */
  contentPath(record: JsonObject): string[]
  text(text: string): JsonObject
  /** The call that a block of content answers. */
  answered(block: JsonObject): unknown
  /** The records that follow this one, to say that its calls failed. */
  answer(record: JsonObject, calls: ToolCall[]): JsonObject[]
}

const native: Dialect = {
  contentPath: () => ['content'],
  text: (text) => ({ type: 'text', text }),
  answered: (block) => block.tool_use_id,

  answer({ content }, calls): JsonObject[] {
    const types = asArray(content).map((block) => asObject(block).type)
    if (types.includes('tool_use')) return [anthropicAnswer(calls)]
    if (types.includes('tool-call')) return [aiSdkAnswer(calls)]
    return calls.map(({ callId }) => ({ role: 'tool', tool_call_id: callId, content: NO_RESULT }))
  },
}

const claudeCode: Dialect = {
  ...native,
  chain: 'joined',
  contentPath: ({ message }) => (isObject(message) ? ['message', 'content'] : ['content']),
  answer: (record, calls) =>
    isObject(record.message) ? [childOf(record, 'user', anthropicAnswer(calls))] : native.answer(record, calls),
}

const qwenCode: Dialect = {
  // A bridge could revive turns that were rewound.
  chain: 'left',
  contentPath: () => ['message', 'parts'],
  text: (text) => ({ text }),
  answered: (part) => asObject(part.functionResponse).id,

  answer(record, calls): JsonObject[] {
    const parts = calls.map(({ callId: id, name }) => ({
      functionResponse: { id, name, response: { error: NO_RESULT } },
    }))
    return [childOf(record, 'tool_result', { role: 'user', parts })]
  },
}

const codex: Dialect = {
  contentPath: ({ payload }) => (isObject(payload) ? ['payload', 'content'] : ['content']),
  text: (text) => ({ type: 'input_text', text }),
  answered: () => undefined,

  answer({ timestamp, payload, type }, calls): JsonObject[] {
    const isCustom = (asObject(payload).type ?? type) === 'custom_tool_call'
    return calls.map(({ callId }) => {
      const item = {
        type: isCustom ? 'custom_tool_call_output' : 'function_call_output',
        call_id: callId,
        output: NO_RESULT,
      }
      return isObject(payload) ? { timestamp, type, payload: item } : item
    })
  },
}

export const DIALECTS: ReadonlyMap<string, Dialect> = new Map([
  ['native', native],
  ['claude-code', claudeCode],
  ['qwen-code', qwenCode],
  ['codex', codex],
])

function anthropicAnswer(calls: ToolCall[]): JsonObject {
  const content = calls.map(({ callId }) => ({
    type: 'tool_result',
    tool_use_id: callId,
    content: NO_RESULT,
    is_error: true,
  }))
  return { role: 'user', content }
}

function aiSdkAnswer(calls: ToolCall[]): JsonObject {
  const output = { type: 'error-text', value: NO_RESULT }
  const content = calls.map(({ callId, name }) => ({ type: 'tool-result', toolCallId: callId, toolName: name, output }))
  return { role: 'tool', content }
}

/** Its uuid comes from its parent's, so that repairing again gives the same file. */
function childOf(record: JsonObject, type: string, message: JsonObject): JsonObject {
  const { uuid: parentUuid, isSidechain, agentId, userType, cwd, sessionId, version, gitBranch, timestamp } = record
  const digest = digestOf(`answer ${parentUuid ?? JSON.stringify(message)}`)
  const uuid = digest.replace(/^(.{8})(.{4}).(.{3}).(.{3})/, '$1-$2-4$3-8$4-')
  const envelope = { parentUuid, isSidechain, agentId, userType, cwd, sessionId, version, gitBranch }
  return defined({ ...envelope, type, message, uuid, timestamp })
}
