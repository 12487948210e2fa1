import type { Message, Part } from '../../index.js'

export type ToolResult = Extract<Part, { type: 'tool_result' }>

/** A part as it is shown: a tool call holds its result. */
export interface Piece {
  part: Part
  result?: ToolResult
}

export interface Row {
  message: Message
  pieces: Piece[]
}

/** Moves each result to its call, except those of the linked message, which must stay to be seen. */
export function arrange(messages: Message[], linked: string | undefined): Row[] {
  const unanswered = new Map<string, Piece>()
  const rows: Row[] = []
  for (const message of messages) {
    const pieces: Piece[] = []
    for (const part of message.parts.filter(saysSomething)) {
      const call = part.type === 'tool_result' && message.id !== linked && unanswered.get(part.callId)
      if (call) {
        call.result = part
        unanswered.delete(part.callId)
        continue
      }
      const piece = { part }
      if (part.type === 'tool_call') unanswered.set(part.callId, piece)
      pieces.push(piece)
    }
    if (pieces.length > 0 || message.id === linked) rows.push({ message, pieces })
  }
  return rows
}

function saysSomething(part: Part): boolean {
  if (part.type === 'text' || part.type === 'reasoning') return /\S/.test(part.text)
  // The AI SDK's mark between steps.
  return part.type !== 'unknown' || (part.value as { type?: unknown } | null)?.type !== 'step-start'
}
