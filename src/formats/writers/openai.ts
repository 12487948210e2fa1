import { asObject, asText, isObject } from '../../model/json.js'
import { wellFormed } from '../map-strings.js'
import { readOutput } from '../read-output.js'
import { bodyOf, type Call, pick } from './blocks.js'
import { CallIds, toolInputOf, toolNameOf } from './calls.js'
import { mediaContent, textContent, userContent } from './openai-content.js'
import type { OpenAiMessage, OpenAiText, OpenAiToolCall } from './openai-message.js'
import type { Answer } from './pairing.js'
import { plainTextOf, type Turn } from './turns.js'

export function writeOpenAi(turns: readonly Turn[]): OpenAiMessage[] {
  const ids = new CallIds(/^.{1,40}$/s)
  return wellFormed(turns.flatMap((turn) => [...spoken(turn, ids), ...results(turn.answers, ids)]))
}

function spoken(turn: Turn, ids: CallIds): OpenAiMessage[] {
  const body = bodyOf(turn.message)
  const name = asText(body.name)
  const named = name && /^[\w-]{1,64}$/.test(name) ? { name } : {}
  if (turn.role === 'user') {
    const content = turn.blocks.flatMap(userContent)
    return content.length === 0 ? [] : [{ role: 'user', content: plainTextOf(turn) ?? content, ...named }]
  }
  const texts = turn.blocks.flatMap(({ part }) => textContent(part))
  // A list stays a list only where it was OpenAI's own, since many compatible servers take nothing but a string.
  const isOwnList = body === turn.message.raw && Array.isArray(body.content) && body.content.length === texts.length
  const content = isOwnList ? texts : join(texts)
  const calls = turn.blocks.filter((block): block is Call => block.part.type === 'tool_call')
  if (calls.length > 0) {
    const tool_calls = calls.map((call) => toolCall(call, ids))
    return [{ role: 'assistant', content: texts.length > 0 ? content : null, tool_calls, ...named }]
  }
  return texts.length === 0 ? [] : [{ role: body.role === 'developer' ? 'developer' : turn.role, content, ...named }]
}

function toolCall(call: Call, ids: CallIds): OpenAiToolCall {
  const { given, part } = call
  const id = ids.of(call)
  const name = toolNameOf(call, 64)
  const { input } = asObject(given.custom)
  if (typeof input === 'string') return { id, type: 'custom', custom: { name, input } }
  // The model's own spacing is part of the cached prompt.
  const asWritten = isObject(part.input) ? asText(asObject(given.function).arguments) : undefined
  const text = asWritten?.trimStart().startsWith('{') ? asWritten : JSON.stringify(wellFormed(toolInputOf(call)))
  // Gemini keeps its thought signatures in `extra_content`.
  return { id, type: 'function', function: { name, arguments: text }, ...pick(given, 'extra_content') }
}

/** A tool message holds only text, so the media of a turn's results follow them in a user message. */
function results(answers: Answer[], ids: CallIds): OpenAiMessage[] {
  const outputs = answers.map(({ call, result }) => ({ call, result, parts: readOutput(result.part.output) }))
  const messages = outputs.map(({ call, result: { given }, parts }): OpenAiMessage => {
    const texts = parts.flatMap(textContent)
    const isOwnList = given.role === 'tool' && Array.isArray(given.content) && texts.length > 0
    return { role: 'tool', tool_call_id: ids.of(call), content: isOwnList ? texts : join(texts) }
  })
  const media = outputs
    .flatMap(({ parts }) => parts)
    .flatMap((part) => (part.type === 'media' && mediaContent(part)) || [])
  return media.length > 0 ? [...messages, { role: 'user', content: media }] : messages
}

function join(texts: OpenAiText[]): string {
  return texts.map(({ text }) => text).join('\n')
}
