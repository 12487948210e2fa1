import type { Turn } from '../formats/writers/turns.js'
import type { Message } from '../model/message.js'
import type { Resolved } from './read-messages.js'
import type { Repair } from './repairs.js'

/**
 * - `clean`: nothing waits for the model.
 * - `interrupted_prompt`: the last prompt has no answer.
 * - `interrupted_turn`: the answer stopped midway: in its text, at a tool call, or after a tool's result.
 * - `degraded_history`: records are missing, or a finished conversation needed repairs.
 */
export type ResumeStatus = 'clean' | 'interrupted_prompt' | 'interrupted_turn' | 'degraded_history'

export function statusOf(turns: readonly Turn[], asides: ReadonlySet<Message>, repairs: Repair[]): ResumeStatus {
  // An app that goes on by itself after an interruption should not do so across a hole.
  if (repairs.some(({ kind }) => kind === 'history_gap')) return 'degraded_history'
  const last = turns.findLast(({ message }) => !asides.has(message))
  if (last?.role === 'user') return 'interrupted_prompt'
  if (last && isUnfinished(last)) return 'interrupted_turn'
  return repairs.length > 0 ? 'degraded_history' : 'clean'
}

/** Instructions, summaries and an agent's notes to the model wait for no answer. */
export function asidesIn(context: readonly Resolved[], summaryOrdinal: number | undefined): Set<Message> {
  const asides = context.filter(({ message, pointer, entries }) => {
    if (message.role !== 'user') return message.role === 'system'
    return pointer.kind === 'context' || pointer.ordinal === summaryOrdinal || entries[0]?.humanTurn === false
  })
  return new Set(asides.map(({ message }) => message))
}

function isUnfinished({ message, blocks, answers }: Turn): boolean {
  return message.partial === true || answers.length > 0 || blocks.every(({ part }) => part.type === 'reasoning')
}
