import { asObject, asText } from '../../model/json.js'
import type { Message } from '../../model/message.js'
import { type Block, blocksOf, bodyOf, type Call, isBlank, type Result } from './blocks.js'
import { type Answer, Pairing, type Stray } from './pairing.js'

/** What one side said in one go. */
export interface Turn {
  role: 'user' | 'assistant' | 'system'
  /** The last message that it draws on. */
  message: Message
  /** Neither tool results nor blank text. */
  blocks: Block[]
  /** One for each of its tool calls, in the order in which they came. */
  answers: Answer[]
}

/** A context in the shape that all APIs agree on. */
export interface Conversation {
  turns: Turn[]
  /** The results that no turn has. */
  strays: Stray[]
}

export function arrange(messages: readonly Message[]): Conversation {
  const turns: Turn[] = []
  const pairing = new Pairing()
  for (const block of messages.flatMap(blocksOf)) {
    const { part, message } = block
    if (part.type === 'tool_result') {
      pairing.answer(block as Result)
    } else if (!isBlank(block) && (part.type !== 'tool_call' || message.role === 'assistant')) {
      const turn = turnFor(block, turns)
      turn.message = message
      turn.blocks.push(block)
      if (part.type === 'tool_call') pairing.ask(block as Call, turn.answers)
      if (turn.role === 'user') pairing.prompt()
    }
  }
  return { turns, strays: pairing.close() }
}

function turnFor(block: Block, turns: Turn[]): Turn {
  // Tool output that names no call can only be told to the model.
  const role = block.message.role === 'tool' ? 'user' : block.message.role
  const last = turns.at(-1)
  if (last?.role === role && continues(last, block)) return last
  const turn: Turn = { role, message: block.message, blocks: [], answers: [] }
  turns.push(turn)
  return turn
}

function continues(turn: Turn, { part, message }: Block): boolean {
  if (turn.role !== 'assistant') return turn.message === message
  // Agents start a tool while the model still writes its next call. Anything else after a result reacts to it.
  if (turn.answers.length > 0 && part.type !== 'tool_call') return false
  if (turn.message === message || turn.blocks.every((block) => block.part.type === 'reasoning')) return true
  const reply = replyOf(message)
  return reply !== undefined && reply === replyOf(turn.message)
}

/** Names the API message that an agent split over lines. Gateways reuse ids, so the size of the prompt counts too. */
function replyOf(message: Message): string | undefined {
  const id = asText(bodyOf(message).id)
  const { usage, raw } = message
  return id && JSON.stringify([id, asObject(raw).requestId, usage?.inputTokens, usage?.cacheReadTokens])
}

/** The turn's text, where its writer gave it as a string and not as a list. */
export function plainTextOf({ blocks, message }: Turn): string | undefined {
  const { content } = bodyOf(message)
  const part = blocks.length === 1 ? blocks[0]?.part : undefined
  return part?.type === 'text' && !Array.isArray(content) ? part.text : undefined
}
