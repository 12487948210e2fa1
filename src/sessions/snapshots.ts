import { MESSAGE_LINE, type MessageSnapshot } from '../formats/snapshot.js'
import { defined } from '../model/json.js'
import type { Resolved } from './read-messages.js'

/** One snapshot of a message, or one for each of its fragments. */
export function snapshotsOf({ pointer, entries, message }: Resolved): MessageSnapshot[] {
  return entries.map((entry) =>
    defined<MessageSnapshot>({
      type: MESSAGE_LINE,
      id: message.id,
      state: message.state,
      format: entry.format,
      record: entry.record,
      item: pointer.item ?? entry.item,
      model: entry.message?.model,
      usage: entry.message?.usage,
      contextOnly: pointer.kind === 'context' || undefined,
      humanTurn: message.role === 'user' && !entry.humanTurn ? false : undefined,
      copied: entry.copied || undefined,
    }),
  )
}
