import type { Chance } from './chance.js'
import { anyText, anyValue, put } from './mutate.js'

const TAG = /(type|role|kind|status|event|op)$/i

/**
 * Lets a reader fill in a record: a field that it asks for is made up at that moment. So the record comes to have
 * the fields of whichever branch the reader took, which no seed need show.
 */
export function grow(chance: Chance, seed: object, words: readonly string[], read: (record) => unknown): object {
  const names = words.filter((word) => /^[\w.$-]+$/.test(word))
  const asked = new WeakMap<object, Set<string>>()
  let room = 200

  const madeUp = (key: string) =>
    TAG.test(key) && !chance.oneIn(8)
      ? chance.pick(names)
      : chance.either(
          () => ({}),
          () => chance.some(3, () => ({})),
          () => anyText(chance, words),
          () => anyValue(chance, words),
        )

  const watched = (value) => {
    if (typeof value !== 'object' || value === null) return value
    if (!asked.has(value)) asked.set(value, new Set())
    return new Proxy(value, {
      get(holder, key) {
        if (typeof key === 'symbol' || (key in holder && !Object.hasOwn(holder, key))) return holder[key]
        const isFirst = !Array.isArray(holder) && !asked.get(holder).has(key) && key !== 'toJSON'
        asked.get(holder).add(key)
        if (isFirst && room-- > 0 && chance.oneIn(key in holder ? 6 : 2)) put(holder, key, madeUp(key))
        return watched(holder[key])
      },
    })
  }

  const record = structuredClone(seed)
  try {
    read(watched(record))
  } catch {
    // The record is judged by a reading of its JSON, without the proxy.
  }
  return record
}
