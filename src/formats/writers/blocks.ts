import { isDeepStrictEqual } from 'node:util'
import { asArray, asObject, asText, isObject, type JsonObject } from '../../model/json.js'
import type { Message, Part } from '../../model/message.js'
import { readMessage } from '../native.js'
import { readParts } from '../read-parts.js'

/** A part with what it was read from, which has all that a part leaves out: signatures, cache marks, options. */
export interface Block<P extends Part = Part> {
  part: P
  /** Empty where the record has no object for the part. */
  given: JsonObject
  message: Message
}

export type Call = Block<Extract<Part, { type: 'tool_call' }>>
export type Result = Block<Extract<Part, { type: 'tool_result' }>>

/** The message as an API had it, without the envelope that an agent put around it. */
export function bodyOf({ raw }: Message): JsonObject {
  const record = asObject(raw)
  return isObject(record.message) ? record.message : record
}

export function blocksOf(message: Message): Block[] {
  const origins = originsIn(bodyOf(message))
  let next = 0
  return message.parts.map((part) => {
    const origin = isDeepStrictEqual(origins[next]?.part, part) ? origins[next++] : undefined
    return { part, given: origin?.given ?? {}, message }
  })
}

function originsIn(body: JsonObject): Omit<Block, 'message'>[] {
  const from = (given: unknown, parts: Part[] = []): Omit<Block, 'message'>[] =>
    parts.map((part) => ({ part, given: asObject(given) }))
  if (asText(body.tool_call_id)) return from(body, readMessage(body)?.parts)
  const content = body.content ?? body.parts
  return [
    ...asArray(content).flatMap((block) => from(block, readParts([block]))),
    ...asArray(body.tool_calls).flatMap((call) =>
      from(call, readMessage({ role: 'assistant', tool_calls: [call] })?.parts),
    ),
  ]
}

/** Those of the named properties that `given` has. An API refuses any that it does not know. */
export function pick(given: JsonObject, ...names: string[]): object {
  return Object.fromEntries(Object.entries(given).filter(([name]) => names.includes(name)))
}

export function isBlank({ part }: Block): boolean {
  return part.type === 'text' && part.text.trim() === ''
}
