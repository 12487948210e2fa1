import { canonicalJson, digestOf, keyFor } from './ids.js'
import type { JsonObject } from './json.js'
import type { Content } from './message.js'

// A key is a message's identity within its session. The first letter keeps given and derived ids apart.

export interface StreamSequence {
  stream: string
  sequence: number
  meta?: { origin?: { sequence: number }; writer?: string }
}

export function givenKey(id: string): string {
  return `g${keyFor(id)}`
}

export function derivedKey(id: string): string {
  return `d${keyFor(id)}`
}

/** The keys that a message with this id may have, the likelier first. */
export function keysForId(id: string): string[] {
  return [givenKey(id), derivedKey(id)]
}

/** The id that programs see. */
export function messageId(entry: { id?: string; key?: string }): string {
  return entry.id ?? entry.key?.slice(1) ?? ''
}

/** For a message with a time but no id. */
export function timedKey(message: Content, record: JsonObject): string {
  const { role, parts, timestamp } = message
  // The record's own time may be finer than a millisecond.
  const sameness = [role, parts, timestamp, record.timestamp, record.tool_call_id, record.tool_name ?? record.name]
  return derivedKey(digestOf(canonicalJson(sameness)))
}

/** For a line with neither. It is the same message again in a copy or a rewrite of its file that leaves it in place. */
export function lineKey(fileName: string, line: number, nth: number, record: JsonObject): string {
  return derivedKey(digestOf(JSON.stringify([fileName, line, nth, record])))
}

/** For an appended message with neither, which is never the same as another. It has the place that its writer gave it. */
export function placeKey({ stream, sequence, meta }: StreamSequence, index: number): string {
  const writer = meta?.writer === undefined ? '' : `\n${meta.writer}`
  return derivedKey(digestOf(`${stream}\n${meta?.origin?.sequence ?? sequence}\n${index}${writer}`))
}
