import type { UIMessage } from 'ai'
import type { Message } from '../../index.js'
import { invalidInput } from '../checks.js'
import type { ChatMessage } from './parts.js'

export const FORMAT = 'ai-sdk'

const ROLES: unknown[] = ['system', 'user', 'assistant']

function isUIMessage(value: unknown): value is UIMessage {
  const { id, role, parts } = (value ?? {}) as Partial<UIMessage>
  const hasParts = Array.isArray(parts) && parts.every((part) => typeof part?.type === 'string')
  return typeof id === 'string' && ROLES.includes(role) && hasParts
}

export function checkMessages(messages: readonly UIMessage[]): void {
  if (!Array.isArray(messages) || !messages.every(isUIMessage)) {
    throw invalidInput('Pass a list of UIMessages: { id, role, parts }, and not ModelMessages.')
  }
  const ids = messages.flatMap(({ id }) => id || [])
  if (new Set(ids).size < ids.length) throw invalidInput('Two of the messages have the same id. Give each its own.')
}

/** A message that did not come through this adapter gives its text. */
export function toUIMessage({ id, role, text, raw, partial }: Message): ChatMessage {
  if (isUIMessage(raw)) return raw
  const message: UIMessage = { id, role: role === 'tool' ? 'assistant' : role, parts: [{ type: 'text', text }] }
  return partial ? { ...message, partial } : message
}

/** Whether its record names its id. If the journal derived the id, a record that names it is another message. */
export function hasOwnId({ id, raw }: Message): boolean {
  const record = raw as Record<string, unknown>
  return [record.uuid, record.id, record.message_id].some((given) => String(given) === id)
}

/** A transcript may have an id twice, as where a summary repeats a message. A chat may not. */
export function withDistinctIds(stored: readonly Message[]): Message[] {
  const holders = new Map<string, Message>()
  for (const message of stored) {
    const earlier = holders.get(message.id)
    if (!earlier || !hasOwnId(earlier)) holders.set(message.id, message)
  }
  return stored.filter((message) => holders.get(message.id) === message)
}
