import { asText } from '../model/json.js'
import type { Reading, TitleSource } from '../model/reading.js'
import type { Parent } from '../model/session-info.js'

// What a record may say about its session.

export function readTitle(value: unknown, source: TitleSource): Reading['title'] {
  const text = asText(value)
  return text === undefined ? undefined : { text, source }
}

export function readParent(value: unknown, relation: Parent['relation']): Parent | undefined {
  const id = asText(value)
  return id === undefined ? undefined : { id, relation }
}

/** The version as text, unless it is absent or one of those that are `known`. */
export function readUnknownVersion(value: unknown, known: readonly unknown[]): string | undefined {
  return value === undefined || known.includes(value) ? undefined : (asText(value) ?? JSON.stringify(value))
}
