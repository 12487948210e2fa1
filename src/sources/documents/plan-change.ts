import type { ItemRow } from '../../../projections/documents.js'
import type { DocumentChange, ItemChange, ItemMessage } from '../../model/document.js'
import { canonicalJson, digestOf } from '../../model/ids.js'
import { defined } from '../../model/json.js'
import type { MessageState } from '../../model/message.js'
import type { Format } from '../../model/reading.js'
import { reorder, statesOf } from './arrange.js'
import type { Item, Stored } from './document-kind.js'
import { identify } from './identify.js'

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

const hashOf = (json: string): string => digestOf(json).slice(0, 20)

/** Equal for equal content, in whatever order the items come. */
export function digestOfItems(items: readonly Stored[]): string {
  return digestOf(
    items
      .map(({ key, at, value }) => `${key} ${at} ${hashOf(JSON.stringify(value))}`)
      .sort()
      .join('\n'),
  )
}

/** What the journal must store to hold a document's items. `order` has the ids of the session's transcript. */
export function planChange(
  document: string,
  format: Format,
  items: readonly Item[],
  known: readonly ItemRow[],
  order: readonly string[],
): Plan {
  const messages = identify(document, format, items, known)
  const holding = known.flatMap(({ document, message, removed }) =>
    message && !removed ? [{ document, message }] : [],
  )
  const before = statesOf(holding)
  const after = statesOf([
    ...holding.filter((row) => row.document !== document),
    ...Array.from(messages.values(), (message) => ({ document, message })),
  ])
  const placed = new Set(order)
  const stateOf = (id: string): MessageState => after.get(id) ?? 'dropped'
  // A state that the documents have not changed is left alone, since the journal's own user may have.
  const newState = ({ id }: ItemMessage): MessageState | undefined =>
    before.get(id) === after.get(id) ? undefined : stateOf(id)

  const own = new Map(known.filter((row) => row.document === document).map((row) => [row.item, row]))
  const left = new Map([...own].filter(([, row]) => !row.removed))
  const planned: Planned[] = []
  for (const item of items) {
    const json = JSON.stringify(item.value)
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
    // A record for a rewound message would begin another.
    const isRead = message
      ? message.shown === true && !(placed.has(message.id) && before.get(message.id) === 'rewound')
      : item.as === 'session'
    const state = message && (isRead && !isStored ? stateOf(message.id) : newState(message))
    planned.push({ item, change, json: isStored ? undefined : json, isRead, state })
  }

  const renamed = [...messages].flatMap(([{ key }, { id }]) =>
    own.get(key)?.message?.id === id ? [] : (own.get(key)?.message ?? []),
  )
  const lost = [...Array.from(left.values()).flatMap(({ message }) => message ?? []), ...renamed]
  const times = new Map(known.flatMap(({ message }) => (message ? [[message.id, message.time] as const] : [])))
  const held = new Set(Array.from(messages.values(), ({ id }) => id))
  return {
    planned,
    ending: {
      removed: [...left.keys()],
      states: lost.filter(newState).map(({ id }) => [id, stateOf(id)]),
      order: reorder(order, [...messages.values()], (id) => times.get(id)),
    },
    losesMessage: lost.some(({ id }) => !held.has(id)),
  }
}
