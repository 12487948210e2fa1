import type { ItemRow } from '../../../../projections/documents.js'
import { FINGERPRINT, type ItemMessage } from '../../../model/document.js'
import { ensure } from '../../../model/ensure.js'
import { rounded } from '../../../model/exact-json.js'
import { canonicalJson, digestOf, keyFor } from '../../../model/ids.js'
import { asObject } from '../../../model/json.js'
import type { Content } from '../../../model/message.js'
import type { Format } from '../../../model/reading.js'
import type { Item } from '../store.js'

/** A prompt is journaled a moment before the session's own copy of it is stamped, or after. */
export const CLOCK_SLACK_MS = 2000

/** The short digest by which items, fingerprints and ids are stored. */
export const hashOf = (text: string): string => digestOf(text).slice(0, 20)

function fingerprintOfContent(content: Content | undefined): string {
  return hashOf(canonicalJson([content?.role, content?.parts.filter(({ type }) => type !== 'reasoning')]))
}

export function fingerprintOf(format: Format, value: unknown): string {
  return fingerprintOfContent(contentOf(format, value))
}

function contentOf(format: Format, value: unknown): Content | undefined {
  return format.read(asObject(rounded(value)), {}).message
}

type Unnamed = Omit<ItemMessage, 'id'>

const secondOf = ({ time }: Unnamed): number | undefined => (time === undefined ? undefined : Math.floor(time / 1000))

/**
 * Gives each message of a document the id that the session knows it by. Stores renumber their rows, and hold the same
 * message under different ids, so one without an `id` is looked for in this order: under its own key, as the twin of an earlier
 * item, among what this document has lost, and among the other documents. Only then is it new.
 */
export function identify(
  { name: document, isCopy }: { name: string; isCopy: boolean },
  format: Format,
  items: readonly Item[],
  known: readonly ItemRow[],
): Map<Item, ItemMessage> {
  const described = new Map<Item, Unnamed>()
  for (const item of items) {
    const content = item.as === 'message' || item.as === 'context' ? contentOf(format, item.value) : undefined
    if (!content) continue
    const time = content.timestamp === undefined || item.untimed ? undefined : Date.parse(content.timestamp)
    described.set(item, {
      state: item.state ?? 'active',
      [FINGERPRINT]: fingerprintOfContent(content),
      time,
      slot: item.slot && hashOf(item.slot),
    })
  }

  const rows = known.filter((row): row is ItemRow & { message: ItemMessage } => row.message !== null)
  const own = new Map(rows.filter((row) => row.document === document).map((row) => [row.item, row]))
  const others = rows.filter((row) => row.document !== document)
  const shared = new Set(others.filter(({ removed }) => !removed).map(({ message }) => message.id))
  const identified = new Map<Item, ItemMessage>()
  for (const [item, message] of described) {
    if (item.id !== undefined) {
      // A copy of a store may be older, so it shows only what the others lack.
      const id = keyFor(item.id)
      identified.set(item, { ...message, id, shown: !(isCopy && shared.has(id)) || undefined })
      continue
    }
    const row = own.get(item.key)
    if (!row) continue
    const isSamePlace =
      message.slot === undefined ? row.message.time === message.time : row.message.slot === message.slot
    // With other content it is a revision, unless the key was given out again or another store still has the old one.
    if (
      row.message[FINGERPRINT] !== message[FINGERPRINT] &&
      (row.removed || !isSamePlace || shared.has(row.message.id))
    )
      continue
    identified.set(item, {
      ...message,
      id: row.message.id,
      shown: row.message.shown || row.message[FINGERPRINT] !== message[FINGERPRINT] || undefined,
    })
    own.delete(item.key)
  }

  const used = new Set(Array.from(identified.values(), ({ id }) => id))
  const taken = new Set(rows.map(({ message }) => message.id))
  const byFingerprint = groupBy(
    [...own.values(), ...others.toSorted((a, b) => (a.at ?? a.message.time ?? 0) - (b.at ?? b.message.time ?? 0))],
    FINGERPRINT,
  )
  const bySlot = groupBy(
    [...own.values()].filter(({ message }) => !shared.has(message.id)),
    'slot',
  )
  const twins = new Map<string, ItemMessage>()

  function find(item: Item, message: Unnamed): ItemMessage {
    const twin = item.twin === undefined ? undefined : twins.get(item.twin)
    if (twin) return { ...message, id: twin.id, shown: twin[FINGERPRINT] !== message[FINGERPRINT] || undefined }

    const alike = (byFingerprint.get(message[FINGERPRINT]) ?? []).filter((row) => !used.has(row.message.id))
    const copy =
      alike.find((row) => secondOf(row.message) === secondOf(message)) ??
      // A store that rewrites a session gives its rows new times too.
      alike.find((row) =>
        row.document === document ? !row.removed && item.twin !== undefined : timesAllow(item, message, row.message),
      )
    if (copy) return { ...message, id: copy.message.id }

    const revised =
      message.slot === undefined ? undefined : bySlot.get(message.slot)?.find((row) => !used.has(row.message.id))
    let id = revised?.message.id ?? hashOf(`${document} ${item.key} ${message[FINGERPRINT]} ${message.time}`)
    while (!revised && (taken.has(id) || used.has(id))) id = hashOf(id)
    return { ...message, id, shown: true }
  }

  const inOrder = new Map<Item, ItemMessage>()
  for (const [item, unnamed] of described) {
    const message = identified.get(item) ?? find(item, unnamed)
    used.add(message.id)
    inOrder.set(item, message)
    // Two equal rows that are both in the context are two messages, unless the store itself says otherwise.
    if (item.twin !== undefined && (message.state !== 'active' || item.slot)) twins.set(item.twin, message)
    else if (item.twin !== undefined) twins.delete(item.twin)
  }
  return inOrder
}

/** Whether a message of another store can be this one, although they are not of the same second. */
function timesAllow(item: Item, message: Unnamed, other: ItemMessage): boolean {
  if (message.time === undefined || other.time === undefined) return true
  if (item.recent) return other.time >= message.time - CLOCK_SLACK_MS
  return message.state === 'held' || other.state === 'held'
}

function groupBy<R extends { message: ItemMessage }>(
  rows: readonly R[],
  field: typeof FINGERPRINT | 'slot',
): Map<string | undefined, R[]> {
  const groups = new Map<string | undefined, R[]>()
  for (const row of rows) ensure(groups, row.message[field], () => []).push(row)
  return groups
}
