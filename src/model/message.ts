/** Tokens of API calls. `inputTokens` leaves cached tokens out. Rewound turns count; a fork's copies do not. */
export interface Usage {
  inputTokens: number
  outputTokens: number
  cacheReadTokens: number
  cacheWriteTokens: number
}

export const NO_USAGE: Readonly<Usage> = { inputTokens: 0, outputTokens: 0, cacheReadTokens: 0, cacheWriteTokens: 0 }

export const TOKEN_KINDS = Object.keys(NO_USAGE) as (keyof Usage)[]

export function isSameUsage(one: Usage, other: Usage): boolean {
  return TOKEN_KINDS.every((kind) => one[kind] === other[kind])
}

/** The tokens of each kind that `usage` has more of. */
export function usageBeyond(usage: Usage, counted: Usage): Usage {
  const beyond = { ...NO_USAGE }
  for (const kind of TOKEN_KINDS) beyond[kind] = Math.max(usage[kind] - counted[kind], 0)
  return beyond
}

/** Adds `more` to `usage`, or with a sign of -1 takes it away. */
export function addUsage(usage: Usage, more: Usage, sign: 1 | -1 = 1): Usage {
  return {
    inputTokens: usage.inputTokens + sign * more.inputTokens,
    outputTokens: usage.outputTokens + sign * more.outputTokens,
    cacheReadTokens: usage.cacheReadTokens + sign * more.cacheReadTokens,
    cacheWriteTokens: usage.cacheWriteTokens + sign * more.cacheWriteTokens,
  }
}

export type Role = 'user' | 'assistant' | 'tool' | 'system'

export const MESSAGE_STATES = ['active', 'compacted', 'rewound', 'dropped'] as const satisfies MessageState[]

/** `dropped`: its file was rewritten without it. A file that is gone drops nothing. */
export type MessageState = 'active' | 'compacted' | 'rewound' | 'dropped'

export type Part =
  | { type: 'text' | 'reasoning'; text: string }
  | { type: 'tool_call'; callId: string; name: string; input: unknown }
  | { type: 'tool_result'; callId: string; output: unknown; isError: boolean }
  | { type: 'media'; mediaType?: string; data?: string; url?: string }
  | { type: 'unknown'; value: unknown }

/** A stretch of a text part that the agent wrote in a person's name: instructions, a reminder, a command's markup. */
export interface Boilerplate {
  /** The index of the part. */
  part: number
  start: number
  end: number
  /** What it is, such as `system reminder`. */
  label: string
  /** For the markup of a command, the command as the person typed it. */
  typed?: string
}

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
  /** Shown to people and never sent to the model, such as an API error. */
  transcriptOnly?: true
  /** A prompt that was typed while the model was at work. */
  queued?: true
  /** It reports a call of the model that failed. */
  error?: true
  /** In order. A system prompt is boilerplate by its role, and has none of these. */
  boilerplate?: Boilerplate[]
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
  if (content.transcriptOnly) message.transcriptOnly = true
  if (content.queued) message.queued = true
  if (content.error) message.error = true
  if (content.boilerplate) message.boilerplate = content.boilerplate
  return message
}

/** A record in the log: its event's position, its index in the slice, and its line in its file. */
export type Pointer = [position: number, entry: number, line: number]

/** Where a message is in its session and in the log. */
export interface MessagePointer {
  key: string
  /** Its place in the session. Whole, except for a summary that was put between two messages. */
  ordinal: number
  /** Only the model sees a `context` message. An `anchor` is a record that has an id, but is no message. */
  kind: 'message' | 'context' | 'anchor'
  state: MessageState
  /** The current revision, or the last fragment. */
  position: number
  entry: number
  /** Which message of its record's compaction it is. */
  item: number | null
  /** All the fragments, when there are several. */
  fragments: Pointer[] | null
  /** The size of the slices that it points into. */
  bytes: number
  /**
   * The ordinal of the summary that stands for it. Where records name their parent, that of the record which a rewound
   * one branched from, or which a prompt goes on from if it follows this active one.
   */
  hiddenBy: number | null
  /** How many other messages had its identity before it. */
  predecessors: number
}
