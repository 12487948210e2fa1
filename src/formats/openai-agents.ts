import { asArray, asObject, asText, defined, isObject, type JsonObject } from '../model/json.js'
import type { Content, Part } from '../model/message.js'
import type { Format, Reading } from '../model/reading.js'
import { readMessage } from './native.js'
import { media, readArguments, readParts, toolCall, toolResult } from './read-parts.js'

/** The history items of the OpenAI Agents SDK. Their ids may repeat, so an item is known by its place alone. */
export const openAiAgents: Format = {
  name: 'openai-agents',
  recognises: ({ type, callId }) =>
    (type === 'function_call' || type === 'function_call_result') && typeof callId === 'string',
  read(record): Reading {
    if (record.type === undefined && record.role === undefined) return {}
    // Even an unknown item is a message, since it has a place in the history and can be popped.
    const message = readItem(record) ?? { role: 'assistant', parts: [{ type: 'unknown', value: record }] }
    return { message, humanTurn: message.role === 'user' }
  },
}

function readItem(item: JsonObject): Content | undefined {
  switch (item.type ?? 'message') {
    case 'message':
      return readSpoken(item)
    case 'reasoning':
      return readReasoning(item)
    case 'function_call':
      return calling(item, item.name, readArguments(item.arguments))
    case 'computer_call':
      return calling(item, 'computer', item.action ?? { actions: item.actions })
    case 'shell_call':
      return calling(item, 'shell', item.action)
    case 'apply_patch_call':
      return calling(item, 'apply_patch', item.operation)
    case 'program':
      return calling(item, 'program', { code: item.code })
    case 'function_call_result':
    case 'computer_call_result':
    case 'shell_call_output':
    case 'apply_patch_call_output':
    case 'program_output':
      return { role: 'tool', parts: [resultOf(item.callId, item)] }
    case 'hosted_tool_call':
      return readHostedCall(item)
    default:
      return undefined
  }
}

function readSpoken({ role, content }: JsonObject): Content | undefined {
  const message = readMessage({ role, content })
  return message && { ...message, parts: message.parts.map(readAttachment) }
}

/** Files and audio have shapes of the SDK's own. */
function readAttachment(part: Part): Part {
  if (part.type !== 'unknown') return part
  const { type, file, audio, format } = asObject(part.value)
  if (type === 'input_file') return media(asObject(file).url ?? file) ?? part
  return (type === 'audio' && media(audio, `audio/${asText(format) ?? 'wav'}`)) || part
}

function readReasoning({ content, rawContent }: JsonObject): Content {
  const texts = [...asArray(content), ...asArray(rawContent)].flatMap((part) => asText(asObject(part).text) ?? [])
  return { role: 'assistant', parts: texts.map((text) => ({ type: 'reasoning', text })) }
}

function calling({ callId }: JsonObject, name: unknown, input: unknown): Content {
  return { role: 'assistant', parts: [toolCall(callId, name, input)] }
}

/** The provider ran the tool, so one item holds both the call and its result. */
function readHostedCall(item: JsonObject): Content {
  const call = toolCall(item.id, item.name, readArguments(item.arguments))
  return { role: 'assistant', parts: [call, resultOf(item.id, item)] }
}

function resultOf(callId: unknown, { output, status }: JsonObject): Part {
  return toolResult(callId, plainOutput(output), status === 'failed' || status === 'incomplete')
}

/** The SDK wraps a lone text or image in an object, which other APIs would be shown as JSON. */
function plainOutput(output: unknown): unknown {
  if (!isObject(output)) return output
  if (output.type === 'text') return output.text
  if (output.type !== 'image' && output.type !== 'computer_screenshot') return output
  const { data, url, mediaType } = asObject(output.image)
  const image = { type: 'image', image: data ?? url ?? output.image ?? output.data, mediaType }
  return readParts(image)[0]?.type === 'media' ? [defined(image)] : output
}
