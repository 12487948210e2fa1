import type { ImageType } from '../media.js'

interface Cacheable {
  cache_control?: { type: 'ephemeral'; ttl?: '5m' | '1h' } | null
}

type Link = { type: 'url'; url: string }

export type AnthropicContent = Cacheable &
  (
    | { type: 'text'; text: string }
    | { type: 'image'; source: Link | { type: 'base64'; media_type: ImageType; data: string } }
    | { type: 'document'; source: Link | { type: 'base64'; media_type: 'application/pdf'; data: string } }
  )

export type AnthropicThinking =
  { type: 'thinking'; thinking: string; signature: string } | { type: 'redacted_thinking'; data: string }

export interface AnthropicToolUse extends Cacheable {
  type: 'tool_use'
  id: string
  name: string
  input: unknown
}

export interface AnthropicToolResult extends Cacheable {
  type: 'tool_result'
  tool_use_id: string
  content?: string | AnthropicContent[]
  is_error?: boolean
}

/** Blocks that only Anthropic has, such as those of its server tools, also pass through as they were stored. */
export type AnthropicBlock = AnthropicContent | AnthropicThinking | AnthropicToolUse | AnthropicToolResult

/** An item of `messages` in Anthropic's Messages API. */
export type AnthropicMessage =
  { role: 'user'; content: string | AnthropicBlock[] } | { role: 'assistant'; content: string | AnthropicBlock[] }
