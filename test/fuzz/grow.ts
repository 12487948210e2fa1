import type { Format } from '../../src/model/reading.js'
import { type Chance, chanceFor } from './chance.js'
import { anyText, anyValue, put } from './mutate.js'

const TAG = /(type|role|kind|status|state|event|op|name|format|source|reason)$/i

/** A copy of the record, after `read` has had it. `onAsk` sees each field first, also one that is not there, and may set it. */
function watch(seed: object, read: (record) => unknown, onAsk: (holder, key: string, path: string) => void) {
  const asked = new WeakMap<object, Set<string>>()
  const watched = (value, path: string) => {
    if (typeof value !== 'object' || value === null) return value
    if (!asked.has(value)) asked.set(value, new Set(['toJSON']))
    const ask = (key) => {
      if (typeof key === 'symbol' || (key in value && !Object.hasOwn(value, key))) return false
      if (!Array.isArray(value) && !asked.get(value).has(key)) onAsk(value, key, `${path}.${key}`)
      return asked.get(value).add(key)
    }
    return new Proxy(value, {
      get: (_, key) =>
        ask(key) ? watched(value[key], Array.isArray(value) ? path : `${path}.${String(key)}`) : value[key],
      has(_, key) {
        ask(key)
        return key in value
      },
    })
  }
  const record = JSON.parse(JSON.stringify(seed))
  try {
    return { record, reading: read(watched(record, '')) }
  } catch {
    // The record is judged by a reading of its JSON, without the proxy.
    return { record, reading: 'threw' }
  }
}

/** Lets a reader fill in a record: a field that it asks for is made up at that moment. */
export function grow(chance: Chance, seed: object, words: readonly string[], read: (record) => unknown): object {
  let room = 200
  const madeUp = (key: string) =>
    TAG.test(key) && !chance.oneIn(8)
      ? chance.pick(words)
      : chance.either(
          () => ({}),
          () => chance.some(3, () => ({})),
          () => anyText(chance, words),
          () => anyValue(chance, words),
          () => anyValue(chance, words),
        )
  return watch(seed, read, (holder, key) => {
    if (room-- > 0 && chance.oneIn(key in holder ? 8 : 4)) put(holder, key, madeUp(key))
  }).record
}

/**
 * Finds records for the branches of a reader that no seed shows. Each round changes one field, and keeps the record
 * if the reader then asks for a field, or gives one, that it never did before.
 * The result gives the records after so many rounds, and they are the same in every run.
 */
export function explorer(format: Format, seeds: object[], ownWords: string[], otherWords: string[]) {
  const chance = chanceFor(format.name)
  const [own, other] = [ownWords, otherWords].map((words) => words.filter((word) => /^[\w.$-]+$/.test(word)))
  const seen = new Set<string>()
  const kept: { record: object; paths: string[]; newPaths: string[] }[] = []

  function tryOut(seed: object, changed?: string, value?: unknown): void {
    const paths = []
    const read = (record) => traitsOf(format.read(record, {}), '')
    const { record, reading } = watch(seed, read, (holder, key, path) => {
      if (path === changed && !paths.includes(path)) put(holder, key, value)
      paths.push(path)
    })
    const isNew = (trait) => !seen.has(trait) && seen.add(trait)
    const newPaths = paths.filter((path) => path.split('.').length < 8 && isNew(path))
    if ([reading].flat().filter(isNew).length + newPaths.length > 0 || !changed) kept.push({ record, paths, newPaths })
  }

  let done = 0
  return (rounds: number): object[] => {
    if (kept.length === 0) for (const seed of seeds) tryOut(seed)
    for (; done < rounds; done++) {
      const { record, paths, newPaths } = chance.pick(kept)
      const among = newPaths.length > 0 && !chance.oneIn(4) ? newPaths : paths
      const tags = among.filter((path) => TAG.test(path))
      const isTag = tags.length > 0 && !chance.oneIn(3)
      const value = isTag
        ? chance.pick(chance.oneIn(3) ? other : own)
        : chance.pick([{}, {}, [{}], [{}], 'some words', 'some words', chance.pick(own), ['a'], 2, true, null])
      tryOut(record, chance.pick(isTag ? tags : among) ?? '.type', value)
    }
    return kept.map(({ record }) => record)
  }
}

/** The fields that a reading has, short of those that hold a part of the record as it is. */
function traitsOf(value: unknown, path: string): string[] {
  if (value === undefined) return []
  if (/(role|parts\.type)$/.test(path)) return [`=${path} ${value}`]
  if (typeof value !== 'object' || value === null || /(record|holds|value|input|output)$/.test(path))
    return [`=${path}`]
  return Object.entries(value).flatMap(([key, inner]) =>
    traitsOf(inner, Array.isArray(value) ? path : `${path}.${key}`),
  )
}
