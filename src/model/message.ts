import type { Usage } from './usage.js'

export type Role = 'user' | 'assistant' | 'tool' | 'system'

/** `dropped`: its file was rewritten without it. A file that is gone drops nothing. */
export type MessageState = 'active' | 'compacted' | 'rewound' | 'dropped'

export type Part =
  | { type: 'text' | 'reasoning'; text: string }
  | { type: 'tool_call'; callId: string; name: string; input: unknown }
  | { type: 'tool_result'; callId: string; output: unknown; isError: boolean }
  | { type: 'media'; mediaType?: string; data?: string; url?: string }
  | { type: 'unknown'; value: unknown }

/** What a record says, whatever its format. */
export interface Content {
  /** A record made only of tool results is `tool`. */
  role: Role
  parts: Part[]
  timestamp?: string
  model?: string
  usage?: Usage
  /** What an interrupted run had written. */
  partial?: true
  /** Made up by the journal, to keep a context valid. */
  synthetic?: true
}

export interface Message extends Content {
  id: string
  /** Its text parts, joined by line breaks. */
  text: string
  state: MessageState
  /** The record as it was given. */
  raw: unknown
}

export function textOf(parts: readonly Part[]): string {
  let text: string | undefined
  for (const part of parts) if (part.type === 'text') text = text === undefined ? part.text : `${text}\n${part.text}`
  return text ?? ''
}

export function toMessage(id: string, content: Content, state: MessageState, raw: unknown): Message {
  const message: Message = { id, role: content.role, text: textOf(content.parts), parts: content.parts, state, raw }
  if (content.timestamp) message.timestamp = content.timestamp
  if (content.model) message.model = content.model
  if (content.usage) message.usage = content.usage
  if (content.partial) message.partial = true
  if (content.synthetic) message.synthetic = true
  return message
}
