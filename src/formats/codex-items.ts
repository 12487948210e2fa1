import { asArray, asObject, asText, type JsonObject } from '../model/json.js'
import { type Content, type Part, textOf } from '../model/message.js'
import { readMessage } from './native.js'
import { readArguments, toolCall, toolResult } from './read-parts.js'

/** How the notes begin that Codex writes in the user's name. */
const NOTE =
  /^\s*(# AGENTS\.md instructions|<(environment_context|user_instructions|user_shell_command|turn_aborted|skill|subagent_notification)>)/

/** One item of OpenAI's Responses API, unless it has nothing to show. */
export function readItem(item: JsonObject): Content | undefined {
  switch (item.type ?? 'message') {
    case 'message':
      return readMessage({ role: item.role, content: item.content })
    case 'reasoning':
      return readReasoning(item)
    case 'function_call':
      return calling(item, item.name, readArguments(item.arguments))
    case 'custom_tool_call':
      return calling(item, item.name, item.input)
    case 'local_shell_call':
      return calling(item, 'local_shell', item.action)
    case 'function_call_output':
    case 'custom_tool_call_output':
      return { role: 'tool', parts: [toolResult(item.call_id, item.output, asObject(item.output).success === false)] }
    default:
      return undefined
  }
}

/** What the model sees after a compaction. Older rollouts have only the summary. */
export function readReplacement({ replacement_history: history, message }: JsonObject): Content[] {
  const items = Array.isArray(history) ? history : asText(message) ? [{ role: 'user', content: message }] : []
  return items.flatMap((item) => readItem(asObject(item)) ?? [])
}

export function isHumanTurn({ role, parts }: Content): boolean {
  return role === 'user' && !NOTE.test(textOf(parts))
}

function calling(item: JsonObject, name: unknown, input: unknown): Content {
  return { role: 'assistant', parts: [toolCall(item.call_id ?? item.id, name, input)] }
}

function readReasoning({ summary, content }: JsonObject): Content | undefined {
  const texts = [...asArray(summary), ...asArray(content)].flatMap((part) => asText(asObject(part).text) ?? [])
  const parts = texts.map((text): Part => ({ type: 'reasoning', text }))
  return parts.length > 0 ? { role: 'assistant', parts } : undefined
}
