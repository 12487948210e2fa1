import type { ItemMessage, ItemState } from '../../model/document.js'
import { ensure } from '../../model/ensure.js'
import type { MessageState } from '../../model/message.js'

/** Strongest first. Within a store, the copy that is in the context speaks for the message. */
const WITHIN: readonly ItemState[] = ['active', 'compacted', 'rewound', 'held', 'dropped']
/** Between stores, one that shows a message may not know that it was summarised or rewound. */
const BETWEEN: readonly ItemState[] = ['compacted', 'rewound', 'active', 'held', 'dropped']

/** The state of each message that some document holds. The others are dropped. */
export function statesOf(held: Iterable<{ document: string; message: ItemMessage }>): Map<string, MessageState> {
  const said = new Map<string, Map<string, ItemState[]>>()
  for (const { document, message } of held)
    ensure(
      ensure(said, message.id, () => new Map()),
      document,
      () => [],
    ).push(message.state)
  const strongest = (ranking: readonly ItemState[], states: ItemState[]): ItemState =>
    ranking.find((state) => states.includes(state)) as ItemState
  return new Map(
    Array.from(said, ([id, byDocument]) => {
      const state = strongest(
        BETWEEN,
        Array.from(byDocument.values(), (states) => strongest(WITHIN, states)),
      )
      return [id, state === 'held' ? 'active' : state]
    }),
  )
}

/**
 * Where a document's new messages go: before the next one of its own that the session has already, or else at the end;
 * either way ahead of later messages that only other stores have. Gives the ids from the first that is out of place.
 */
export function reorder(
  current: readonly string[],
  messages: readonly ItemMessage[],
  timeOf: (id: string) => number | undefined,
): string[] {
  const own = new Set(messages.map(({ id }) => id))
  const placed = new Set(current)
  const appended = [...current]
  let order = [...current]
  let fresh: ItemMessage[] = []

  const insert = ({ id, time = Number.POSITIVE_INFINITY }: ItemMessage, before: number): void => {
    let at = before
    while (at > 0 && !own.has(order[at - 1] as string) && (timeOf(order[at - 1] as string) ?? 0) > time) at--
    order.splice(at, 0, id)
  }

  for (const message of messages) {
    if (!placed.has(message.id)) {
      insert(message, order.length)
      appended.push(message.id)
      placed.add(message.id)
      fresh.push(message)
      continue
    }
    // When a compaction copied this message forward, only its summary goes ahead of it.
    const original = fresh.findIndex(({ id }) => id === message.id)
    const ahead = new Set(original < 0 ? fresh : fresh.slice(original + 1).filter(isSummary(fresh)))
    fresh = []
    if (ahead.size === 0) continue
    const moving = new Set(Array.from(ahead, ({ id }) => id))
    order = order.filter((id) => !moving.has(id))
    for (const early of ahead) insert(early, order.lastIndexOf(message.id))
  }
  const first = order.findIndex((id, index) => id !== appended[index])
  return first < 0 ? [] : order.slice(first)
}

/** A summary is written after the last of the rows that its compaction set aside. */
function isSummary(fresh: readonly ItemMessage[]): (message: ItemMessage) => boolean {
  const summaries = new Set(fresh.slice(fresh.findLastIndex(({ state }) => state === 'rewound') + 1))
  return (message) => summaries.has(message)
}
