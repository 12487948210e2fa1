import { asArray, asObject, asText, isObject, type JsonObject } from '../model/json.js'
import type { Content } from '../model/message.js'
import type { Format, Reading } from '../model/reading.js'
import { readMessage } from './native.js'

/** What the LangGraph checkpointer stores. Its other records, such as checkpoints and writes, only link to messages. */
export const langGraph: Format = {
  name: 'langgraph',
  recognises: (record) => record.type === 'message' && 'gist' in record && isObject(record.message),
  read(record): Reading {
    const message = record.type === 'message' ? readStateMessage(asObject(record.message)) : undefined
    if (!message) return {}
    const id = asText(record.id)
    // A message that comes back with its branch was not paid for again, so its id names the call.
    const call = message.usage && { key: id, model: message.model, usage: message.usage }
    return { id, message, call, humanTurn: message.role === 'user' }
  },
}

/** One of LangChain's messages as it is serialised, or a plain `{ role, content }`. */
function readStateMessage(json: JsonObject): Content | undefined {
  const isSerialised = json.lc === 1 && isObject(json.kwargs)
  const fields = isSerialised ? asObject(json.kwargs) : json
  const className = isSerialised ? asText(asArray(json.id).at(-1)) : undefined
  const kind = /^(Human|AI|Tool|Function|System)Message/.exec(className ?? '')?.[1] ?? fields.role ?? fields.type
  const response = asObject(fields.response_metadata)
  // Some providers have each tool call among the content too.
  const callIds = new Set(asArray(fields.tool_calls).map((call) => asObject(call).id))
  const isCall = ({ type, id }: JsonObject): boolean => (type === 'tool_use' || type === 'tool_call') && callIds.has(id)
  return readMessage({
    role: asText(kind)?.toLowerCase() === 'ai' ? 'assistant' : kind,
    content: Array.isArray(fields.content)
      ? fields.content.filter((block) => !isCall(asObject(block)))
      : fields.content,
    reasoning_content: asObject(fields.additional_kwargs).reasoning_content,
    tool_calls: fields.tool_calls,
    tool_call_id: fields.tool_call_id,
    is_error: fields.status === 'error',
    model: response.model_name ?? response.model,
    usage: fields.usage_metadata,
  })
}
