import type { Conversation } from '../formats/writers/turns.js'
import { ensure } from '../model/ensure.js'
import type { Message, Part } from '../model/message.js'

/** Something that was wrong with the stored context. The journal itself is left as it is. */
export interface Repair {
  /**
   * - `missing_tool_result`: a call of this message had no result, and was given an error.
   * - `orphan_tool_result`, `duplicate_tool_result`: a result of this message answers no open call, and was left out.
   * - `history_gap`: the record before this message is not in the agent's file.
   */
  kind: 'missing_tool_result' | 'orphan_tool_result' | 'duplicate_tool_result' | 'history_gap'
  messageId: string
}

export function repairsOf({ turns, strays }: Conversation): Repair[] {
  const unanswered = turns.flatMap(({ answers }) => answers).filter(({ missing }) => missing)
  return [
    ...strays.map(({ kind, result }): Repair => ({ kind, messageId: result.message.id })),
    ...unanswered.map(({ call }): Repair => ({ kind: 'missing_tool_result', messageId: call.message.id })),
  ]
}

/** The context in its own order, without stray results, and with the made-up ones after those that their turn has. */
export function repaired(context: readonly Message[], { turns, strays }: Conversation): Message[] {
  const stray = new Set<Part>(strays.map(({ result }) => result.part))
  const madeUp = new Map<Message, Message[]>()
  for (const { message, answers } of turns) {
    for (const { missing, result } of answers) if (missing) ensure(madeUp, message, () => []).push(result.message)
  }

  const messages: Message[] = []
  const due: Message[] = []
  for (const message of context) {
    if (message.role !== 'tool') messages.push(...due.splice(0))
    const parts = message.parts.filter((part) => !stray.has(part))
    if (parts.length === message.parts.length) messages.push(message)
    else if (parts.length > 0) messages.push({ ...message, parts })
    due.push(...(madeUp.get(message) ?? []))
  }
  return [...messages, ...due]
}
