import { asObject, asText } from '../../model/json.js'
import type { AnthropicThinking } from './anthropic-message.js'
import type { Block } from './blocks.js'

/** Reasoning that Anthropic signed, as its API or the AI SDK stored it. The API refuses any other. */
export function signedReasoningOf({ part, given }: Block): AnthropicThinking | undefined {
  const viaAiSdk = asObject(asObject(given.providerOptions ?? given.providerMetadata).anthropic)
  const data = asText(given.type === 'redacted_thinking' ? given.data : viaAiSdk.redactedData)
  if (data) return { type: 'redacted_thinking', data }
  const signature = asText(given.type === 'thinking' ? given.signature : viaAiSdk.signature)
  // Mending a lone surrogate would break the signature.
  if (!signature || part.type !== 'reasoning' || !part.text.isWellFormed()) return undefined
  return { type: 'thinking', thinking: part.text, signature }
}
