import { loadEstimator } from '../formats/estimate-tokens.js'
import type { Context, Conversation } from '../formats/writers/turns.js'
import { withParts } from '../model/boilerplate.js'
import { copyOf } from '../model/copy-of.js'
import { invalidInput, JournalError, messageOf } from '../model/journal-error.js'
import type { Message, Part } from '../model/message.js'

/**
 * When the context outgrows the budget, old turns go until a third of their room is free. The start then stays the same
 * until that is used up, so a prompt cache holds. Nothing is stored: the same session and budget give the same cut in
 * every process.
 *
 * A turn is a prompt and all up to the next one, and is never split. If the newest does not fit beside the system
 * messages and the summary, the call fails with `limit_exceeded`, and says how large it is. A later prompt clears that.
 *
 * Only `compact` and an agent's own compaction make a summary that stays. A `compaction` block or item that an API
 * returned goes with its turn, so use either the API's compaction or a budget.
 */
export interface TokenBudget {
  /**
   * Keeps the leading system messages, the summary, and the newest whole turns that fit. The count is an estimate by
   * `tokenx`, with 1,600 tokens for each image or file. A long PDF costs far more, and encrypted reasoning is not
   * counted.
   */
  maxTokens?: number
  /**
   * Replaces the estimate. It gets the journal's `Message`, whichever form is asked for. It is called for every message
   * of the context at each read, so remember slow counts.
   */
  countTokens?: (message: Message) => number
}

export type Budget = Required<TokenBudget>

/** The share of the room for turns that a cut frees at least. The start, and so a prompt cache, holds until that is used. */
const FREED_SHARE = 1 / 3

export async function budgetOf({ maxTokens, countTokens }: TokenBudget): Promise<Budget | undefined> {
  if (maxTokens === undefined) return undefined
  return { maxTokens, countTokens: countTokens ? checked(countTokens) : await loadEstimator() }
}

/** The caller's function gets a copy, since the message is the cache's. */
function checked(countTokens: Budget['countTokens']): Budget['countTokens'] {
  return (message) => {
    let tokens: unknown
    try {
      tokens = countTokens(copyOf(message))
    } catch (error) {
      throw new JournalError('invalid_input', `countTokens failed on "${message.id}": ${messageOf(error)}`, error)
    }
    if (typeof tokens === 'number' && tokens >= 0 && Number.isFinite(tokens)) return tokens
    throw invalidInput('countTokens must return a number from 0 up, and not a promise.')
  }
}

export interface Cut {
  /** What fits. */
  messages: Message[]
  /** The newest turn's messages that were written after the cut, by a model that saw only what fits. */
  writtenSince: ReadonlySet<Message>
}

/**
 * Gives nothing if all fits. It goes through the context as that grew, and cuts wherever the budget would have been
 * passed. So later messages change no earlier cut, and every process finds the same start with nothing stored.
 */
export function cutToFit(
  context: Context,
  { turns }: Conversation,
  { maxTokens, countTokens }: Budget,
): Cut | undefined {
  const { messages } = context
  const asides = new Set(context.asides)
  const answers = turns.flatMap((turn) => turn.answers)
  const tokens = new Map(messages.map((message) => [message, countTokens(message)]))
  for (const { missing, call, result } of answers)
    if (missing) tokens.set(call.message, (tokens.get(call.message) ?? 0) + countTokens(result.message))

  const opening = openingLength(context, asides)
  const openingTokens = messages.slice(0, opening).reduce((sum, message) => sum + (tokens.get(message) ?? 0), 0)
  const room = maxTokens - openingTokens
  // Where each turn starts, in messages and in tokens.
  let newest = { index: opening, offset: 0 }
  let first = newest
  const starts = [newest]
  let [dropped, total, cutAt] = [0, 0, 0]
  for (let index = opening; index < messages.length; index++) {
    const message = messages[index] as Message
    if (index > opening && isPrompt(message, asides)) {
      newest = { index, offset: total }
      starts.push(newest)
    }
    total += tokens.get(message) ?? 0
    if (total - first.offset <= room) continue
    while (first !== newest && total - first.offset > room * (1 - FREED_SHARE)) {
      first = starts[++dropped] ?? newest
      cutAt = index
    }
  }
  if (total - first.offset > room) throw tooLarge(total - first.offset, openingTokens, maxTokens)
  if (dropped === 0) return undefined

  // A result that came after a later prompt goes with its call.
  const gone = new Set(messages.slice(opening, first.index))
  const late = new Set<Part>(answers.filter(({ call }) => gone.has(call.message)).map(({ result }) => result.part))
  const kept = messages.slice(first.index).flatMap((message) => without(late, message))
  // One answer can be several messages, so the model has seen the cut only after the next one that is not its own.
  const seenAt = messages.findIndex(({ role }, index) => index >= Math.max(cutAt, newest.index) && role !== 'assistant')
  return {
    messages: [...messages.slice(0, opening), ...kept],
    writtenSince: new Set(seenAt < 0 ? [] : messages.slice(seenAt)),
  }
}

/** How many messages come before the first turn, and always stay. */
function openingLength({ messages, summaryLength }: Context, asides: ReadonlySet<Message>): number {
  const length = messages.findIndex(
    (message, index) => index >= summaryLength && !asides.has(message) && message.role !== 'tool',
  )
  return length < 0 ? messages.length : length
}

/** Text beside a tool's result belongs to the turn that called the tool. */
function isPrompt(message: Message, asides: ReadonlySet<Message>): boolean {
  const { role, parts } = message
  return (
    role === 'user' && !asides.has(message) && parts.length > 0 && !parts.some(({ type }) => type === 'tool_result')
  )
}

function without(results: ReadonlySet<Part>, message: Message): Message | [] {
  if (!message.parts.some((part) => results.has(part))) return message
  const parts = message.parts.filter((part) => !results.has(part))
  return parts.length > 0 ? withParts(message, parts) : []
}

function tooLarge(turnTokens: number, openingTokens: number, maxTokens: number): JournalError {
  const opening = openingTokens > 0 ? `, and the system messages and summary ${Math.ceil(openingTokens)}` : ''
  const remedy = 'Raise maxTokens, shorten the turn, or compact the session.'
  const sizes = `The newest turn takes ${Math.ceil(turnTokens)} tokens${opening}`
  return new JournalError('limit_exceeded', `${sizes}, which is over maxTokens (${maxTokens}). ${remedy}`)
}
