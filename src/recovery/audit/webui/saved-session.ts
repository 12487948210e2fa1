import { hermesWebui } from '../../../formats/hermes.js'
import { asArray, asObject, defined, type JsonObject } from '../../../model/json.js'
import { printOf } from '../../../sources/documents/identify.js'

const SHRINK_MARKS = ['intentional_shrink_generation', 'clear_generation']

/** What `<id>.json` and its backup hold. */
export interface Saved extends JsonObject {
  messages: unknown[]
}

export function asSaved(value: unknown, id: string): Saved | undefined {
  const saved = asObject(value)
  return saved.session_id === id && Array.isArray(saved.messages) ? (saved as Saved) : undefined
}

/** Whether an undo or a clear came after an earlier version. One that both have was before both. */
export function wasCutOnPurpose(live: Saved, earlier: JsonObject = {}): boolean {
  return SHRINK_MARKS.some((mark) => live[mark] && live[mark] !== earlier[mark])
}

export function hasLost(live: Saved, backup: Saved): boolean {
  return backup.messages.length > live.messages.length && !wasCutOnPurpose(live, backup)
}

export function withMessages(saved: Saved, messages: unknown[]): Saved {
  return { ...saved, messages, ...('message_count' in saved ? { message_count: messages.length } : {}) }
}

/** The backup's messages, then those that were said since. The title, pins and sharing stay as they are now. */
export function recovered(live: Saved, backup: Saved): Saved {
  const keyOf = (message: unknown): string =>
    `${printOf(hermesWebui, message)} ${Math.floor(Number(asObject(message).timestamp))}`
  const unmatched = new Map<string, number>()
  for (const key of backup.messages.map(keyOf)) unmatched.set(key, (unmatched.get(key) ?? 0) + 1)
  const since = live.messages.filter((message) => {
    const key = keyOf(message)
    const left = unmatched.get(key) ?? 0
    unmatched.set(key, left - 1)
    return left <= 0
  })
  const context = asArray(backup.context_messages)
  const context_messages = context.length > 0 ? [...context, ...since] : backup.context_messages
  return withMessages(defined({ ...live, context_messages }), [...backup.messages, ...since])
}
