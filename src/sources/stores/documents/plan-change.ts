import type { ItemRow } from '../../../../projections/documents.js'
import type { DocumentChange, ItemChange, ItemMessage, ItemState } from '../../../model/document.js'
import { ensure } from '../../../model/ensure.js'
import { stringifyExact } from '../../../model/exact-json.js'
import { canonicalJson, digestOf } from '../../../model/ids.js'
import { defined } from '../../../model/json.js'
import type { MessageState } from '../../../model/message.js'
import type { Format } from '../../../model/reading.js'
import type { Item, StoredItem } from '../store.js'
import { hashOf, identify } from './identify.js'

export interface Planned {
  item: Item
  change: ItemChange
  /** Its value, if the journal lacks that. */
  json?: string
  /** Whether that is read as a record, or only kept. */
  isRead: boolean
  state?: MessageState
}

export interface Plan {
  planned: Planned[]
  /** What goes with the last of them. */
  ending: Pick<DocumentChange, 'removed' | 'states' | 'order'>
  losesMessage: boolean
}

/** Equal for equal content, in whatever order the items come. */
export function digestOfItems(items: readonly StoredItem[]): string {
  return digestOfHashes(items.map(({ key, at, value }) => ({ key, at, hash: hashOf(stringifyExact(value)) })))
}

export function digestOfHashes(items: readonly Pick<ItemChange, 'key' | 'at' | 'hash'>[]): string {
  return digestOf(
    items
      .map(({ key, at, hash }) => `${key} ${at} ${hash}`)
      .sort()
      .join('\n'),
  )
}

interface PlannedDocument {
  name: string
  isCopy: boolean
  rewindsByRemoval?: boolean
  /** Whether that document of the session yields to this one. */
  supersedes(document: string): boolean
}

/** What the journal must store to hold a document's items. `order` has the ids of the session's transcript. */
export function planChange(
  source: PlannedDocument,
  format: Format,
  items: readonly Item[],
  all: readonly ItemRow[],
  order: readonly string[],
): Plan {
  const document = source.name
  const known = all.filter((row) => !source.supersedes(row.document))
  // As it takes over from another document, it answers for that one's messages as if they had been its own.
  const isNew = !known.some((row) => row.document === document)
  const inherited = isNew
    ? all.filter((row) => source.supersedes(row.document)).map((row) => ({ ...row, document }))
    : []
  const messages = identify(source, format, items, known)
  const saidBy = ({ document, message }: ItemRow, isRemoved: boolean): { document: string; message: ItemMessage }[] => {
    if (!message || (isRemoved && !source.rewindsByRemoval)) return []
    return [{ document, message: isRemoved ? { ...message, state: 'rewound' } : message }]
  }
  const before = statesOf([...known, ...inherited].flatMap((row) => saidBy(row, row.removed)))
  const after = statesOf([
    ...[...known, ...inherited].flatMap((row) => saidBy(row, row.removed || row.document === document)),
    ...Array.from(messages.values(), (message) => ({ document, message })),
  ])
  const placed = new Set(order)
  const documented = new Set(all.map(({ message }) => message?.id))
  const stateOf = (id: string): MessageState => after.get(id) ?? 'dropped'
  // A state that the documents have not changed is left alone, since the journal's own user may have.
  const newState = ({ id }: ItemMessage): MessageState | undefined =>
    before.get(id) === after.get(id) ? undefined : stateOf(id)

  const own = new Map(known.filter((row) => row.document === document).map((row) => [row.item, row]))
  const left = new Map([...own].filter(([, row]) => !row.removed))
  const planned: Planned[] = []
  for (const item of items) {
    const json = stringifyExact(item.value)
    const message = messages.get(item)
    const change = defined({ key: item.key, hash: hashOf(json), at: item.at, message: message && defined(message) })
    const row = own.get(item.key)
    left.delete(item.key)
    const isStored = row?.hash === change.hash && !row.removed && row.message?.id === message?.id
    if (
      isStored &&
      (row.at ?? undefined) === item.at &&
      canonicalJson(row.message) === canonicalJson(change.message ?? null)
    )
      continue
    if (message && placed.has(message.id) && !documented.has(message.id)) {
      // A file of lines has gone on from this document, and knows better what became of the message.
      planned.push({ item, change, json, isRead: false })
      continue
    }
    // A record for a rewound message would begin another.
    const isRead = message
      ? message.shown === true && !(placed.has(message.id) && before.get(message.id) === 'rewound')
      : item.as === 'session' || item.as === 'call'
    const state = message && (isRead && !isStored ? stateOf(message.id) : newState(message))
    planned.push({ item, change, json: isStored ? undefined : json, isRead, state })
  }

  const renamed = [...messages].flatMap(([{ key }, { id }]) =>
    own.get(key)?.message?.id === id ? [] : (own.get(key)?.message ?? []),
  )
  const lost = [...[...left.values(), ...inherited].flatMap(({ message }) => message ?? []), ...renamed]
  const times = new Map(known.flatMap(({ message }) => (message ? [[message.id, message.time] as const] : [])))
  const held = new Set(Array.from(messages.values(), ({ id }) => id))
  const setsOrder = !source.isCopy && [...messages.keys()].every(({ id }) => id !== undefined)
  return {
    planned,
    ending: {
      removed: [...left.keys()],
      states: lost.filter(newState).map(({ id }) => [id, stateOf(id)]),
      order: reorder(order, [...messages.values()], (id) => times.get(id), setsOrder),
    },
    losesMessage: lost.some(({ id }) => !held.has(id)),
  }
}

/** Strongest first. Within a store, the copy that is in the context speaks for the message. */
const WITHIN: readonly ItemState[] = ['active', 'compacted', 'rewound', 'held', 'dropped']
/** Between stores, one that shows a message may not know that it was summarised or rewound. */
const BETWEEN: readonly ItemState[] = ['compacted', 'rewound', 'active', 'held', 'dropped']

/** The state of each message that some document holds. The others are dropped. */
function statesOf(held: Iterable<{ document: string; message: ItemMessage }>): Map<string, MessageState> {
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
 * either way ahead of later messages that only other stores have.
 * With `setsOrder`, its known messages change places too. Gives the ids from the first that is out of place.
 */
function reorder(
  current: readonly string[],
  messages: readonly ItemMessage[],
  timeOf: (id: string) => number | undefined,
  setsOrder: boolean,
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
  const inTurn = own.values()
  if (setsOrder) order = order.map((id) => (own.has(id) ? (inTurn.next().value as string) : id))
  const first = order.findIndex((id, index) => id !== appended[index])
  return first < 0 ? [] : order.slice(first)
}

/** A summary is written after the last of the rows that its compaction set aside. */
function isSummary(fresh: readonly ItemMessage[]): (message: ItemMessage) => boolean {
  const summaries = new Set(fresh.slice(fresh.findLastIndex(({ state }) => state === 'rewound') + 1))
  return (message) => summaries.has(message)
}
