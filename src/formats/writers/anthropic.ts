import { asObject } from '../../model/json.js'
import { wellFormed } from '../map-strings.js'
import { assistantBlocks, resultBlock, userBlocks } from './anthropic-blocks.js'
import type { AnthropicBlock, AnthropicMessage } from './anthropic-message.js'
import { CallIds } from './calls.js'
import { plainTextOf, type Turn } from './turns.js'

const OPENING = '[The conversation starts here.]'
const CONTINUATION = '[Your last answer was interrupted. Continue from where it stopped.]'
const MOST_CACHE_MARKS = 4

export function writeAnthropic(turns: readonly Turn[]): AnthropicMessage[] {
  const ids = new CallIds(/^[\w-]+$/)
  const isPaired = serverToolFilter(turns)
  const messages: AnthropicMessage[] = []
  for (const turn of turns) {
    if (turn.role === 'assistant') {
      const blocks = turn.blocks.flatMap((block) => assistantBlocks(block, ids)).filter(isPaired)
      // The API refuses a message that ends in thought.
      while (blocks.at(-1)?.type.endsWith('thinking')) blocks.pop()
      add(messages, 'assistant', blocks, plainTextOf(turn))
      const results = turn.answers.map((answer) => resultBlock(answer, ids))
      add(messages, 'user', results)
    } else {
      // Most models take no system message in the list, and to leave it out could lose a summary.
      add(messages, 'user', turn.blocks.flatMap(userBlocks), plainTextOf(turn))
    }
  }
  if (messages[0]?.role === 'assistant') messages.unshift({ role: 'user', content: OPENING })
  // Newer models refuse to go on from a message of their own.
  if (messages.at(-1)?.role === 'assistant' && turns.at(-1)?.message.partial) {
    messages.push({ role: 'user', content: CONTINUATION })
  }
  const copy = wellFormed(messages)
  trimLastAnswer(copy)
  dropOldCacheMarks(copy)
  return copy
}

/** Roles alternate: a message joins the one before it when that has the same role. */
function add(messages: AnthropicMessage[], role: 'user' | 'assistant', blocks: AnthropicBlock[], text?: string): void {
  if (blocks.length === 0) return
  const last = messages.at(-1)
  if (last?.role === role) last.content = blocksIn(last).concat(blocks)
  else messages.push({ role, content: text ?? blocks })
}

function blocksIn({ content }: AnthropicMessage): AnthropicBlock[] {
  return typeof content === 'string' ? [{ type: 'text', text: content }] : content
}

/** No result can be made up for a tool that Anthropic runs, so half of such a pair is left out. */
function serverToolFilter(turns: readonly Turn[]): (block: AnthropicBlock) => boolean {
  const given = turns.flatMap(({ blocks }) => blocks.map((block) => block.given))
  const used = new Set(given.map(({ id }) => id))
  const answered = new Set(given.map(({ tool_use_id }) => tool_use_id))
  return (block) => {
    if (block.type.endsWith('_tool_use')) return answered.has(asObject(block).id)
    return !block.type.endsWith('_tool_result') || used.has(asObject(block).tool_use_id)
  }
}

/** The API refuses white space at the end of a final assistant message. */
function trimLastAnswer(messages: AnthropicMessage[]): void {
  const last = messages.at(-1)
  if (last?.role !== 'assistant') return
  const block = blocksIn(last).at(-1)
  if (typeof last.content === 'string') last.content = last.content.trimEnd()
  else if (block?.type === 'text') block.text = block.text.trimEnd()
}

/** An app that marks each new prompt soon has more marks in its history than a request may carry. */
function dropOldCacheMarks(messages: AnthropicMessage[]): void {
  const marked = messages
    .flatMap(blocksIn)
    .flatMap((block) =>
      block.type === 'tool_result' && Array.isArray(block.content) ? [...block.content, block] : block,
    )
    .map(asObject)
    .filter((block) => block.cache_control)
  for (const block of marked.slice(0, -MOST_CACHE_MARKS)) delete block.cache_control
}
