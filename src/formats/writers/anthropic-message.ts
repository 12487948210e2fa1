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

/**
 * An item of `messages` in Anthropic's Messages API.
 *
 * - A short user message is added before a first assistant message, and after a partial one. It stays once the answer
 *   has come.
 * - Blocks that only Anthropic has go back as they came. So does a server tool's call that has no result yet, which is
 *   how a `pause_turn` goes on. Tool calls before a `fallback` block are left out, since their model declined.
 * - A system message stays one if it has `tool_addition`, `tool_removal`, `clear_at` or `output_config`.
 * - Only the last four cache marks stay.
 *
 * Newer models bind a thinking block to all that came before it, and refuse it if that has changed. So this form and
 * the AI SDK's leave out the thinking of the turns that a compaction kept, and of finished turns after a budget's cut.
 * {@link ChatStore.answer} does the same after a compaction.
 *
 * Other changes are not noticed: a new `system` or `tools`, a message revised in place, a result that comes after the
 * model was sent a made-up one, or a budget raised until nothing is cut. Edit with `rewind`, or set the API's
 * `prefix_mismatch_behavior` to `drop_block`.
 */
export type AnthropicMessage =
  { role: 'user'; content: string | AnthropicBlock[] } | { role: 'assistant'; content: string | AnthropicBlock[] }
