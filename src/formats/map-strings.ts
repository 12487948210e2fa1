import { isObject } from '../model/json.js'

/** A copy of a JSON value in its own key order, with each string changed, keys too. `key` names the string's property. */
export function mapStrings<T>(value: T, change: (text: string, key?: string) => string, key?: string): T {
  if (typeof value === 'string') return change(value, key) as T
  if (Array.isArray(value)) return value.map((item) => mapStrings(item, change, key)) as T
  if (!isObject(value)) return value
  const entries = Object.entries(value).map(([name, child]) => [change(name), mapStrings(child, change, name)])
  return Object.fromEntries(entries)
}

/** A lone surrogate, left by a tool that cut its output, makes an API refuse the whole request. */
export function wellFormed<T>(value: T): T {
  return mapStrings(value, (text) => text.toWellFormed())
}
