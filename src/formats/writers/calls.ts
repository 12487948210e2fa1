import { ensure } from '../../model/ensure.js'
import { digestOf } from '../../model/ids.js'
import { isObject, type JsonObject } from '../../model/json.js'
import type { Call } from './blocks.js'

/** Gives calls ids that an API takes, no two alike. Later calls never change an id, so a prompt cache stays warm. */
export class CallIds {
  readonly #allowed: RegExp
  readonly #ids = new Map<Call, string>()
  readonly #taken = new Set<string>()

  constructor(allowed: RegExp) {
    this.#allowed = allowed
  }

  of(call: Call): string {
    return ensure(this.#ids, call, () => {
      let id = call.part.callId.toWellFormed()
      while (!this.#allowed.test(id) || this.#taken.has(id)) {
        id = `call_${digestOf(JSON.stringify([id, this.#taken.size])).slice(0, 24)}`
      }
      this.#taken.add(id)
      return id
    })
  }
}

export function toolNameOf({ part }: Call, mostCharacters: number): string {
  return part.name.replace(/[^\w-]/g, '_').slice(0, mostCharacters) || 'unknown'
}

/** APIs take only an object, but a model may have left its arguments unfinished. */
export function toolInputOf({ part: { input } }: Call): JsonObject {
  if (isObject(input)) return input
  return input === '' ? {} : { input }
}
