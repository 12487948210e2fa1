import type { APIS } from '../../model/apis.js'
import { writeAiSdk } from './ai-sdk.js'
import type { AiSdkMessage } from './ai-sdk-message.js'
import { writeAnthropic } from './anthropic.js'
import type { AnthropicMessage } from './anthropic-message.js'
import { type GeminiContent, writeGemini } from './gemini.js'
import { type OpenAiMessage, writeOpenAi } from './openai.js'
import { type OpenAiResponsesItem, writeOpenAiResponses } from './openai-responses.js'
import type { Turn } from './turns.js'

export interface ApiMessages {
  anthropic: AnthropicMessage
  openai: OpenAiMessage
  'openai-responses': OpenAiResponsesItem
  gemini: GeminiContent
  'ai-sdk': AiSdkMessage
}

/**
 * A form in which `context` and `resume` give messages, typed for that API's own SDK.
 *
 * Results move to directly after their calls, blank text goes, and lone surrogates become U+FFFD. A call id that is
 * repeated, or that the API refuses, is replaced, the same way each time. Tool input that is not an object becomes `{
 * input }`. Media that the API does not take becomes a line of text. Messages that are already in the API's format keep
 * their tool input's key order, `cache_control` and `providerOptions`, and lose the fields that it does not know, such
 * as `id` and `timestamp`.
 *
 * | form | system messages | reasoning stays | images from tools | neighbours of one role |
 * |---|---|---|---|---|
 * | {@link AnthropicMessage} | become user text | if Anthropic signed it | stay | are joined |
 * | {@link OpenAiMessage} | stay | if it came as `reasoning_content` or `reasoning_details` | follow the results in a user message | stay apart |
 * | {@link OpenAiResponsesItem} | stay | its own, with the item that followed | stay | stay apart |
 * | {@link GeminiContent} | become user text | its own thoughts and signatures | follow the responses | are joined |
 * | {@link AiSdkMessage} | stay | with its signature | stay | stay apart |
 */
export type Api = (typeof APIS)[number]

export const WRITERS: { [A in Api]: (turns: readonly Turn[]) => ApiMessages[A][] } = {
  anthropic: writeAnthropic,
  openai: writeOpenAi,
  'openai-responses': writeOpenAiResponses,
  gemini: writeGemini,
  'ai-sdk': writeAiSdk,
}
