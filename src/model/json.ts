import { OUTLINE_FROM_LENGTH, outlineOf } from './json-outline.js'
import { DEEPEST_NESTING, MIB } from './limits.js'

export type JsonObject = { [key: string]: unknown }

const EMPTY: JsonObject = Object.freeze({})

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value)
}

export const isCount = (value: unknown): value is number => Number.isSafeInteger(value) && (value as number) >= 0

// Records come from other programs, so readers take each field through one of these and never throw.

export function asObject(value: unknown): JsonObject {
  return isObject(value) ? value : EMPTY
}

export function asArray(value: unknown): unknown[] {
  return Array.isArray(value) ? value : []
}

/** The value, if it is text that is not empty. */
export function asText(value: unknown): string | undefined {
  return typeof value === 'string' && value !== '' ? value : undefined
}

/** The value as a count of tokens, or 0. The bound keeps sums within a database's integers. */
export function asCount(value: unknown): number {
  return typeof value === 'number' && value > 0 && value < 2 ** 40 ? Math.round(value) : 0
}

// `Number` and `String` throw for a parsed object with a field named `toString`, and for a list that holds one.

const isScalar = (value: unknown): boolean => typeof value !== 'object' || value === null || value instanceof Number

export const toNumber = (value: unknown): number => (isScalar(value) ? Number(value) : Number.NaN)

export const toText = (value: unknown): string => (isScalar(value) ? String(value) : JSON.stringify(value))

/** The parsed value, or `undefined` when the text is not JSON. */
export function tryParse(text: string): unknown {
  try {
    return JSON.parse(text)
  } catch {
    return undefined
  }
}

/** About a million objects. It does not follow the heap, since a record must read the same in every process. */
const MOST_INNER_BYTES = 64 * MIB

/** For JSON in a record's text, which no limit has checked. What is too deep to walk or too large to hold counts as no JSON. */
export function tryParseInner(text: string): unknown {
  if (text.length >= OUTLINE_FROM_LENGTH && outlineOf(text).parsedBytes > MOST_INNER_BYTES) return undefined
  const value = tryParse(text)
  return text.length > 2 * DEEPEST_NESTING && nestsDeeperThan(value, DEEPEST_NESTING) ? undefined : value
}

export function nestsDeeperThan(value: unknown, depth: number): boolean {
  if (typeof value !== 'object' || value === null) return false
  if (depth === 0) return true
  for (const child of Array.isArray(value) ? value : Object.values(value)) {
    if (typeof child === 'object' && nestsDeeperThan(child, depth - 1)) return true
  }
  return false
}

/** Leaves out properties that are `undefined`, as JSON does. */
export function defined<T extends object>(value: T): T {
  const result: Partial<T> = {}
  for (const key in value) if (value[key] !== undefined) result[key] = value[key]
  return result as T
}
