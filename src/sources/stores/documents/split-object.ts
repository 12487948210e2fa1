import { isExact, stringifyExact } from '../../../model/exact-json.js'
import { digestOf } from '../../../model/ids.js'
import { asObject, isObject, type JsonObject } from '../../../model/json.js'
import type { Item, StoredItem } from '../store.js'
import { hashOf } from './identify.js'

/** A longer value is an item of its own, so that it is not stored again whenever a counter changes. */
const SHORT_LENGTH = 300

/** The entries of a list, each under a key that follows from its content. */
export function listItems(name: string, values: readonly unknown[]): Item[] {
  const seen = new Map<string, number>()
  return values.map((value, at) => {
    const digest = hashOf(stringifyExact(value))
    const nth = seen.get(digest) ?? 0
    seen.set(digest, nth + 1)
    return { key: `${name} ${digest}.${nth}`, value, at }
  })
}

/**
 * Splits a saved object, so that a save changes few items. Gives the items of each list by its field's name.
 * The fields that are `secrets` are kept for a restore, and shown nowhere.
 */
export function splitObject(
  object: JsonObject,
  secrets: readonly string[] = [],
): { fields: Item[]; lists: Map<string, Item[]> } {
  const short: [string, unknown][] = []
  const fields: Item[] = []
  const lists = new Map<string, Item[]>()
  for (const [name, value] of Object.entries(object)) {
    if (Array.isArray(value)) lists.set(name, listItems(nameOf('list', name), value))
    else if ((isObject(value) && !isExact(value)) || secrets.includes(name) || String(value).length > SHORT_LENGTH)
      fields.push({ key: nameOf('field', name), value })
    else short.push([name, value])
  }
  const names = Object.keys(object).map((name) => [name, lists.has(name)])
  fields.push({ key: 'names', value: names }, { key: 'head', value: Object.fromEntries(short), as: 'session' })
  return { fields, lists }
}

export function joinObject(items: readonly StoredItem[]): JsonObject {
  const byKey = new Map(items.map(({ key, value }) => [key, value]))
  const head = asObject(byKey.get('head'))
  const names = (byKey.get('names') ?? []) as [name: string, isList: boolean][]
  return Object.fromEntries(
    names.map(([name, isList]) => {
      if (!isList) return [name, Object.hasOwn(head, name) ? head[name] : byKey.get(nameOf('field', name))]
      const prefix = `${nameOf('list', name)} `
      return [name, items.filter(({ key }) => key.startsWith(prefix)).map(({ value }) => value)]
    }),
  )
}

function nameOf(kind: string, name: string): string {
  return `${kind}:${digestOf(JSON.stringify(name)).slice(0, 8)}`
}
