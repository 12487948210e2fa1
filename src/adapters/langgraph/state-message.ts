import { isObject, type JsonObject, mapValues, refOf } from './records.js'

const KINDS = new Map<unknown, string>([
  ['user', 'human'],
  ['human', 'human'],
  ['assistant', 'ai'],
  ['ai', 'ai'],
  ['tool', 'tool'],
  ['function', 'tool'],
  ['system', 'system'],
  ['developer', 'system'],
])

/** A message in a graph's state: one of LangChain's as it is serialised, or a plain `{ role, content }`. */
export class StateMessage {
  readonly json: JsonObject
  readonly ref: string
  readonly ownId: string | undefined
  readonly #kind: string

  private constructor(json: JsonObject, kind: string) {
    const { id } = fieldsOf(json)
    this.json = json
    this.ref = refOf('message', json)
    this.ownId = typeof id === 'string' && id !== '' ? id : undefined
    this.#kind = kind
  }

  static from(value: unknown): StateMessage | undefined {
    if (!isObject(value)) return undefined
    const fields = fieldsOf(value)
    const kind = KINDS.get(classOf(value) ?? fields.role ?? fields.type)
    return kind && 'content' in fields ? new StateMessage(value, kind) : undefined
  }

  /** Equal for the forms that one message takes: a plain input, a node's write, and the state's with its new id. */
  get gist(): string {
    const fields = fieldsOf(this.json)
    return refOf(this.#kind, fields.tool_call_id, wordsOf(fields))
  }

  /** Without what a message of the same gist can give back. */
  withoutWords(): JsonObject {
    const words = wordsOf(fieldsOf(this.json))
    return replaceFields(
      this.json,
      mapValues(words, () => null),
    )
  }
}

/** Undoes `withoutWords`. */
export function withWordsOf(original: JsonObject, variant: JsonObject): JsonObject {
  return replaceFields(variant, wordsOf(fieldsOf(original)))
}

function wordsOf({ content, tool_calls }: JsonObject): JsonObject {
  return Array.isArray(tool_calls) && tool_calls.length > 0 ? { content, tool_calls } : { content }
}

function fieldsOf(json: JsonObject): JsonObject {
  return json.lc === 1 && isObject(json.kwargs) ? json.kwargs : json
}

function replaceFields(json: JsonObject, changes: JsonObject): JsonObject {
  const fields = fieldsOf(json)
  return fields === json ? { ...json, ...changes } : { ...json, kwargs: { ...fields, ...changes } }
}

function classOf({ lc, id }: JsonObject): string | undefined {
  if (lc !== 1 || !Array.isArray(id)) return undefined
  return /^(Human|AI|Tool|Function|System)Message/.exec(String(id.at(-1)))?.[1]?.toLowerCase()
}
