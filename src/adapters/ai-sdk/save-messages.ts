import { isDeepStrictEqual } from 'node:util'
import type { UIMessage } from 'ai'
import type { Message, Session } from '../../index.js'
import { invalidInput } from '../invalid-input.js'

export const FORMAT = 'ai-sdk'

const ROLES: unknown[] = ['system', 'user', 'assistant']

export function isUIMessage(value: unknown): value is UIMessage {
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

/** Makes the transcript equal to `messages` in one commit: it revises what changed, and rewinds from where they part. */
export async function saveMessages(
  session: Session,
  stored: readonly Message[],
  messages: readonly UIMessage[],
  guard: { expectedSequence: number },
): Promise<void> {
  const parted = stored.findIndex(({ id, raw }, index) => {
    const message = messages[index]
    // Without generateMessageId, every answer has the id "".
    return message?.id ? message.id !== id : !isSame(raw, message)
  })
  const kept = parted < 0 ? stored.length : parted
  const changed = messages.filter((message, index) => index >= kept || !isSame(stored[index]?.raw, message))
  const from = stored[kept]?.id
  const options = { format: FORMAT, ...guard }
  if (from !== undefined) await session.rewind({ from, append: changed, ...options })
  else if (changed.length > 0) await session.append(changed, options)
}

/** The journal leaves out properties that are `undefined`, and the SDK's messages have many. */
function isSame(raw: unknown, message: UIMessage | undefined): boolean {
  return message !== undefined && isDeepStrictEqual(raw, JSON.parse(JSON.stringify(message)))
}
